"""What EC2, SSM and EKS hold reaches the core as it is."""

from datetime import UTC, datetime, timedelta

import pytest

from nodeclass_provider.images.catalogue import Search
from nodeclass_provider.lifecycle.counterparts import Counterparts
from nodeclass_provider.stored.images import Volume
from nodeclass_sandbox import ACCOUNT, BUILDER_ACCOUNT
from tests.adapters.aws.runs import calls_of, connect, error_text, finish, ids, run
from tests.support.catalogue import names, said, settings_for

GOLDEN = f"arn:aws:ssm:us-west-2:{BUILDER_ACCOUNT}:parameter/golden/eks/amd64"


def test_an_image_keeps_all_its_facts(sandbox):
    image_id = sandbox.add_image(
        "copy",
        architecture="arm64",
        owner=BUILDER_ACCOUNT,
        shared_with=[ACCOUNT],
        age_days=3,
        deprecated_in_days=4,
        volumes={"/dev/sda1": 50, "/dev/xvdb": 7},
        encrypted=True,
        platform="windows",
        copied_from=("ami-00000001", "eu-west-1"),
    )
    (image,) = finish(connect().images([image_id, "ami-0123456789abcdef0", "ami-1"])).values()
    assert (image.id, image.name, image.architecture, image.owner) == (image_id, "copy", "arm64", BUILDER_ACCOUNT)
    assert (image.windows, image.source_id, image.source_region) == (True, "ami-00000001", "eu-west-1")
    assert image.volumes == (Volume("/dev/sda1", 50, True), Volume("/dev/xvdb", 7, True))
    now, minute = datetime.now(UTC), timedelta(minutes=1)
    assert abs(now - timedelta(days=3) - image.created) < minute
    assert abs(now + timedelta(days=4) - image.deprecates) < minute


def test_asking_for_nothing_sends_no_unrestricted_query(sandbox):
    catalogue = connect()
    assert [finish(ask([])) for ask in (catalogue.images, catalogue.parameters, catalogue.public_keys)] == [{}, {}, {}]
    assert sandbox.calls == []


@pytest.mark.parametrize("faults", [[], ["empty-pages", "shuffle"]], ids=["plain", "empty pages, shuffled"])
def test_a_search_reads_every_page(sandbox, faults):
    added = {sandbox.add_image(f"many-{number}") for number in range(1001)}
    for fault in faults:
        sandbox.inject(fault)
    found = finish(connect().search(Search((("name", "many-*"),), ("self",))))
    assert sorted(image.id for image in found) == sorted(added)
    assert len(sandbox.calls) == (4 if faults else 2)


def test_a_deprecated_foreign_image_resolves_by_id_and_by_parameter_with_a_warning(sandbox):
    old = sandbox.add_image("old", owner=BUILDER_ACCOUNT, public=True, deprecated_in_days=-1)
    sandbox.put_parameter("/old", old)
    unflagged = sandbox.client("ec2").describe_images(Filters=[{"Name": "image-id", "Values": [old]}])
    assert unflagged["Images"] == []

    search = {"name": "old", "owner": BUILDER_ACCOUNT}
    terms = [{"id": old}, {"ssmParameter": "/old"}, search | {"includeDeprecated": True}, search]
    *resolved, left_out = run(*map(settings_for, terms))

    for selection in resolved:
        assert ids(selection) == [old]
        assert "was deprecated" in said(selection, "warning")
    assert f"Left out: {old} (old) was deprecated" in error_text(left_out)


def test_searches_skip_pending_deprecated_and_strangers_images():
    for selection in run(settings_for({"name": "worker-*"}), settings_for({"tags": {"approved": "true"}})):
        assert names(selection) == {"amd64": "worker-x86_64-3", "arm64": "worker-arm64-3"}


def test_a_shared_image_is_found_by_shared_tag_and_owner_but_not_by_its_builders_tag():
    shared = {"tags": {"ec2:SharedTag/golden": "true"}, "owner": BUILDER_ACCOUNT}
    found, lost = run(settings_for(shared), settings_for({"tags": {"team": "images"}}))
    assert names(found)["amd64"] == "golden-al2023-1.33-x86_64-3"
    assert "[foreign-encryption]" in said(found, "warning")
    assert "Tags do not travel" in error_text(lost)


