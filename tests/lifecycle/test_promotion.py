from datetime import timedelta

import pytest

from nodeclass_provider.codes import LIFTABLE
from tests.lifecycle.stacks import LATEST, A, B, C, refused, said, two_stacks
from tests.support.catalogue import BUILDER, image
from tests.support.project import selecting

DAY, SECOND = timedelta(days=1), timedelta(seconds=1)
WORKERS = selecting({"name": "worker-*"}, family="AL2023")


def test_a_good_promotion_says_nothing():
    staging, prod = two_stacks(region="us-east-1")
    staging.deploy(C)
    prod.deploy(B)
    assert (said(prod.promote_from(staging)), prod.pinned()) == (set(), C)


def test_what_the_source_is_about_to_leave_is_not_promoted():
    staging, prod = two_stacks()
    staging.deploy(B, C)
    staging.rollback()
    assert refused(prod.promote_from, staging) == ["source-rolled-back"]
    assert refused(prod.promote_from, staging, allow={"downgrade"}) == ["source-rolled-back"]
    prod.promote_from(staging, min_soak=SECOND)
    assert prod.pinned() == B
    assert "source-rolled-back" in said(prod.promote_from(staging, allow={"source-rolled-back"}))
    assert prod.pinned() == C


@pytest.mark.parametrize("where", ["defaults", "class"])
def test_what_the_source_excludes_is_not_promoted(where):
    staging, prod = two_stacks()
    staging.deploy(C)
    (staging.config["defaults"] if where == "defaults" else staging.config["classes"]["general"])["exclude"] = [C]
    assert refused(prod.promote_from, staging) == ["source-excluded"]


def test_nothing_lifts_the_targets_exclude():
    staging, prod = two_stacks(target={"general": LATEST | {"exclude": [C]}})
    staging.deploy(C)
    assert refused(prod.promote_from, staging, allow=LIFTABLE) == ["excluded"]


@pytest.mark.parametrize("deployed", [False, True])
def test_what_the_target_rolled_back_from_does_not_return(deployed):
    staging, prod = two_stacks()
    staging.deploy(C)
    prod.deploy(B, C)
    prod.rollback()
    if deployed:
        prod.up()
    assert refused(prod.promote_from, staging) == refused(prod.pin) == ["rolled-back"]
    prod.pin(release=C)
    assert prod.pinned() == C


def test_the_copy_of_an_image_that_the_target_excludes_is_refused():
    staging, prod = two_stacks({"general": WORKERS}, region="us-east-1")
    original = staging.aws.add(image("worker-7"))
    prod.aws.add(image("worker-7-east", source_id=original.id, source_region="us-west-2"))
    staging.up()
    prod.config["defaults"]["exclude"] = [original.id]
    assert refused(prod.promote_from, staging, allow=LIFTABLE) == ["excluded"]


def test_the_targets_minimum_age_refuses_and_its_dated_alias_is_named():
    staging, prod = two_stacks(target={"general": selecting(f"al2023@{A}", minimumAge="30d")})
    staging.deploy(C)
    assert refused(prod.promote_from, staging) == ["too-young"]
    assert said(prod.promote_from(staging, allow=LIFTABLE)) == {"too-young", "pin-overrides-terms"}


def test_another_label_of_the_parameter_is_named():
    classes = [{"general": selecting({"ssmParameter": f"/golden:{label}"}, family="AL2023")} for label in ("a", "b")]
    staging, prod = two_stacks(classes[0], target=classes[1])
    for label, age in (("a", 1), ("b", 9)):
        staging.aws.put(f"/golden:{label}", staging.aws.add(image(f"worker-{label}", age)).id)
    staging.up()
    assert (said(prod.promote_from(staging)), prod.pinned()) == ({"pin-overrides-terms"}, "worker-a")


@pytest.mark.parametrize(
    "change", [{"kubernetesVersion": "1.34"}, {"classes": {"general": LATEST | {"variant": "nvidia"}}}]
)
def test_builds_that_never_ran_have_not_soaked(change):
    staging, prod = two_stacks()
    prod.config |= change
    staging.deploy(B)
    assert refused(prod.promote_from, staging, min_soak=SECOND) == ["untried-build"]
    assert said(prod.promote_from(staging)) == {"untried-build"}


