"""Ids, names, tags and parameters, as scenarios."""

import json
from dataclasses import dataclass, field

import pytest

from tests.support.catalogue import (
    BUILDER,
    STRANGER,
    MemoryCatalogue,
    id_of,
    image,
    names,
    refusal,
    said,
    selected,
    settings_for,
)


@dataclass
class Scenario:
    """Ends in `chosen` (names by architecture, or one amd64 name) or in an error with every phrase of `error`."""

    title: str
    images: list
    terms: list
    settings: dict = field(default_factory=dict)
    parameters: dict = field(default_factory=dict)
    tags: dict = field(default_factory=dict)
    chosen: str | dict | None = None
    error: tuple = ()
    warning: str = ""
    """Empty: no warning at all."""


def by_id(name, **more):
    return {"id": id_of(name), **more}


WORKERS = {"name": "worker-*"}
PARAMETER = {"ssmParameter": "/ami"}
APPROVED = {"approved": "true"}
SHARED = "arn:aws:ssm:us-west-2:111122223333:parameter/golden/eks"
OLD, NEW = image("worker-1", 20), image("worker-2", 5)
ARM = image("worker-arm-1", 30, arch="arm64")
PENDING = image("worker-3", 0, state="pending")
BAIT = image("worker-99", 1, owner=STRANGER)
GPU = image("worker-gpu-1", 8)
RETIRED = image("worker-retired", 2, deprecated_in=-1)
RETIRED_ARM = image("worker-arm-retired", arch="arm64", deprecated_in=-1)
DEPRECATED = "was deprecated on 2026-11-30"
STANDARD = image("amazon-eks-node-al2023-x86_64-standard-1.33-v20261101", 30.001)
NVIDIA = image("amazon-eks-node-al2023-x86_64-nvidia-1.33-v20261101", 30)
NVIDIA_ARM = image("amazon-eks-node-al2023-arm64-nvidia-1.33-v20261101", 30, arch="arm64")
EKS = {"name": "amazon-eks-node-*"}

SELECTORS = [
    Scenario("an id gives that image", [OLD, NEW], [by_id("worker-1")], chosen="worker-1"),
    Scenario("an id has no default owner", [BAIT], [by_id("worker-99")], chosen="worker-99"),
    Scenario(
        "an unknown id is an error even beside a term that matches",
        [OLD],
        [WORKERS, by_id("gone")],
        error=("amiSelectorTerms[1]", id_of("gone"), "not visible to account 123456789012 in us-west-2"),
    ),
    Scenario(
        "every bad reference is reported at once",
        [PENDING],
        [by_id("gone"), PARAMETER, by_id("worker-3")],
        error=("[0]: ami-", "[1]: SSM parameter /ami does not exist", "[2]: ami-"),
    ),
    *(
        Scenario(
            f"a {state} image by id is an error that gives its state",
            [image("x", state=state)],
            [by_id("x")],
            error=(f"is {state}",),
        )
        for state in ("pending", "disabled", "failed", "deregistered")
    ),
    Scenario("an id for a CPU that EKS lacks is an error", [image("x", arch="i386")], [by_id("x")], error=("i386",)),
    Scenario("a name gives the newest match", [OLD, NEW, image("other", 1)], [WORKERS], chosen="worker-2"),
    Scenario("a newer pending build does not count", [OLD, PENDING], [WORKERS], chosen="worker-1"),
    Scenario("a search with only a pending match says so", [PENDING], [WORKERS], error=("(worker-3) is pending",)),
    Scenario("a stranger's newer match never wins", [OLD, BAIT], [WORKERS], chosen="worker-1"),
    *(
        Scenario(
            f"the owner {owner!r} does not widen a search", [OLD, BAIT], [WORKERS | {"owner": owner}], chosen=OLD.name
        )
        for owner in ("", " ", None)
    ),
    Scenario("empty tags do not widen a search", [OLD, BAIT], [WORKERS | {"tags": {}}], chosen="worker-1"),
    Scenario("a search without an owner says whom it asked", [BAIT], [WORKERS], error=("Without an owner",)),
    Scenario(
        "Amazon's images are found by alias, whatever its account",
        [OLD, image("worker-aws", 1, owner="000000000042", owner_alias="amazon")],
        [WORKERS],
        chosen="worker-aws",
    ),
    Scenario(
        "an owner replaces the default owners",
        [NEW, BAIT, image("worker-golden", 50, owner=BUILDER)],
        [WORKERS | {"owner": BUILDER}],
        chosen="worker-golden",
    ),
    Scenario(
        "tags are ANDed",
        [OLD, NEW],
        [{"tags": APPROVED | {"team": "*"}}],
        tags={OLD.name: APPROVED | {"team": "a"}, NEW.name: APPROVED},
        chosen="worker-1",
    ),
    Scenario(
        "our own tag on another account's image counts",
        [BAIT],
        [{"tags": APPROVED}],
        tags={BAIT.name: APPROVED},
        chosen="worker-99",
    ),
    Scenario(
        "a shared tag, which strangers can set, gets the default owners",
        [OLD, BAIT],
        [{"tags": {"ec2:SharedTag/ok": "1"}}],
        tags={OLD.name: {"ec2:SharedTag/ok": "1"}, BAIT.name: {"ec2:SharedTag/ok": "1"}},
        chosen="worker-1",
    ),
    Scenario(
        "no match by tag explains that tags stay with the builder",
        [image("golden", owner=BUILDER)],
        [{"tags": APPROVED}],
        error=("Tags do not travel", "name and owner", "shared parameter"),
    ),
    Scenario("terms are ORed", [OLD, NEW], [by_id("worker-1"), {"name": "worker-2"}], chosen="worker-2"),
    Scenario(
        "a search that finds nothing beside one that does is a warning",
        [OLD],
        [WORKERS, {"name": "typo-*"}],
        chosen="worker-1",
        warning="[1]: name=typo-* matches no image",
    ),
]

