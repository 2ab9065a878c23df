"""Which account and region are asked, and what is said when there is no way in."""

import hashlib
import json

import pytest
from botocore.loaders import JSONFileLoader
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from nodeclass_provider.adapters.aws.connection import Keys
from nodeclass_sandbox import ACCOUNT, BUILDER_ACCOUNT, PROD_ACCOUNT
from nodeclass_sandbox.accounts import SECRET_KEY, access_key
from tests.adapters.aws.runs import RETRY_POLICY, calls_of, connect, counted, error_text, finish, run
from tests.support.catalogue import settings_for

ALIAS = settings_for("al2023@latest")
MANY = [ALIAS, *(settings_for({"name": f"worker-{number}"}) for number in range(12))]
HUB, DEPLOY = (f"arn:aws:iam::{account}:role/deploy" for account in (BUILDER_ACCOUNT, PROD_ACCOUNT))


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "aws-config"
    path.write_text(
        f"[profile builder]\nregion = us-east-1\n"
        f"aws_access_key_id = {access_key(BUILDER_ACCOUNT)}\naws_secret_access_key = {SECRET_KEY}\n"
        f"[profile prod]\nrole_arn = {DEPLOY}\nsource_profile = builder\n"
    )
    return path


@pytest.fixture
def no_keys(monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")


@pytest.fixture
def no_region(monkeypatch):
    monkeypatch.delenv("AWS_REGION")
    monkeypatch.delenv("AWS_DEFAULT_REGION")


def place(sandbox, **access):
    """The account and region that the result records, which must be those that were asked."""
    (selection,) = run(ALIAS, catalogue=connect(**access))
    recorded = (selection.images.account, selection.images.region)
    assert {(call.account, call.region) for call in sandbox.calls if call.action != "AssumeRole"} == {recorded}
    return recorded


def one_problem(code="no-credentials", **access):
    """Every class gets the same few lines."""
    errors = run(*MANY, catalogue=connect(**access))
    ((found, text),) = {(problem.code, problem.message) for error in errors for problem in error.problems}
    assert found == code
    return text


@pytest.mark.parametrize(
    ("access", "expected"),
    [
        pytest.param({}, (ACCOUNT, "us-west-2"), id="the environment"),
        pytest.param({"region": "eu-west-1"}, (ACCOUNT, "eu-west-1"), id="a region"),
        pytest.param({"profile": "builder"}, (BUILDER_ACCOUNT, "us-west-2"), id="a profile over exported keys"),
        pytest.param({"profile": "prod"}, (PROD_ACCOUNT, "us-west-2"), id="a profile with a role"),
        pytest.param({"keys": Keys(access_key(PROD_ACCOUNT), SECRET_KEY)}, (PROD_ACCOUNT, "us-west-2"), id="keys"),
        pytest.param({"assume_role": DEPLOY, "region": "eu-west-1"}, (PROD_ACCOUNT, "eu-west-1"), id="a role"),
        pytest.param({"assume_role": HUB, "profile": "prod"}, (BUILDER_ACCOUNT, "us-west-2"), id="a role on a profile"),
    ],
)
def test_the_account_and_region_follow(sandbox, config, access, expected):
    assert place(sandbox, **access) == expected


def test_aws_region_wins_over_aws_default_region(sandbox, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    assert place(sandbox) == (ACCOUNT, "eu-west-1")


def test_a_profiles_region_is_the_last_resort(sandbox, config, no_region):
    assert place(sandbox, profile="builder", assume_role=DEPLOY) == (PROD_ACCOUNT, "us-east-1")


def test_a_chain_of_roles_is_assumed_once_in_order_with_its_settings(sandbox):
    last = {"roleArn": DEPLOY, "externalId": "x-1", "sessionName": "ci", "tags": {"team": "a"}}
    assert place(sandbox, assume_role=[HUB, last]) == (PROD_ACCOUNT, "us-west-2")
    assert [(call.account, call.params) for call in calls_of(sandbox, "AssumeRole")] == [
        (ACCOUNT, {"RoleArn": HUB, "RoleSessionName": "pulumi-nodeclass"}),
        (
            BUILDER_ACCOUNT,
            {"RoleArn": DEPLOY, "RoleSessionName": "ci", "ExternalId": "x-1", "Tags": [{"Key": "team", "Value": "a"}]},
        ),
    ]


def test_a_denied_role_is_named_and_nothing_is_read_as_the_wrong_account(sandbox):
    sandbox.inject("deny", action="AssumeRole")
    assert f"access denied to sts:AssumeRole of {HUB}" in one_problem("access-denied", assume_role=[HUB, DEPLOY])
    assert counted(sandbox) == {"AssumeRole": 1}


@pytest.mark.parametrize("access", [{"assume_role": DEPLOY}, {"profile": "prod"}], ids=["stack's", "profile's"])
def test_a_role_that_cannot_be_had_is_tried_by_one_call_for_all(sandbox, config, access):
    sandbox.inject("server-error", action="AssumeRole")
    assert "AWS failed on sts:AssumeRole" in one_problem("aws-unreachable", **access)
    assert counted(sandbox) == {"AssumeRole": RETRY_POLICY.attempts}


def test_no_credentials(sandbox, no_keys):
    assert one_problem() == "no AWS credentials were found"
    assert sandbox.calls == []


def test_no_region(no_region):
    assert one_problem("no-region") == "no AWS region is set"


def test_an_unknown_profile(config):
    assert one_problem(profile="typo") == "the AWS profile 'typo' does not exist"


def test_exported_credentials_that_have_lapsed(monkeypatch):
    monkeypatch.setenv("AWS_CREDENTIAL_EXPIRATION", "2020-01-01T00:00:00Z")
    assert one_problem() == "the AWS credentials have expired"


def test_a_config_file_that_cannot_be_parsed_is_named(config, no_region):
    config.write_text("[default\n")
    assert one_problem() == f"the AWS sign-in failed: Unable to parse config file: {config}"


@pytest.mark.parametrize("setting", ["credential_process = {}", f"role_arn = {DEPLOY}\nweb_identity_token_file = {{}}"])
def test_a_missing_credential_helper_or_token_file_is_named(config, no_keys, setting):
    missing = config.with_name("missing")
    config.write_text(f"[default]\n{setting.format(missing)}\n")
    assert str(missing) in one_problem()


def test_a_region_variable_that_is_no_region_is_named(monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us west")
    assert "'us west'" in error_text(*run(ALIAS))


def test_keys_are_never_shown():
    assert "hunter2" not in repr(Keys("hunter2", "hunter2", "hunter2"))


def test_a_profile_of_aws_login_works_and_asks_for_a_new_login_when_it_has_none(sandbox, config, monkeypatch):
    session = f"arn:aws:iam::{PROD_ACCOUNT}:user/me"
    config.write_text(f"[profile console]\nlogin_session = {session}\n")
    monkeypatch.setenv("AWS_LOGIN_CACHE_DIRECTORY", str(config.parent))
    assert "aws login" in one_problem(profile="console")

    key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    keys = {"accessKeyId": access_key(PROD_ACCOUNT), "secretAccessKey": SECRET_KEY, "sessionToken": "token"}
    token = {**keys, "accountId": PROD_ACCOUNT, "expiresAt": "2099-01-01T00:00:00Z"}
    cached = {"accessToken": token, "refreshToken": "refresh", "clientId": "cli", "dpopKey": key.decode()}
    config.with_name(f"{hashlib.sha256(session.encode()).hexdigest()}.json").write_text(json.dumps(cached))
    assert place(sandbox, profile="console") == (PROD_ACCOUNT, "us-west-2")


def test_a_service_model_is_parsed_once_for_all_connections(monkeypatch):
    finish(connect().images(["ami-1"]))
    finish(connect().account())
    parsed = []
    load_file = JSONFileLoader.load_file
    monkeypatch.setattr(JSONFileLoader, "load_file", lambda self, path: parsed.append(path) or load_file(self, path))
    finish(connect(region="eu-west-1", assume_role=DEPLOY).images(["ami-1"]))
    assert parsed == []