@pytest.mark.parametrize(
    ("family", "variant", "kubernetes"),
    [
        ("al2023", "neuron", "1.33"),
        ("al2", "nvidia", "1.32"),
        ("bottlerocket", "fips", "1.33"),
        ("windows2022", "full", "1.33"),
    ],
)
def test_each_familys_alias_resolves_as_latest_dated_and_stepping_back(sandbox, family, variant, kubernetes):
    *_, before, newest = sandbox.releases(family)
    selections = run(
        settings_for(f"{family}@latest", variant=variant),
        settings_for(f"{family}@{before}", variant=variant),
        settings_for(f"{family}@latest", variant=variant, exclude=[newest]),
        kubernetes_version=kubernetes,
    )
    assert [ids(selection)[0] for selection in selections] == [
        sandbox.release_image(family, release, variant=variant, kubernetes=kubernetes)
        for release in (newest, before, before)
    ]


def test_labels_and_versions_of_one_parameter_are_told_apart(sandbox):
    first, second, third = (sandbox.add_image(f"build-{number}") for number in range(3))
    sandbox.put_parameter("/ami", first, labels=["prod"])
    sandbox.put_parameter("/ami", second, labels=["staging"])
    sandbox.put_parameter("/ami", third)
    sandbox.inject("shuffle")

    selectors = (":prod", ":staging", ":2", "", ":nope", ":9")
    *found, no_label, no_version = run(*(settings_for({"ssmParameter": f"/ami{each}"}) for each in selectors))

    assert [ids(selection) for selection in found] == [[first], [second], [second], [third]]
    assert "/ami:nope does not exist" in error_text(no_label)
    assert "/ami:9 does not exist" in error_text(no_version)


def test_an_own_and_a_shared_parameter_of_one_path_are_told_apart(sandbox):
    own_arn = sandbox.put_parameter("/golden/eks/amd64", sandbox.add_image("own"))
    references = ("/golden/eks/amd64", own_arn, GOLDEN, f"{GOLDEN}:prod", GOLDEN.replace("amd64", "arm64"))
    *found, absent = run(*(settings_for({"ssmParameter": each}) for each in (*references, "/golden/eks/arm64")))
    golden = [f"golden-al2023-1.33-{build}" for build in ("x86_64-3", "x86_64-2", "arm64-3")]
    assert [name for selection in found for name in names(selection).values()] == ["own", "own", *golden]
    assert "does not exist" in error_text(absent)


def test_a_name_outside_any_hierarchy_resolves_with_or_without_its_slash(sandbox):
    image_id = sandbox.add_image("flat")
    arn = sandbox.put_parameter("flat", image_id)
    selections = run(*(settings_for({"ssmParameter": each}) for each in ("flat", "/flat", arn)))
    assert [ids(selection) for selection in selections] == [[image_id]] * 3


def test_a_secure_string_is_not_decrypted(sandbox):
    sandbox.put_parameter("/secret", "hunter2", type="SecureString")
    assert "SecureString" in error_text(*run(settings_for({"ssmParameter": "/secret"})))
    assert not any(call.params.get("WithDecryption") for call in calls_of(sandbox, "GetParameters"))


def test_a_key_pairs_name_is_no_pattern(sandbox):
    key = sandbox.add_key_pair("team*")
    found = finish(connect().public_keys(["team*", "op*", "absent"]))
    assert {name: value.strip() for name, value in found.items()} == {"team*": key.strip()}


def test_a_cluster_tells_its_version_and_an_absent_one_is_named(sandbox):
    sandbox.add_cluster("old", "1.31")
    (selection,) = run(settings_for("al2023@latest"), cluster_name="old")
    assert "-1.31-" in names(selection)["amd64"]
    assert "no EKS cluster 'typo' in us-west-2" in error_text(*run(settings_for("al2023@latest"), cluster_name="typo"))


def test_a_promotion_follows_copy_lineage_to_another_region(sandbox):
    settings = settings_for({"name": "golden-*", "owner": BUILDER_ACCOUNT}, architectures="amd64")
    (staging,) = run(settings)
    counterparts = Counterparts(staging.images, settings, "1.33", connect(region="eu-west-1"), datetime.now(UTC))
    choice = finish(counterparts.choose(running=None))
    (candidate,) = choice.chosen.values()
    assert (candidate.found_by, [candidate.image.source_id]) == ("copy lineage", ids(staging))
