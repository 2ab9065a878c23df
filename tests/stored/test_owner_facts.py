import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from nodeclass_provider.adapters.files.owner_files import agrees, owner_text, parse_body, parse_owner
from nodeclass_provider.adapters.pulumi.merged_stack import record_from_manifest
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.lifecycle.history import after_delivering
from nodeclass_provider.lifecycle.merged import earlier_to_record
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.validation import validate
from nodeclass_provider.stored.class_record import ClassRecord, Delivery
from nodeclass_provider.stored.owner_facts import OwnerFacts, facts_of
from tests.support.branch_model import MARK, RELEASES, images_of

FROZEN = Path(__file__).parents[1] / "adapters/files/frozen/owner-3"
A, B, C, D, E, F, G = RELEASES
LAYER = {"spec": {"amiSelectorTerms": [{"alias": "al2023@latest"}]}}
RECORD = ClassRecord(
    name="coded",
    object_name="general",
    delivery=Delivery(file="manifests/general.yaml"),
    settings=LAYER,
    in_code=LAYER,
    arguments={"region": "us-west-2"},
)


def merged(*releases):
    history = []
    for day, release in enumerate(releases, 1):
        history = after_delivering(history, images_of(release), datetime(2026, 2, day, tzinfo=UTC), "commit")
    return ClassState(None).with_history(history)


def facts(release=A, record=RECORD, **options):
    return facts_of(record, images_of(release), **{"record_is_secret": False} | options)


def written():
    return owner_text(MARK, retain=True, facts=facts() | {"earlier": earlier_to_record(merged(A, B), images_of(A))})


def test_version_3_is_frozen():
    text = FROZEN.read_text()
    body = parse_body(text.replace("\n", "\r\n"), source="sample")
    found = validate(OwnerFacts, body)
    assert (parse_owner(text, source="sample"), body["retain"]) == (MARK, True)
    assert (found.record, found.rendered) == (RECORD.model_copy(update={"delivery": Delivery()}), images_of(A))
    assert [(each.release, each.rolled_back) for each in found.earlier] == [(B, True), (A, False)]
    assert written() == text


def test_the_file_keeps_the_newest_sets_and_every_rollback():
    earlier = earlier_to_record(merged(A, C, B, D, E, F, G), images_of(G))
    assert [(each["release"], "rolledBack" in each) for each in earlier] == [
        *((release, False) for release in (G, F, E, B)),
        (C, True),
    ]


def test_the_file_holds_no_secret_and_no_path_of_one_machine(tmp_path):
    assert facts(record_is_secret=True)["class"] == {"format": 1, "name": "coded", "objectName": "general"}
    record = RECORD.model_copy(update={"in_code": {"fromFile": str(tmp_path / "classes/a.yaml")}})
    assert facts(record=record, folder=tmp_path)["class"]["inCode"] == {"fromFile": "classes/a.yaml"}


def test_it_is_out_of_date_only_for_other_images_or_other_code():
    body = parse_body(written(), source="sample")
    assert agrees({}, facts())
    assert agrees(body, facts(record=RECORD.model_copy(update={"settings": LAYER | {"exclude": [B]}})))
    assert not agrees(body, facts(record=RECORD.model_copy(update={"in_code": LAYER | {"exclude": [B]}})))
    assert not agrees(body, facts(B))
    assert not agrees(body, {})
    assert not agrees({"rendered": 1}, facts())


@pytest.mark.parametrize("rest", ["- a list", "class: {", "a: 1\n---\nb: 2"])
def test_a_damaged_body_is_named(rest):
    with pytest.raises(NodeClassError) as raised:
        parse_body(f"pulumi-nodeclass-owner/3 {MARK}\n{rest}\n", source="sample")
    assert raised.value.codes == ["owner-file-damaged"]


@pytest.mark.parametrize(
    ("terms", "more"),
    [
        ([{"alias": "al2023@latest"}], {"variant": "nvidia", "architectures": ["amd64", "arm64"]}),
        ([{"alias": "al2023@latest"}], {"emit": "alias"}),
        ([{"ssmParameter": "/golden:3"}, {"name": 'a "b"; c=d | *', "owner": "self", "tags": {"a b": "c=d"}}], {}),
    ],
)
def test_a_manifest_gives_back_the_selectors_that_it_was_made_from(terms, more):
    selectors = validate(SelectionSettings, {"spec": {"amiSelectorTerms": terms}, **more}).selectors
    manifest = {"metadata": {"annotations": {"pulumi-nodeclass/selectors": selectors}}}
    state = ClassState(None, manifest=manifest).with_history(merged(A).history)
    own = json.loads(json.dumps(record_from_manifest("coded", state).in_code))
    assert validate(SelectionSettings, own).selectors == selectors
