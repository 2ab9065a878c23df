"""The providers' many small cases, called as the engine calls them."""

import base64
import pickletools
from datetime import UTC, datetime

import pytest
from pulumi.runtime.rpc import UNKNOWN

from nodeclass_provider.adapters.pulumi.state import State
from nodeclass_provider.dynamic.ami_selection import AmiSelectionProvider
from nodeclass_provider.dynamic.manifest_file import ManifestFileProvider
from nodeclass_provider.manifest.header import HEADER
from nodeclass_provider.stored.images import ImageSet
from nodeclass_provider.stored.state_format import compact_selection, plain_selection
from nodeclass_provider.stored.turns import earlier_sets, read_history, with_compact_history
from pulumi_nodeclass._hosting import pickled
from tests.support.turns import after_turns

SELECTIONS, FILES = AmiSelectionProvider(), ManifestFileProvider()
LONG_AGO = "2020-01-01T00:00:00Z"


def plain_images(number, **more):
    image = {"id": f"ami-{number:017x}", "name": f"golden-{number}", "owner": "123456789012", "created": LONG_AGO}
    context = {"region": "us-west-2", "account": "123456789012", "pinned": False}
    return {"format": 1.0, "className": "a", "release": "", "images": {"amd64": image}, "context": context, **more}


def images(number, **more):
    return compact_selection(plain_images(number, **more))


def deploy(*numbers):
    state = SELECTIONS.create(images(numbers[0])).outs | {"deployedAt": LONG_AGO, "firstDeployedAt": LONG_AGO}
    for number in numbers[1:]:
        state = SELECTIONS.update("a", state, images(number)).outs
    return state


def names(state):
    listed = earlier_sets(state["history"], ImageSet.model_validate_json(state["selection"]))
    return [entry["images"]["amd64"]["name"] for entry in listed]


@pytest.mark.parametrize(
    ("provider", "module"), [(SELECTIONS, "dynamic.ami_selection"), (FILES, "dynamic.manifest_file")]
)
def test_state_holds_only_an_import_path_so_any_python_can_read_it(provider, module):
    operations = list(pickletools.genops(base64.b64decode(pickled(type(provider)))))
    texts = [argument for _, argument, _ in operations if isinstance(argument, str | bytes)]
    assert texts == [f"nodeclass_provider.{module}", type(provider).__name__]


def test_another_pickle_is_no_change():
    assert not SELECTIONS.diff("a", deploy(1) | {"__provider": "old"}, images(1) | {"__provider": "new"}).changes


def test_history_keeps_the_last_ten_sets():
    assert names(deploy(*range(13))) == [f"golden-{number}" for number in range(11, 1, -1)]


def test_an_update_of_something_else_resets_nothing():
    before = deploy(1, 2) | {"deployedAt": LONG_AGO}
    after = SELECTIONS.update("a", before, images(2, digests={"tags": "changed"})).outs
    assert after == before | {"digests": '{"tags":"changed"}'}
    assert SELECTIONS.update("a", after, images(2, digests={"tags": "again"})).outs["settingsChange"]["fields"] == [
        "tags"
    ]


def test_a_set_that_returns_keeps_its_first_date_and_soaks_anew():
    state = deploy(1, 2, 1)
    assert (state["firstDeployedAt"], names(state)) == (LONG_AGO, ["golden-2"])
    assert state["deployedAt"] > LONG_AGO


def test_a_preview_warns_of_a_setting_that_replaces_nodes(capfd):
    before = images(1, digests={"tags": "1"})
    SELECTIONS.check(before, before)
    SELECTIONS.check(before, images(1, digests={"tags": "2"}))
    assert capfd.readouterr().err == "warning: a: this replaces nodes: tags changes.\n"


def test_state_of_a_newer_format_is_refused():
    (failure,) = SELECTIONS.check(images(1) | {"format": 3.0}, images(1)).failures
    assert "Upgrade pulumi-nodeclass" in failure.reason


def test_a_selection_that_is_damaged_in_state_is_named():
    (failure,) = SELECTIONS.check(images(1) | {"selection": '{"images":'}, images(1)).failures
    assert "[record-damaged]" in failure.reason


@pytest.mark.parametrize(
    ("number", "more", "changes"),
    [
        (1, {}, False),
        (2, {}, True),
        (1, {"release": "v20260101"}, True),
        (1, {"digests": {"tags": "2"}}, True),
        (1, {"access": {"profile": "ci"}}, True),
    ],
)
def test_another_format_is_no_change_and_hides_none(number, more, changes):
    stored = {"digests": {"tags": "1"}, "access": {"assumeRole": []}}
    assert SELECTIONS.diff("a", plain_images(1, **stored), images(number, **stored | more)).changes == changes


def test_unknown_images_are_a_change_and_are_announced(capfd):
    unknown = images(1) | {"selection": UNKNOWN}
    assert SELECTIONS.diff("a", deploy(1), unknown).changes
    SELECTIONS.check(images(1), unknown)
    assert "unknown until the update" in capfd.readouterr().err


