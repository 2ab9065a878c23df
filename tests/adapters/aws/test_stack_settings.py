"""pulumi-aws's settings in a stack's config. Every request ends at a loopback server of the test's own."""

import base64
import json
import re
import ssl
import threading
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from nodeclass_provider.adapters.aws.connection import RetryPolicy, proxies_for
from nodeclass_provider.adapters.aws.sessions import first_session
from nodeclass_provider.adapters.pulumi.aws_access import ACCESS_KEYS, NOT_FOLLOWED, STATIC_KEYS, StackAccounts
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.settings.access import Access, AssumeRole
from nodeclass_provider.settings.validation import keys_of, validate
from nodeclass_sandbox import ACCOUNT, BUILDER_ACCOUNT, PROD_ACCOUNT
from nodeclass_sandbox.accounts import access_key
from tests.adapters.aws.runs import calls_of, counted, finish

DEPLOY = f"arn:aws:iam::{PROD_ACCOUNT}:role/deploy"
DEAD = "http://127.0.0.1:1"
IDENTITY = (
    b"<GetCallerIdentityResponse><GetCallerIdentityResult><Account>555555555555</Account>"
    b"</GetCallerIdentityResult></GetCallerIdentityResponse>"
)


@pytest.fixture(autouse=True)
def _no_ambient_proxy(monkeypatch, _pointed_at_the_sandbox):
    for name in ("http_proxy", "https_proxy", "no_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def serve():
    """Starts a server that forwards nothing and gives one body to all. Returns its URL and the requests it has had."""
    with ExitStack() as stack:

        def start(body=IDENTITY, status=200, tls=None):
            seen = []

            class Handler(BaseHTTPRequestHandler):
                def answer(self):
                    self.rfile.read(int(self.headers.get("content-length", 0)))
                    seen.append((self.path, self.headers))
                    self.send_response(status)
                    self.send_header("Content-Length", str(len(body)))
                    self.end_headers()
                    self.wfile.write(body)

                do_GET = do_POST = do_PUT = do_CONNECT = answer

                def log_message(self, *_):
                    pass

            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            return f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}", seen

        yield start


def as_config(settings):
    return {f"aws:{key}": value if isinstance(value, str) else json.dumps(value) for key, value in settings.items()}


def connect(explicit=None, **settings):
    return StackAccounts(as_config(settings)).connect(explicit or {}, has_aws_provider=False)


def account(explicit=None, **settings):
    return finish(connect(explicit, **settings)[1].account())


def refusal(explicit=None, **settings):
    with pytest.raises(NodeClassError) as raised:
        account(explicit, **settings)
    (problem,) = raised.value.problems
    return problem


def test_every_setting_of_pulumi_aws_is_followed_refused_or_has_no_bearing_on_access():
    no_bearing = (
        "defaultTags ignoreTags tagPolicyCompliance s3UsEast1RegionalEndpoint s3UsePathStyle "
        "skipCredentialsValidation skipRegionValidation skipRequestingAccountId tokenBucketRateLimiterCapacity"
    )
    folder = Path(find_spec("pulumi_aws").origin).parent / "config"
    theirs = re.findall(r"^(\w+): ", (folder / "__init__.pyi").read_text(), re.MULTILINE)
    handled = {"aws:region", *ACCESS_KEYS, *STATIC_KEYS, *NOT_FOLLOWED}
    assert {key for key in theirs if f"aws:{key}" not in handled} == set(no_bearing.split())

    role = re.search(r"class AssumeRoles\(.*?\):\n +\"\"\"", (folder / "outputs.py").read_text(), re.DOTALL)[0]
    assert set(re.findall(r"(\w+): Optional", role)) == set(AssumeRole.model_fields)


def test_settings_that_are_not_used_leave_no_trace_in_state():
    access, _ = connect(region="us-west-2", assumeRole={"roleArn": DEPLOY, "policy": ""}, allowedAccountIds=[])
    role = {"roleArn": DEPLOY, "sessionName": "pulumi-nodeclass", "tags": {}, "transitiveTagKeys": []}
    assert access.to_plain() == {"region": "us-west-2", "assumeRole": [role]}


def test_every_setting_comes_back_from_state():
    settings = {
        "region": "us-west-2",
        "profile": "ci",
        "assumeRole": {"roleArn": DEPLOY, "duration": "1h30m", "policy": {"a": 1}, "policyArns": ["arn:a"]},
        "allowedAccountIds": [int(ACCOUNT)],
        "forbiddenAccountIds": PROD_ACCOUNT,
        "endpoints": [{"ec2": DEAD, "s3": "anything"}],
        "useFipsEndpoint": True,
        "useDualstackEndpoint": True,
        "stsRegion": "us-east-1",
        "httpProxy": DEAD,
        "httpsProxy": "",
        "noProxy": "a.test",
        "customCaBundle": "ca.pem",
        "insecure": True,
        "skipMetadataApiCheck": True,
        "ec2MetadataServiceEndpoint": DEAD,
        "ec2MetadataServiceEndpointMode": "ipv6",
        "maxRetries": 3,
        "retryMode": "adaptive",
        "userAgents": ["team/1"],
    }
    access, _ = connect(**settings)
    assert list(access.to_plain()) == keys_of(Access)
    assert validate(Access, json.loads(json.dumps(access.to_plain()), parse_int=float)) == access


