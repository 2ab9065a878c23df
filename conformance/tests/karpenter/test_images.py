"""Karpenter looks our classes up in the sandbox, and must give each instance type the image that we name."""

import json
from itertools import permutations

import pytest
import yaml
from click.testing import CliRunner

from conformance.go import karpenter
from conformance.tests.karpenter.machines import MACHINES
from nodeclass_provider.commands.main import main
from nodeclass_provider.images.choice import slot_name
from nodeclass_provider.settings.families import FAMILIES
from tests.commands.test_check import manifest as plain_manifest
from tests.manifest.test_drift import compared
from tests.support.project import selecting

KUBERNETES = {"AL2": "1.32", "Windows2025": "1.35"}
WITH_DATED_ALIAS = [name for name, family in FAMILIES.items() if family.in_karpenter_alias]


def kubernetes_for(family):
    return KUBERNETES.get(family, "1.33")


@pytest.fixture
def mapping(sandbox, tmp_path, judged):
    def ask(manifest, kubernetes="1.33", requirements=()):
        case = {
            "endpoint": sandbox.url,
            "region": "us-west-2",
            "accessKey": sandbox.env(tmp_path)["AWS_ACCESS_KEY_ID"],
            "kubernetes": kubernetes,
            "class": manifest,
            "instanceTypes": [machine.described() for machine in MACHINES],
            "requirements": requirements,
        }
        judged("Karpenter: images", karpenter().version, len(MACHINES))
        return karpenter().ask("images", [case])[0]

    return ask


def as_written(raw):
    return {"metadata": {"name": "general"}, "spec": raw["spec"]}


def parameters_asked(sandbox):
    calls = [call.params for call in sandbox.calls if call.service == "ssm"]
    return {name for params in calls for name in params.get("Names") or [params["Name"]]}


@pytest.mark.parametrize(
    ("family", "variant", "architectures"),
    [
        (name, variant, chosen)
        for name, family in FAMILIES.items()
        for variant, architectures in family.builds.items()
        for chosen in (None, *([architecture] for architecture in architectures))
    ],
)
def test_with_ids_each_architecture_has_one_image(plan, mapping, sandbox, family, variant, architectures):
    if variant == "nvidia-fips":  # which the sandbox does not publish
        for cpu, in_name in (("x86_64", "x86_64"), ("arm64", "aarch64")):
            name = f"bottlerocket-aws-k8s-1.33-nvidia-fips-{in_name}-v1.52.0-0123abcd"
            image = sandbox.add_image(name, architecture=cpu, owner_alias="amazon", volumes={"/dev/xvda": 4})
            sandbox.put_parameter(f"/aws/service/bottlerocket/aws-k8s-1.33-nvidia-fips/{cpu}/latest/image_id", image)
    narrowed = {"architectures": architectures} if architectures else {}
    raw = selecting(f"{family.lower()}@latest", variant=variant, **narrowed)
    planned = plan(raw, kubernetes=kubernetes_for(family))
    ours = planned.selection.images.ids
    theirs = mapping(planned.manifest, kubernetes_for(family), planned.selection.requirements)

    assert theirs["images"] == {m.name: ours[m.architecture] for m in MACHINES if m.architecture in ours}

    # Ids tell Karpenter nothing of drivers. Only our NodePool requirements keep the wrong machines away.
    served = FAMILIES[family].image_variant
    drivers = {"fips": "standard", "full": "standard", "nvidia-fips": "nvidia"}.get(variant, variant)
    fitting = [m for m in MACHINES if m.architecture in ours]
    assert {m.name for m in fitting if m.needs == drivers} <= set(theirs["allowed"])
    if not family.startswith("Windows"):
        assert set(theirs["allowed"]) <= {m.name for m in fitting if served(m.needs) == served(drivers)}


@pytest.mark.parametrize("family", WITH_DATED_ALIAS)
@pytest.mark.parametrize("age", ["latest", "oldest"])
def test_with_an_alias_every_instance_type_gets_the_image_that_we_name(plan, mapping, sandbox, family, age):
    release = "latest" if age == "latest" else sandbox.releases(family.lower())[0]
    kubernetes = kubernetes_for(family)
    raw = selecting(f"{family.lower()}@{release}", emit="alias")
    planned = plan(raw, kubernetes=kubernetes)
    we_asked, ours = parameters_asked(sandbox), planned.selection.images.ids
    theirs = mapping(planned.manifest, kubernetes, planned.selection.requirements)

    slots = {m.name: slot_name(m.architecture, FAMILIES[family].image_variant(m.needs)) for m in MACHINES}
    assert theirs["images"] == {name: ours[slot] for name, slot in slots.items() if slot in ours}
    assert set(theirs["images"].values()) == set(ours.values())
    assert set(theirs["images"]) <= set(theirs["allowed"])
    assert set(mapping(as_written(raw), kubernetes)["parameters"]) == we_asked


@pytest.mark.parametrize("family", FAMILIES)
def test_ids_keep_the_image_that_karpenters_own_alias_gives_a_plain_instance(plan, mapping, sandbox, family):
    raw = selecting(f"{family.lower()}@latest")
    ours = plan(raw, kubernetes=kubernetes_for(family)).selection.images.ids
    we_asked = parameters_asked(sandbox)
    theirs = mapping(as_written(raw), kubernetes_for(family))

    plain = [m for m in MACHINES if m.needs == "standard" and m.name in theirs["images"]]
    assert {m.architecture: theirs["images"][m.name] for m in plain} == ours
    assert we_asked
    assert we_asked <= set(theirs["parameters"])