PARAMETERS = [
    *(
        Scenario(
            f"the parameter {written} is read as {asked}",
            [OLD, NEW],
            [{"ssmParameter": written}],
            parameters={"/golden/eks": NEW.id, asked: OLD.id},
            chosen="worker-1",
        )
        for asked in ("/ami", "ami", "/golden/eks:3", "/golden/eks:prod", SHARED, f"{SHARED}:prod")
        for written in (asked, f"resolve:ssm:{asked}")
    ),
    *(
        Scenario(f"a parameter may hold {form}", [OLD], [PARAMETER], parameters={"/ami": value}, chosen="worker-1")
        for form, value in {
            "an id with a line end": f" {OLD.id}\n",
            "the EKS JSON form": json.dumps({"schema_version": "2", "image_id": OLD.id, "image_name": "x"}),
        }.items()
    ),
    Scenario(
        "an ARN of another region names both regions",
        [],
        [{"ssmParameter": SHARED.replace("us-west-2", "eu-west-1")}],
        error=("is in eu-west-1", "for us-west-2"),
    ),
    Scenario("a missing label is named", [], [{"ssmParameter": "/ami:prod"}], error=("/ami:prod", "that label")),
    Scenario("a missing version may have expired", [], [{"ssmParameter": "/ami:1"}], error=("newest 100",)),
    Scenario(
        "a parameter that names no visible image is an error",
        [],
        [PARAMETER],
        parameters={"/ami": OLD.id},
        error=(f"{OLD.id}, from parameter /ami, is not visible",),
    ),
]