@pytest.mark.parametrize("weeks", [[0], [0, 1, 2], [0, 1, 0], [*range(30), 25]])
def test_both_formats_hold_the_same_history(weeks):
    plain = after_turns(weeks, datetime(2025, 1, 6, tzinfo=UTC))
    compact = compact_selection(with_compact_history(plain))
    assert all(isinstance(value, str | int) for value in compact.values())
    assert read_history(plain_selection(compact)) == read_history(plain)
    current = ImageSet.model_validate_json(compact["selection"])
    assert (compact["history"] and earlier_sets(compact["history"], current)) == (plain["history"] or "")


@pytest.mark.parametrize(("fed", "deployed"), [(3, "golden-3"), (2, "golden-2"), (1, "golden-1"), (99, "golden-3")])
def test_a_bare_selection_has_deployed_what_its_user_holds(fed, deployed):
    selection = {"urn": "a", "type": "pulumi-python:dynamic/nodeclass:AmiSelection", "outputs": deploy(1, 2, 3)}
    terms = {"terms": [{"id": f"ami-{fed:017x}"}], "tags": {"was": f"ami-{1:017x}"}}
    user = {
        "urn": "b",
        "type": "x:y:Z",
        "dependencies": ["a"],
        "propertyDependencies": {"terms": ["a"]},
        "inputs": terms,
    }
    assert (
        State({"deployment": {"resources": [selection | {"inputs": {}}, user]}})
        .deployed["a"]
        .current.images["amd64"]
        .name
        == deployed
    )


@pytest.fixture
def file(tmp_path):
    return {"path": str(tmp_path / "a.yaml"), "content": f"{HEADER}kind: A\n", "owner": "p/dev/1", "private": False}


def test_somebody_elses_file_is_not_overwritten(file, tmp_path):
    (tmp_path / "a.yaml").write_text("kind: Mine\n")
    (failure,) = FILES.check({}, file).failures
    assert "did not write it" in failure.reason


def test_a_file_that_we_did_not_write_is_never_deleted(file, tmp_path):
    FILES.create(file)
    (tmp_path / "a.yaml").write_text("kind: Mine\n")
    FILES.delete("a", FILES.read("a", file).outs)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.yaml", "kind: Mine\n")]


def test_a_moved_file_leaves_nothing_behind(file, tmp_path):
    FILES.create(file)
    FILES.update("a", file, file | {"path": str(tmp_path / "b.yaml")})
    assert sorted(path.name for path in tmp_path.iterdir()) == [".b.yaml.owner", "b.yaml"]


def test_a_renamed_stack_keeps_its_file(file):
    FILES.create(file)
    assert not FILES.check(file, file | {"owner": "p/renamed/2"}).failures


def test_the_owner_marker_is_frozen(file, tmp_path):
    FILES.create(file)
    assert (tmp_path / ".a.yaml.owner").read_text() == "pulumi-nodeclass-owner/1 p/dev/1\n"


@pytest.fixture
def of_a_class(file):
    return file | {"format": 2.0, "content": f"{HEADER}kind: EC2NodeClass\nmetadata:\n  name: a\nspec: {{role: x}}\n"}


def test_a_classs_manifest_is_in_its_outputs_only_if_it_is_secret(of_a_class):
    outputs = FILES.create(of_a_class).outs
    assert "content" not in outputs
    secret = of_a_class | {"private": True}
    assert FILES.diff("a", outputs, secret).changes
    assert FILES.update("a", outputs, secret).outs == secret


def test_a_digest_tells_a_change_as_the_content_does(of_a_class):
    for outputs in (FILES.create(of_a_class).outs, of_a_class | {"format": 1.0}):
        assert not FILES.diff("a", outputs, of_a_class).changes
        for content in (of_a_class["content"].replace("role: x", "role: y"), UNKNOWN):
            assert FILES.diff("a", outputs, of_a_class | {"content": content}).changes


@pytest.mark.parametrize(
    ("edit", "has_owner_file", "is_deleted"),
    [
        (("\n", "\r\n"), False, True),
        (("role: x", "role: y"), False, False),
        (("role: x", "role: y"), True, True),
        (("name: a", "name: b"), True, False),
    ],
)
def test_a_digest_proves_a_file_as_the_content_does(of_a_class, tmp_path, edit, has_owner_file, is_deleted):
    outputs = FILES.create(of_a_class).outs
    (tmp_path / "a.yaml").write_bytes(of_a_class["content"].replace(*edit).encode())
    if not has_owner_file:
        (tmp_path / ".a.yaml.owner").unlink()
    FILES.delete("a", outputs)
    assert (tmp_path / "a.yaml").exists() != is_deleted


def test_a_class_that_is_renamed_after_its_file_was_edited_leaves_nothing_behind(of_a_class, tmp_path):
    outputs = FILES.create(of_a_class).outs
    (tmp_path / "a.yaml").write_text(of_a_class["content"].replace("role: x", "role: y"))
    renamed = {"path": str(tmp_path / "b.yaml"), "content": of_a_class["content"].replace("name: a", "name: b")}
    FILES.update("a", outputs, of_a_class | renamed)
    assert sorted(path.name for path in tmp_path.iterdir()) == [".b.yaml.owner", "b.yaml"]


def test_inputs_that_name_no_format_are_stored_with_the_newest(file):
    selection = {key: value for key, value in images(1).items() if key != "format"}
    assert (SELECTIONS.check({}, selection).inputs["format"], FILES.check({}, file).inputs["format"]) == (2, 2)
    assert FILES.check({}, file | {"format": 1}).inputs["format"] == 1