@pytest.mark.parametrize(
    ("family", "moved"),
    [
        ("AL2023", {"g5.xlarge", "g5g.xlarge", "inf2.xlarge"}),
        ("AL2", {"g5.xlarge", "g5g.xlarge", "inf2.xlarge"}),
        ("Bottlerocket", {"g5.xlarge", "g5g.xlarge"}),
    ],
)
def test_between_standard_ids_and_an_alias_only_accelerated_instances_move(plan, mapping, family, moved):
    kubernetes = kubernetes_for(family)
    ids, alias = (
        mapping(plan(selecting(f"{family.lower()}@latest", emit=emit), kubernetes=kubernetes).manifest, kubernetes)
        for emit in ("ids", "alias")
    )
    assert {name for name, image in ids["images"].items() if alias["images"].get(name) != image} == moved


@pytest.mark.parametrize("family", WITH_DATED_ALIAS)
def test_our_verdict_on_a_change_of_images_agrees_with_the_instances_that_move(plan, mapping, sandbox, family):
    """A NodePool need not use our requirements, so "no" must hold for any machine. "Maybe" is for unusual ones."""
    kubernetes, classes = kubernetes_for(family), {}
    for release in ("latest", sandbox.releases(family.lower())[-2]):
        for way in ({"emit": "alias"}, {"variant": "standard"}, {"variant": "nvidia"}, {"variant": "neuron"}):
            for narrowed in ({}, {"architectures": ["amd64"]}, {"architectures": ["arm64"]}):
                built_for = FAMILIES[family].builds[way.get("variant", "standard")]
                if set(narrowed.get("architectures", ())) <= set(built_for):
                    planned = plan(selecting(f"{family.lower()}@{release}", **way, **narrowed), kubernetes=kubernetes)
                    theirs = mapping(planned.manifest, kubernetes, planned.selection.requirements)
                    classes[f"{release} {way | narrowed}"] = planned, theirs
    wrong, plain = [], {m.name for m in MACHINES if m.needs == "standard"}
    for (was, (old, before)), (now, (new, after)) in permutations(classes.items(), 2):
        moved = {name for name, image in before["images"].items() if after["images"].get(name) != image}
        ours = compared(old, new).replaces
        if (ours == "no") != (not moved) or (ours == "maybe" and moved & plain & set(before["allowed"])):
            wrong.append(f"{was} -> {now}: we say {ours}, and {sorted(moved)} move")
    assert not wrong, "\n".join(wrong)


def test_narrowing_architectures_under_an_alias_moves_no_instance(plan, mapping):
    wide, narrow = (
        mapping(plan(selecting("al2023@latest", emit="alias", architectures=architectures)).manifest)["images"]
        for architectures in (["amd64", "arm64"], ["amd64"])
    )
    assert narrow == wide
    assert len(wide) == len(MACHINES)


@pytest.mark.parametrize(
    "terms",
    [
        [{"name": "fleet-*"}],
        [{"name": "fleet-?-x86*", "owner": "self"}],
        [{"tags": {"channel": "stable"}}],
        [{"tags": {"channel": "*"}}],
        [{"name": "fleet-1-*"}, {"tags": {"channel": "beta"}}],
        [{"ssmParameter": "/fleet/amd64"}, {"name": "fleet-*-arm64"}],
    ],
)
def test_we_choose_from_terms_what_karpenter_would(plan, mapping, sandbox, terms):
    ids = {
        (build, cpu): sandbox.add_image(f"fleet-{build}-{cpu}", architecture=cpu, age_days=9 - build, **more)
        for cpu in ("x86_64", "arm64")
        for build, more in [
            (1, {"tags": {"channel": "stable"}}),
            (2, {"tags": {"channel": "stable"}}),
            (3, {"tags": {"channel": "beta"}}),
            (4, {"tags": {"channel": "stable"}, "deprecated_in_days": -1}),
            (5, {"tags": {"channel": "stable"}, "state": "pending"}),
        ]
    }
    sandbox.put_parameter("/fleet/amd64", ids[1, "x86_64"])
    raw = selecting(*terms, family="AL2023")
    ours = plan(raw).selection.images.ids
    theirs = mapping(as_written(raw))["images"]
    assert theirs == {m.name: ours[m.architecture] for m in MACHINES if m.architecture in ours}


@pytest.mark.parametrize(
    "images",
    [
        {"older": {"age_days": 9}, "newer": {"age_days": 2, "deprecated_in_days": -1}},
        {"older": {"age_days": 9, "deprecated_in_days": -1}, "newer": {"age_days": 5, "deprecated_in_days": -4}},
        {"older": {"age_days": 9}, "newer": {"age_days": 2, "deprecated_in_days": 1}},
        {"a": {"age_days": 3, "image_id": "ami-0a"}, "b": {"age_days": 3, "image_id": "ami-0b"}},
        {"a": {"age_days": 3, "image_id": "ami-0b"}, "b": {"age_days": 3, "image_id": "ami-0a"}},
    ],
    ids=["one deprecated", "both deprecated", "deprecated soon", "tie", "tie with other ids"],
)
def test_check_ranks_a_plain_manifests_images_as_karpenter_does(mapping, sandbox, tmp_path, images):
    for name, facts in images.items():
        sandbox.add_image(f"rival-{name}", **facts)
    text = plain_manifest({"name": "rival-*"})
    arguments = ["check", "-", "-k", "1.33", "-C", str(tmp_path), "--format", "json"]
    (ours,) = json.loads(CliRunner(env=sandbox.env(tmp_path)).invoke(main, arguments, text).stdout)["classes"]
    assert set(mapping(yaml.safe_load(text))["images"].values()) == {ours["images"]["images"]["amd64"]["id"]}