DEPRECATION = [
    *(
        Scenario(
            f"with includeDeprecated {rule} a deprecated {next(iter(term))} is {'used' if used else 'refused'}",
            [RETIRED],
            [term],
            {"includeDeprecated": rule},
            parameters={"/ami": RETIRED.id},
            tags={RETIRED.name: APPROVED},
            **({"chosen": RETIRED.name, "warning": "v1.1.0"} if used else {"error": (RETIRED.id, DEPRECATED)}),
        )
        for terms, table in (
            ([by_id(RETIRED.name), PARAMETER], {None: True, True: True, False: False}),
            ([WORKERS, {"tags": APPROVED}], {None: False, True: True, False: False}),
        )
        for term in terms
        for rule, used in table.items()
    ),
    *(
        Scenario(
            f"with includeDeprecated {rule} an older current match beats a deprecated one",
            [OLD, RETIRED],
            [WORKERS],
            {"includeDeprecated": rule},
            chosen="worker-1",
        )
        for rule in (None, True, False)
    ),
    Scenario(
        "a term may allow what its class refuses",
        [RETIRED],
        [WORKERS | {"includeDeprecated": True}],
        {"includeDeprecated": False},
        chosen=RETIRED.name,
        warning=DEPRECATED,
    ),
    Scenario(
        "a term may refuse what its class allows",
        [RETIRED],
        [by_id(RETIRED.name, includeDeprecated=False)],
        {"includeDeprecated": True},
        error=(DEPRECATED,),
    ),
    Scenario(
        "one term that admits a deprecated image is enough",
        [RETIRED],
        [WORKERS, by_id(RETIRED.name)],
        chosen=RETIRED.name,
        warning=DEPRECATED,
    ),
    Scenario(
        "deprecation begins at its very moment", [image("worker-x", deprecated_in=0)], [WORKERS], error=("was dep",)
    ),
    Scenario(
        "deprecation is announced 30 days ahead",
        [image("worker-x", deprecated_in=30)],
        [WORKERS],
        chosen="worker-x",
        warning="will be deprecated on 2026-12-31",
    ),
    Scenario("a later deprecation is not", [image("worker-x", deprecated_in=30.01)], [WORKERS], chosen="worker-x"),
    Scenario(
        "an image that Allowed AMIs would block is a warning",
        [image("worker-x", allowed=False)],
        [WORKERS],
        chosen="worker-x",
        warning="Allowed AMIs",
    ),
]

ARCHITECTURES = [
    Scenario("each architecture has a winner", [NEW, ARM], [WORKERS], chosen={"amd64": NEW.name, "arm64": ARM.name}),
    Scenario(
        "architectures narrows", [OLD, ARM], [WORKERS], {"architectures": ["aarch64"]}, chosen={"arm64": ARM.name}
    ),
    Scenario(
        "a search skips CPUs that EKS lacks", [OLD, image("worker-x", 1, arch="i386")], [WORKERS], chosen=OLD.name
    ),
    Scenario(
        "a listed architecture must resolve",
        [OLD],
        [WORKERS],
        {"architectures": ["amd64", "arm64"]},
        error=("no usable arm64 image", "The matches are for amd64"),
    ),
    Scenario(
        "an architecture with only deprecated matches is not dropped",
        [OLD, RETIRED_ARM],
        [WORKERS],
        error=("no usable arm64 image", DEPRECATED, "architectures: [amd64]"),
    ),
    Scenario(
        "nor one with only excluded matches", [OLD, ARM], [WORKERS], {"exclude": [ARM.id]}, error=("is excluded",)
    ),
    Scenario(
        "nor one with only young matches", [NEW, ARM], [WORKERS], {"minimumAge": "7d"}, error=("no usable amd64",)
    ),
    Scenario(
        "an architecture whose last image was disabled does not vanish",
        [OLD, image("worker-arm", arch="arm64", state="disabled")],
        [WORKERS],
        error=("no usable arm64 image", "is disabled", "architectures: [amd64]"),
    ),
]

