"""What stops `pin`, `unpin`, `promote` and `rollback`, and what they and `review` remark on."""

from dataclasses import replace

import pytest

from nodeclass_provider.lifecycle.pin import plan_pin, plan_unpin
from nodeclass_provider.lifecycle.promote import plan_promotion
from nodeclass_provider.lifecycle.promotion_rules import Promotion, PromotionOptions, PromotionSource
from nodeclass_provider.lifecycle.status import read_status
from nodeclass_provider.manifest.reading import with_images
from tests.findings.asserts import assert_found, problems_of
from tests.lifecycle.stacks import LATEST, A, B, C, two_stacks
from tests.support.catalogue import selected, settings_for
from tests.support.environment import Withdrawals, run
from tests.support.project import selecting


def test_a_stack_without_classes_has_nothing_to_pin():
    stack, _ = two_stacks()
    stack.config["classes"] = {}
    assert_found(problems_of(stack.pin), "no-classes", "staging", "set nodeclass:classes")


def test_a_misspelt_class_gets_the_nearest_name():
    stack, _ = two_stacks()
    assert_found(problems_of(stack.pin, "genral"), "no-such-class", "genral", "Did you mean 'general'?")
    stack.pin()
    problems = problems_of(plan_unpin, stack.data("pins"), ["genral"])
    assert_found(problems, "no-such-pin", "genral", "Did you mean 'general'?")


def test_a_class_of_another_family_has_no_counterpart():
    staging, prod = two_stacks(target={"general": selecting("bottlerocket@latest")})
    prod.aws.publish("bottlerocket", "v1.46.0", 30)
    staging.deploy(A)
    problems = problems_of(prod.promote_from, staging)
    assert_found(problems, "no-counterpart", "spec.amiFamily", "Bottlerocket", "Give both classes one family")


def test_a_source_whose_manifest_is_not_what_it_deployed_is_not_promoted():
    staging, prod = two_stacks()
    staging.deploy(A)
    staging.pin(release=B)
    pulled = staging.data("program").declared.classes["general"].planned
    source = staging.data("deployed")
    state = source.deployed["general"]
    file = replace(pulled, place="manifests/general.yaml")
    source = PromotionSource.of(replace(source, deployed={"general": replace(state, file=file)}), None)
    problems = problems_of(
        run, plan_promotion(Promotion(prod.data("program"), [source], PromotionOptions(), prod.packages), [])
    )
    assert_found(problems, "source-diverged", A, f"manifests/general.yaml has {B}", "run `deploy staging`")


def test_older_images_are_not_promoted():
    staging, prod = two_stacks()
    staging.deploy(A)
    prod.deploy(B)
    assert_found(problems_of(prod.promote_from, staging), "downgrade", A, B, "--allow downgrade")


def test_a_promotion_says_that_no_cluster_was_read():
    staging, prod = two_stacks()
    staging.deploy(A)
    assert_found(prod.promote_from(staging).all_notices, "cluster-not-read", "staging is linked to no cluster")


def test_a_blocked_release_is_not_pinned():
    stack, _ = two_stacks()
    stack.block(release=B, reason="DNS fails")
    assert_found(problems_of(stack.pin, release=B), "blocked", B, "DNS fails")


def test_a_manifest_of_another_family_cannot_just_take_new_images():
    stack, _ = two_stacks()
    stack.deploy(A)
    stack.aws.publish("bottlerocket", "v1.46.0", 30)
    settings = settings_for("bottlerocket@latest")
    problems = problems_of(with_images, stack.live["general"], settings, selected(stack.aws, settings).images)
    assert_found(problems, "render-needs-program", "amiFamily", "nodeclass render")


def test_status_says_which_classes_go_by_their_last_deployment():
    stack, _ = two_stacks()
    stack.deploy(A)
    data = stack.data("config")
    classes = {"general": replace(data.declared.classes["general"], unchecked="its settings in code")}
    status = run(read_status(data.with_classes(replace(data.declared, classes=classes))))
    assert_found(status.notices, "unchecked", "general", "as last deployed")


def test_pinning_a_class_that_follows_a_selection_names_the_selection():
    stack, _ = two_stacks({"general": LATEST, "images": LATEST})
    data = stack.data("program")
    general = data.declared.classes["general"]
    general = replace(general, record=general.record.model_copy(update={"follows": ("images",)}))
    data = data.with_classes(replace(data.declared, classes={**data.declared.classes, "general": general}))
    assert_found(
        run(plan_pin(data, ["general"], None, Withdrawals(()))).all_notices, "follows", "general", "from images"
    )


@pytest.mark.parametrize(
    ("key", "code", "words"),
    [("classes", "removed", "NodePools stop launching"), ("pins", "unpinned", "the class floats")],
)
def test_a_review_names_the_risk_of_deleting_an_entry(key, code, words):
    stack, _ = two_stacks({"general": LATEST, "other": LATEST})
    stack.deploy(C)
    del stack.config[key]["general"]
    assert_found(stack.review()["general"].risks.values(), code, words)


def test_a_review_says_that_other_subnets_may_replace_nodes():
    stack, _ = two_stacks()
    stack.deploy(C)
    stack.config["defaults"]["spec"]["subnetSelectorTerms"] = [{"id": "subnet-0123456789abcdef0"}]
    assert_found(stack.review()["general"].comparison.findings, "may-replace-nodes", "subnetSelectorTerms changes")