@pytest.mark.parametrize(
    ("explicit", "settings"),
    [
        ({}, {"forbiddenAccountIds": [ACCOUNT]}),
        ({}, {"forbiddenAccountIds": [PROD_ACCOUNT, int(ACCOUNT)]}),
        ({}, {"allowedAccountIds": [PROD_ACCOUNT]}),
        ({}, {"allowedAccountIds": [ACCOUNT], "assumeRole": {"roleArn": DEPLOY}}),
        ({"assumeRole": DEPLOY}, {"forbiddenAccountIds": [PROD_ACCOUNT]}),
    ],
)
def test_nothing_is_asked_of_an_account_that_the_stack_rules_out(sandbox, explicit, settings):
    _, catalogue = connect(explicit, **settings)
    for work in (catalogue.images(["ami-1"]), catalogue.clusters(["prod"])):
        with pytest.raises(NodeClassError) as raised:
            finish(work)
        assert raised.value.codes == ["account-not-allowed"]
    assert {call.service for call in sandbox.calls} == {"sts"}
    assert counted(sandbox)["GetCallerIdentity"] == 1


def test_the_lists_are_about_the_account_at_the_end_of_the_roles():
    lists = {"allowedAccountIds": [PROD_ACCOUNT], "forbiddenAccountIds": [ACCOUNT]}
    assert account(assumeRoles=[{"roleArn": DEPLOY}], **lists) == PROD_ACCOUNT


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"forbiddenAccountIds": [12345678901]}, "aws:forbiddenAccountIds[0]"),
        ({"forbiddenAccountIds": f"{ACCOUNT},{PROD_ACCOUNT}"}, "aws:forbiddenAccountIds[0]"),
        ({"assumeRole": {"roleArn": DEPLOY, "polcy": "{}"}}, "aws:assumeRole[0].polcy"),
        ({"assumeRole": {"roleArn": DEPLOY, "duration": "5m"}}, "aws:assumeRole[0].duration"),
        ({"useFipsEndpoint": "maybe"}, "aws:useFipsEndpoint"),
        ({"httpsProxy": "http://me:hunter2/x@127.0.0.1:1"}, "aws:httpsProxy"),
        ({"httpProxy": "socks5://me:hunter2@127.0.0.1:1"}, "aws:httpProxy"),
        ({"endpoints": [{"sts": "http://me:hunter2@127.0.0.1:1"}]}, "aws:endpoints.sts"),
        ({"secretKey": "hunter2"}, "aws:accessKey"),
    ],
)
def test_a_bad_setting_is_named_without_its_password(sandbox, settings, field):
    problem = refusal(**settings)
    assert problem.field == field
    assert "hunter2" not in str(problem)
    assert sandbox.calls == []


def test_a_roles_session_is_as_narrow_and_as_short_as_was_asked(sandbox):
    role = {"roleArn": DEPLOY, "duration": "15m", "policy": '{"Statement": []}', "policyArns": [f"{DEPLOY}-policy"]}
    _, catalogue = connect(assumeRoles=[role], stsRegion="eu-west-1")
    finish(catalogue.images(["ami-1"]))
    (call,) = calls_of(sandbox, "AssumeRole")
    assert (call.params["DurationSeconds"], call.params["Policy"]) == (900, role["policy"])
    assert call.params["PolicyArns"] == [{"arn": f"{DEPLOY}-policy"}]
    assert [call.region for call in sandbox.calls] == ["eu-west-1", "us-west-2"]


@pytest.mark.parametrize(
    ("settings", "host"),
    [
        ({}, "ec2.us-west-2.amazonaws.com"),
        ({"useFipsEndpoint": True}, "ec2-fips.us-west-2.amazonaws.com"),
        ({"useDualstackEndpoint": True}, "ec2.us-west-2.api.aws"),
    ],
)
def test_fips_and_dual_stack_choose_the_endpoint(monkeypatch, settings, host):
    """The client is only looked at."""
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    session = first_session(connect(**settings)[0], RetryPolicy(), "us-west-2")
    assert session.create_client("ec2").meta.endpoint_url == f"https://{host}"