VARIANTS = [
    Scenario(
        "standard and NVIDIA ids in one class are refused",
        [STANDARD, NVIDIA],
        [by_id(STANDARD.name), by_id(NVIDIA.name)],
        error=("mix variants", STANDARD.id, NVIDIA.id, "Set variant"),
    ),
    Scenario("so is a pattern that matches both", [STANDARD, NVIDIA], [EKS], error=("mix variants",)),
    Scenario("so is a mix across architectures", [STANDARD, NVIDIA_ARM], [EKS], error=("mix variants",)),
    Scenario("so is a private GPU image beside a plain one", [OLD, GPU], [WORKERS], error=("mix variants",)),
    Scenario("a lone GPU image needs no variant", [GPU], [WORKERS], chosen=GPU.name),
    Scenario(
        "standard skips a newer GPU image", [STANDARD, NVIDIA], [EKS], {"variant": "standard"}, chosen=STANDARD.name
    ),
    Scenario("nvidia skips a newer plain image", [NEW, GPU], [WORKERS], {"variant": "nvidia"}, chosen=GPU.name),
    Scenario(
        "a name that tells nothing is taken at the user's word",
        [NEW],
        [WORKERS],
        {"variant": "nvidia"},
        chosen=NEW.name,
    ),
    Scenario(
        "a private GPU image may be a FIPS one",
        [image("worker-nvidia-fips-1")],
        [WORKERS],
        {"variant": "nvidia-fips"},
        chosen="worker-nvidia-fips-1",
    ),
    *(
        Scenario(f"{name} is no GPU image", [GPU, image(name, 1)], [WORKERS], {"variant": variant}, chosen=chosen)
        for name in ("worker-non-gpu-2", "worker-NoGPU-2", "worker-without_nvidia-2")
        for variant, chosen in (("nvidia", GPU.name), ("standard", name))
    ),
    Scenario(
        "a name that denies a GPU is not taken at the user's word",
        [image("worker-no-gpu")],
        [WORKERS],
        {"variant": "nvidia"},
        error=("standard, not nvidia",),
    ),
    Scenario(
        "a word that only ends in no denies nothing",
        [NEW, image("worker-nano-gpu", 9)],
        [WORKERS],
        {"variant": "nvidia"},
        chosen="worker-nano-gpu",
    ),
    *(
        Scenario(
            f"{variant} takes {chosen} before a newer {newer}",
            [image(chosen, 9), image(newer, 1)],
            [WORKERS],
            {"variant": variant},
            chosen=chosen,
        )
        for variant, chosen, newer in (
            ("fips", "worker-fips-1", "worker-2"),
            ("fips", "worker-fips-1", "worker-non-gpu-2"),
            ("fips", "worker-non-gpu-fips-1", "worker-gpu-fips-2"),
            ("fips", "worker-1", "worker-non-fips-2"),
            ("nvidia-fips", "worker-gpu-fips-1", "worker-gpu-2"),
            ("nvidia-fips", "worker-gpu-1", "worker-fips-2"),
        )
    ),
    Scenario(
        "a name that denies FIPS is not taken at the user's word",
        [image("worker-non-fips")],
        [WORKERS],
        {"variant": "fips"},
        error=("is named as a non-FIPS image",),
    ),
    Scenario(
        "a private FIPS image is a standard one too",
        [image("worker-fips-1")],
        [WORKERS],
        {"variant": "standard"},
        chosen="worker-fips-1",
    ),
    Scenario(
        "AWS's plain GPU image is no FIPS one", [NVIDIA], [EKS], {"variant": "nvidia-fips"}, error=("not nvidia-fips",)
    ),
    Scenario(
        "an id of another variant is an error",
        [STANDARD, NVIDIA],
        [by_id(STANDARD.name), by_id(NVIDIA.name)],
        {"variant": "standard"},
        error=(NVIDIA.id, "nvidia, not standard"),
    ),
]

POLICY = [
    Scenario("minimumAge passes over a young match", [OLD, NEW], [WORKERS], {"minimumAge": "7d"}, chosen=OLD.name),
    Scenario("an image qualifies at exactly its age", [OLD, NEW], [WORKERS], {"minimumAge": "5d"}, chosen=NEW.name),
    Scenario(
        "with no minimumAge a slow clock holds nothing back", [image("worker-x", -1)], [WORKERS], chosen="worker-x"
    ),
    Scenario(
        "when all are too young the error says when the first qualifies",
        [OLD, NEW],
        [WORKERS],
        {"minimumAge": "30d"},
        error=("(worker-1) is younger than 30d; it qualifies on 2026-12-11 12:00 UTC",),
    ),
    Scenario(
        "a young id is an error even beside an old match",
        [OLD, NEW],
        [WORKERS, by_id(NEW.name)],
        {"minimumAge": "7d"},
        error=("qualifies on 2026-12-03 12:00 UTC",),
    ),
    Scenario("exclude passes over a match", [OLD, NEW], [WORKERS], {"exclude": [NEW.id]}, chosen=OLD.name),
    Scenario("exclude knows a release by name", [STANDARD], [EKS], {"exclude": ["v20261101"]}, error=("is excluded",)),
    Scenario(
        "an excluded image in a parameter is an error even beside a match",
        [OLD, NEW],
        [WORKERS, PARAMETER],
        {"exclude": [NEW.id]},
        parameters={"/ami": NEW.id},
        error=(f"exclude: {NEW} is excluded",),
    ),
]