@pytest.mark.parametrize(
    "term", [{"tags": {"approved": "true"}}, {"name": "golden-*"}, {"name": "worker-*", "owner": BUILDER}]
)
def test_an_image_must_meet_the_targets_own_terms(term):
    staging, prod = two_stacks({"general": WORKERS}, target={"general": selecting(term, family="AL2023")})
    staging.aws.add(image("worker-7"))
    staging.up()
    assert refused(prod.promote_from, staging) == ["terms-not-met"]


def test_a_hotfix_is_not_undone():
    staging, prod = two_stacks()
    staging.deploy(B)
    prod.deploy(C)
    assert refused(prod.promote_from, staging, min_soak=SECOND) == ["downgrade"]
    skipped = prod.promote_from(staging, min_soak=SECOND, only_soaked=True)
    assert (said(skipped), prod.pinned()) == ({"downgrade"}, C)


def test_a_private_hotfix_that_is_only_pinned_is_not_undone():
    staging, prod = two_stacks({"general": WORKERS})
    staging.aws.add(image("worker-7", 9))
    staging.up()
    staging.aws.add(image("worker-8", 1))
    prod.pin()
    assert refused(prod.promote_from, staging) == ["downgrade"]


def test_the_newest_release_that_has_soaked_is_taken_although_the_source_has_moved_on():
    staging, prod = two_stacks()
    prod.deploy(A)
    staging.deploy(B)
    staging.clock.wait(days=4)
    staging.deploy(C)
    assert refused(prod.promote_from, staging, min_soak=5 * DAY) == ["not-soaked"]
    assert refused(prod.promote_from, staging, min_soak=5 * DAY, allow=LIFTABLE) == ["not-soaked"]
    (move,) = prod.promote_from(staging, min_soak=3 * DAY).changes
    assert (prod.pinned(), move.soak // DAY) == (B, 4)
    staging.clock.wait(days=3)
    prod.promote_from(staging, min_soak=3 * DAY)
    assert prod.pinned() == C


def test_a_soak_starts_again_with_each_turn():
    staging, prod = two_stacks()
    staging.deploy(B)
    staging.clock.wait(days=4)
    staging.deploy(C, B)
    assert refused(prod.promote_from, staging, min_soak=DAY, release=B) == ["not-soaked"]


def test_what_the_target_holds_already_needs_no_soak():
    staging, prod = two_stacks()
    staging.deploy(B)
    staging.clock.wait(days=4)
    staging.deploy(C)
    prod.deploy(C)
    assert not prod.promote_from(staging, min_soak=3 * DAY).pins


def test_a_release_can_be_named_if_the_source_has_run_it():
    staging, prod = two_stacks()
    staging.deploy(B, C)
    assert refused(prod.promote_from, staging, release=A) == ["never-ran"]
    prod.promote_from(staging, release=B.removeprefix("v"))
    assert prod.pinned() == B


def test_an_alias_that_was_set_back_in_the_source_is_a_rollback():
    staging, prod = two_stacks()
    staging.up()
    staging.config["classes"]["general"] = selecting(f"al2023@{B}")
    assert refused(prod.promote_from, staging) == ["source-rolled-back"]
    staging.config["classes"]["general"] = selecting(f"al2023@{C}")
    prod.promote_from(staging)
    assert prod.pinned() == C


def test_the_target_excludes_an_id_that_only_the_sources_region_has():
    staging, prod = two_stacks(region="us-east-1")
    staging.deploy(C)
    prod.config["defaults"]["exclude"] = [staging.config["pins"]["general"]["images"]["amd64"]["id"]]
    assert refused(prod.promote_from, staging, allow=LIFTABLE) == ["excluded"]


def test_a_release_that_is_newer_than_aws_recommends_is_refused_until_it_is_allowed():
    staging, prod = two_stacks(region="eu-west-1")
    staging.aws.publish("al2023", "v20261125", 5)
    prod.aws.publish("al2023", "v20261125", 5, recommend=False)
    staging.up()
    assert refused(prod.promote_from, staging) == ["not-recommended"]
    assert said(prod.promote_from(staging, allow=["not-recommended"])) == {"not-recommended"}
    assert prod.pinned() == "v20261125"