def test_a_custom_endpoint_wins_over_the_variable_and_over_fips(serve):
    url, seen = serve()
    assert account(useFipsEndpoint=True) == ACCOUNT
    assert account(useFipsEndpoint=True, endpoints=[{"sts": url}], userAgents=["team/1"]) == "555555555555"
    assert "team/1" in seen[0][1]["User-Agent"]


def test_requests_go_through_the_proxy_whose_password_is_kept_from_state(sandbox, serve):
    url, seen = serve()
    access, catalogue = connect(httpProxy=url.replace("//", "//me:hunter2@"))
    assert finish(catalogue.account()) == "555555555555"
    ((target, headers),) = seen
    assert target == f"{sandbox.url}/"
    assert headers["Proxy-Authorization"] == f"Basic {base64.b64encode(b'me:hunter2').decode()}"
    assert access.to_plain()["httpProxy"] == url
    assert "hunter2" not in repr(access) + access.model_dump_json()


def test_the_role_of_a_profile_is_assumed_through_the_proxy_too(sandbox, serve, tmp_path):
    (tmp_path / "aws-config").write_text(f"[profile prod]\nrole_arn = {DEPLOY}\ncredential_source = Environment\n")
    url, seen = serve(b"", 407)
    settings = {"httpsProxy": url.replace("//", "//me:hunter2@"), "endpoints": [{"sts": "https://127.0.0.1:1"}]}
    problem = refusal(profile="prod", maxRetries=2, **settings)
    assert problem.code == "aws-unreachable"
    assert "hunter2" not in str(problem)
    assert [target for target, _ in seen] == ["127.0.0.1:1"] * 2


@pytest.mark.parametrize(
    ("settings", "variables", "url", "proxy"),
    [
        ({"httpProxy": "a:1"}, {}, "https://ec2.aws.test", "http://a:1"),
        ({"httpProxy": "a:1"}, {"HTTPS_PROXY": "http://b"}, "https://ec2.aws.test", "http://b"),
        ({"httpProxy": "a:1", "httpsProxy": ""}, {}, "https://ec2.aws.test", None),
        ({"httpsProxy": "a:1"}, {"HTTPS_PROXY": "http://me:pw@a:1"}, "https://ec2.aws.test", "http://me:pw@a:1"),
        ({"httpsProxy": "a:1"}, {"NO_PROXY": ".aws.test"}, "https://ec2.aws.test", None),
        ({"httpsProxy": "a:1", "noProxy": "b"}, {"NO_PROXY": ".aws.test"}, "https://ec2.aws.test", "http://a:1"),
        ({"noProxy": "b, *.aws.test"}, {"HTTPS_PROXY": "http://b"}, "https://ec2.aws.test", None),
        ({"httpsProxy": "a:1", "noProxy": "10.0.0.0/8"}, {}, "https://10.1.2.3:8443", None),
    ],
)
def test_each_proxy_setting_replaces_its_own_variable(monkeypatch, settings, variables, url, proxy):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert proxies_for(url, connect(**settings)[0]).get("https") == proxy


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_a_private_certificate_authority_is_trusted_only_when_named(serve, tmp_path):
    key, name, now = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=a"), datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (bundle := tmp_path / "ca.pem").write_bytes(certificate.public_bytes(pem) + private)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(bundle)
    there = {"endpoints": [{"sts": serve(tls=tls)[0]}], "maxRetries": 1}

    assert refusal(**there).code == "aws-unreachable"
    assert refusal(**there, customCaBundle=str(tmp_path / "absent")).code == "aws-settings"
    assert account(**there, customCaBundle=str(bundle)) == account(**there, insecure=True) == "555555555555"


def test_instance_credentials_come_from_the_named_endpoint_unless_that_is_skipped(serve, monkeypatch):
    keys = {"AccessKeyId": access_key(BUILDER_ACCOUNT), "SecretAccessKey": "s", "Token": "t"}
    url, seen = serve(json.dumps({**keys, "Expiration": "2099-01-01T00:00:00Z"}, separators=(",", ":")).encode())
    # Were the setting dropped, the look-up would still stay on loopback.
    monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", DEAD)
    for name in ("AWS_EC2_METADATA_DISABLED", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    assert refusal(ec2MetadataServiceEndpoint=url, skipMetadataApiCheck=True).code == "no-credentials"
    assert seen == []
    assert account(ec2MetadataServiceEndpoint=url) == BUILDER_ACCOUNT


def test_stacks_with_the_same_access_can_share_a_catalogue():
    shared = {}

    def catalogue(**settings):
        return StackAccounts(as_config(settings), shared).connect({}, has_aws_provider=False)[1]

    assert catalogue(region="us-west-2") is catalogue(region="us-west-2")
    assert catalogue(accessKey="a", secretKey="s") is not catalogue(accessKey="b", secretKey="s")