@pytest.mark.parametrize(
    "scenario", SELECTORS + PARAMETERS + DEPRECATION + ARCHITECTURES + VARIANTS + POLICY, ids=lambda each: each.title
)
def test_scenario(scenario):
    catalogue = MemoryCatalogue()
    for each in scenario.images:
        catalogue.add(each, scenario.tags.get(each.name))
    for name, value in scenario.parameters.items():
        catalogue.put(name, value)
    settings = settings_for(*scenario.terms, **scenario.settings)

    if scenario.error:
        text = refusal(catalogue, settings)
        assert [phrase for phrase in scenario.error if phrase not in text] == [], text
        return
    selection = selected(catalogue, settings)
    assert names(selection) == (scenario.chosen if isinstance(scenario.chosen, dict) else {"amd64": scenario.chosen})
    assert scenario.warning in said(selection, "warning")
    assert bool(scenario.warning) == bool(said(selection, "warning"))


@pytest.mark.parametrize("step", [1, -1], ids=["listed forwards", "listed backwards"])
def test_every_rival_keeps_its_term_and_the_reason_it_lost(step):
    reasons = {
        image("worker-b", 9, id="ami-2"): "is as old as ami-1, whose id is less",
        image("worker-a", 9, id="ami-0"): "is as old as ami-1, whose name is greater",
        image("worker-z", 9.001): "is older than ami-1",
        image("worker-retired", 8, deprecated_in=-1): "is deprecated, and ami-1 is not",
        image("worker-bad", 8): "is excluded",
        image("worker-young", 1): "is younger than 7d; it qualifies on 2026-12-07 12:00 UTC",
        image("worker-gpu", 8): "is of the variant nvidia, not standard",
        PENDING: "is pending",
        ARM: "is for arm64",
    }
    catalogue = MemoryCatalogue(*[image("worker-b", 9, id="ami-1"), *reasons][::step])
    rules = {"minimumAge": "7d", "exclude": [id_of("worker-bad")], "includeDeprecated": True}

    selection = selected(catalogue, settings_for(WORKERS, variant="standard", architectures="amd64", **rules))

    assert selection.terms == [{"id": "ami-1"}]
    assert {rival.image: rival.reason for rival in selection.choice.rivals} == reasons
    assert {each.found_by for each in (*selection.choice.rivals, *selection.choice.chosen.values())} == {
        "name=worker-*"
    }


def test_an_id_that_loses_to_another_is_mentioned():
    selection = selected(MemoryCatalogue(OLD, NEW), settings_for(by_id(OLD.name), by_id(NEW.name)))
    assert f"{OLD} is not used: it is older than {NEW.id}" in said(selection, "note")


def test_a_missing_architecture_is_not_blamed_on_tags_that_match():
    catalogue = MemoryCatalogue()
    catalogue.add(OLD, APPROVED)
    assert "Tags do not travel" not in refusal(catalogue, settings_for({"tags": APPROVED}, architectures="arm64"))


@pytest.mark.parametrize(
    "value",
    [
        "hunter2",
        f"{OLD.id},hunter2",
        "ami-hunter2",
        '{"token": "hunter2"}',
        '{"image_id": ["hunter2"]}',
        "{hunter2",
        pytest.param('{"hunter2":' + "[" * 4000, id="deep nesting"),
    ],
)
def test_a_value_that_is_no_image_id_is_refused_and_never_shown(value):
    catalogue = MemoryCatalogue(OLD)
    catalogue.put("/ami", value)
    text = refusal(catalogue, settings_for(PARAMETER))
    assert "not one AMI id" in text
    assert "hunter2" not in text


def test_a_secure_string_is_refused_as_such():
    catalogue = MemoryCatalogue()
    catalogue.put("/ami", "AQICAH", type="SecureString")
    assert "is a SecureString" in refusal(catalogue, settings_for(PARAMETER))


@pytest.mark.parametrize(("partition", "region"), [("aws-cn", "cn-north-1"), ("aws-us-gov", "us-gov-west-1")])
def test_an_arn_of_another_partition_is_passed_on_unchanged(partition, region):
    arn = f"arn:{partition}:ssm:{region}:{BUILDER}:parameter/golden/eks"
    catalogue = MemoryCatalogue(OLD, region=region)
    catalogue.put(arn, OLD.id)
    assert selected(catalogue, settings_for({"ssmParameter": arn})).terms == [{"id": OLD.id}]
