"""What keeps an `SsmAlias` from writing its parameter."""

import pytest

from nodeclass_provider.adapters.aws import parameter_store
from nodeclass_provider.adapters.aws.connection import Connection
from nodeclass_provider.dynamic.ssm_alias import SsmAliasProvider
from nodeclass_provider.settings.access import Access
from nodeclass_sandbox import PROD_ACCOUNT
from tests.components.publishing.parameters import NAME
from tests.components.publishing.test_provider import inputs
from tests.findings.asserts import assert_found, assert_printed, problems_of

pytestmark = pytest.mark.usefixtures("in_process")


def failure_of(image, **changes):
    with pytest.raises(RuntimeError) as caught:
        SsmAliasProvider().create(inputs(image, **changes))
    return str(caught.value)


@pytest.mark.parametrize(
    ("existing", "changes", "code", "words"),
    [
        ({"Type": "String"}, {}, "parameter-foreign", ["parameterName", "overwrite=True"]),
        ({"Type": "StringList"}, {}, "parameter-type", ["parameterName", "StringList", "Choose another name"]),
        (
            {"Type": "String", "Tier": "Advanced"},
            {"tier": "Standard", "overwrite": True},
            "parameter-tier",
            ["tier", "advanced", "Leave tier out"],
        ),
    ],
)
def test_a_parameter_that_exists_may_be_in_the_way(sandbox, existing, changes, code, words):
    sandbox.client("ssm").put_parameter(Name=NAME, Value="other", **existing)
    assert_printed(failure_of(sandbox.add_image("build"), **changes), code, *words)


def test_credentials_of_another_account_are_refused(sandbox):
    text = failure_of(sandbox.add_image("build"), account=PROD_ACCOUNT)
    assert_printed(text, "wrong-account", PROD_ACCOUNT, "Use that account's credentials")


def test_a_label_that_ssm_refuses_is_named(sandbox):
    """The provider's own check stops every such label that we know of, so this goes to the store."""
    sandbox.put_parameter(NAME, "value")
    store = parameter_store.ParameterStore(Connection(Access()), NAME)
    problems = problems_of(store.move_labels, ["1st"], parameter_store.ParameterVersion(1, "aws"))
    assert_found(problems, "label-refused", "labels", "1st", "Choose other labels")


def test_any_other_refusal_is_passed_on_in_the_words_of_aws():
    problems = problems_of(Connection(Access()).call, "ssm", "PutParameter", Name="a/b", Value="c", Type="String")
    assert_found(problems, "aws-refused", "ssm:PutParameter", "fully qualified name", "Correct what it names")


def test_an_image_that_ssm_drops_is_an_error(sandbox, monkeypatch):
    monkeypatch.setattr(parameter_store, "VALIDATION_SECONDS", 0.05)
    sandbox.update_image(image := sandbox.add_image("build"), state="disabled")
    assert_printed(failure_of(image), "image-not-stored", "imageId", "check that it is available")


def test_a_label_on_the_oldest_of_100_versions_is_in_the_way(sandbox):
    old, new = sandbox.add_image("old"), sandbox.add_image("new")
    SsmAliasProvider().create(inputs(old, labels=["prod"]))
    for _ in range(99):
        sandbox.put_parameter(NAME, old)
    assert_printed(failure_of(new, overwrite=True), "parameter-full", "parameterName", "Move that label")


def test_a_parameter_that_appears_during_the_update_is_not_overwritten(sandbox, monkeypatch):
    real_call = Connection.call

    def call(self, service, action, **parameters):
        if action == "PutParameter":
            sandbox.put_parameter(NAME, "theirs")
        return real_call(self, service, action, **parameters)

    monkeypatch.setattr(Connection, "call", call)
    assert_printed(failure_of(sandbox.add_image("build")), "parameter-other-writer", "parameterName", "Run again")
