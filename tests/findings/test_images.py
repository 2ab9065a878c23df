"""Selectors that give no image, or one that calls for a warning."""

import pytest

from nodeclass_provider.adapters.aws.connection import Connection
from tests.findings.asserts import assert_found, assert_printed, problems_of
from tests.lifecycle.stacks import two_stacks
from tests.support.catalogue import ACCOUNT, MemoryCatalogue, image, refused, selected, settings_for
from tests.support.project import selecting

OLD, NEW = image("worker-1", 20), image("worker-2", 10)
GPU = image("amazon-eks-node-al2023-x86_64-nvidia-1.33-v20261001")
STANDARD = image("amazon-eks-node-al2023-x86_64-standard-1.33-v20261001")
BOTTLEROCKET = image("bottlerocket-aws-k8s-1.33-x86_64-v1.46.0-0a1b2c3d")
EXPIRED = image("expired", deprecated_in=-5)
EXPIRING = image("expiring", deprecated_in=5)
UNLISTED = image("unlisted", allowed=False)
IN_IRELAND = f"arn:aws:ssm:eu-west-1:{ACCOUNT}:parameter/golden"


@pytest.fixture
def aws():
    catalogue = MemoryCatalogue(OLD, NEW, GPU, STANDARD, BOTTLEROCKET, EXPIRED, EXPIRING, UNLISTED)
    catalogue.put("/token", "hunter2")
    catalogue.put("/sealed", OLD.id, "SecureString")
    return catalogue


@pytest.mark.parametrize(
    ("term", "settings", "code", "words"),
    [
        ({"name": "wroker-*"}, {}, "no-match", ["spec.amiSelectorTerms", "wroker-*", "Set owner"]),
        ({"name": "amazon-eks-*"}, {}, "mixed-variants", [GPU.id, "nvidia", "Set variant"]),
        ({"name": "*-1.33-*"}, {}, "mixed-families", ["AL2023, Bottlerocket", "Narrow them"]),
        ({"id": GPU.id}, {"variant": "standard"}, "wrong-variant", [GPU.id, "nvidia", "A class has one variant"]),
        ({"id": BOTTLEROCKET.id}, {}, "family", [BOTTLEROCKET.id, "AL2023", "waive"]),
        ({"id": OLD.id}, {"exclude": [OLD.id]}, "excluded", [OLD.id, "exclude"]),
        ({"id": EXPIRED.id}, {"includeDeprecated": False}, "deprecated", [EXPIRED.id, "includeDeprecated"]),
        ({"ssmParameter": "/absent"}, {}, "parameter-missing", ["/absent", "us-west-2", "Check the name"]),
        ({"ssmParameter": "/token"}, {}, "parameter-not-an-id", ["/token", "It must hold an id"]),
        ({"ssmParameter": "/sealed"}, {}, "parameter-not-an-id", ["/sealed", "Store the AMI id as a String"]),
        ({"ssmParameter": IN_IRELAND}, {}, "parameter-region", ["eu-west-1", "Copy the image to us-west-2"]),
    ],
)
def test_a_term_without_a_usable_image_is_refused(aws, term, settings, code, words):
    assert_found(refused(aws, settings_for(term, family="AL2023", **settings)), code, *words)


@pytest.mark.parametrize(
    ("terms", "code", "words"),
    [
        ([{"id": EXPIRING.id}], "deprecated-soon", [EXPIRING.id, "2026-12-06"]),
        ([{"id": UNLISTED.id}], "image-not-allowed", [UNLISTED.id, "Allowed AMIs"]),
        ([{"id": OLD.id}, {"name": "wroker-*"}], "term-unmatched", ["spec.amiSelectorTerms[1]", "wroker-*"]),
        ([{"id": OLD.id}, {"id": NEW.id}], "term-unused", [OLD.id, "is not used"]),
    ],
)
def test_a_doubtful_term_gets_a_notice(aws, terms, code, words):
    assert_found(selected(aws, settings_for(*terms, family="AL2023")).notices, code, *words)


def test_a_check_that_cannot_be_made_is_listed(aws):
    assert_found(selected(aws, settings_for({"id": OLD.id}, family="AL2023")).unchecked, "not-checked", "family")


def test_a_release_must_be_one_of_the_family():
    stack, _ = two_stacks()
    assert_found(problems_of(stack.pin, release="v1.46.0"), "invalid-release", "'v1.46.0'", "One looks like v20")


def test_a_release_needs_a_class_with_an_alias():
    stack, _ = two_stacks({"general": selecting({"id": OLD.id}, family="AL2023")})
    stack.aws.add(OLD)
    problems = problems_of(stack.pin, "general", release="v20261001")
    assert_found(problems, "release-needs-alias", OLD.id, "Leave the release out")


def test_an_alias_cannot_be_written_for_images_whose_names_tell_no_release():
    stack, _ = two_stacks({"general": selecting("al2023@latest", emit="alias")})
    for each in list(stack.aws.held.values()):
        stack.aws.change(each, name=f"renamed-{each.id}")
    assert_found(problems_of(stack.up), "release-unknown", "emit", "Use emit: ids")


@pytest.mark.parametrize(
    ("selector", "action", "reply", "code", "words"),
    [
        ("/golden", "GetParameters", {}, "aws-incomplete-reply", ["/golden", "Run again"]),
        ("worker-*", "DescribeImages", {"NextToken": "more"}, "search-too-wide", ["1000 pages", "Narrow it"]),
    ],
)
def test_a_reply_that_settles_nothing_is_an_error(command, monkeypatch, selector, action, reply, code, words):
    real_call = Connection.call

    def call(self, service, asked, **parameters):
        return reply if asked == action else real_call(self, service, asked, **parameters)

    monkeypatch.setattr(Connection, "call", call)
    assert_printed(command("resolve", selector), code, *words)
