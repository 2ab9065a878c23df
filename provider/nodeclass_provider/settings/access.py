"""The settings that say which AWS account and region to use, and how to reach them.

These settings are stored in state, so what they serialise to holds no credential. Each but the first few is None unless
it is set, so that state which was written without it stays as it is.
"""

from __future__ import annotations

import json
import re
from dataclasses import replace
from datetime import timedelta
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, PlainSerializer

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.settings.scalars import (
    QUOTE_IT,
    InvalidValue,
    Text,
    kind_of,
    one_of,
    parse_duration,
    show_duration,
    stripped,
)
from nodeclass_provider.settings.validation import Record

T = TypeVar("T")

_SERVICES = ("ec2", "eks", "ssm", "sso", "sts")


def _region(value: object) -> str:
    if not re.fullmatch(r"[a-z]{2,4}(-[a-z]+)+-[0-9]+", text := stripped(value).lower()):
        raise InvalidValue(f"{value!r} is not an AWS region", "A region looks like us-west-2.")
    return text


def _role_arn(value: object) -> str:
    if not re.fullmatch(r"arn:aws[a-z-]*:iam::[0-9]{12}:role/\S+", text := stripped(value)):
        raise InvalidValue(
            f"{value!r} is not the ARN of a role", "It looks like arn:aws:iam::111122223333:role/deploy."
        )
    return text


def _account(value: object) -> str:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    text = f"{value:.0f}" if is_number else stripped(value)
    if re.fullmatch(r"[0-9]{12}", text):
        return text
    raise InvalidValue(
        f"{kind_of(value)} is not a 12-digit account id",
        QUOTE_IT if is_number else "Give a list, with one id in each entry.",
    )


def _session_length(value: object) -> str:
    if not timedelta(minutes=15) <= (length := parse_duration(value)) <= timedelta(hours=12):
        raise InvalidValue(f"{kind_of(value)} is not the length of a role's session", "STS allows 15m to 12h.")
    return show_duration(length)


def _policy(value: object) -> str:
    return json.dumps(value) if isinstance(value, dict) else stripped(value)


def _endpoint(value: object) -> str:
    # Neither message shows the value, which may hold a password.
    if "@" in (text := stripped(value)):
        raise InvalidValue("has a user name in it", "AWS takes none. Remove all up to the '@'.")
    if not re.fullmatch(r"https?://[^\s/]+\S*", text):
        raise InvalidValue("is not a URL", "It looks like https://ec2.us-west-2.amazonaws.com.")
    return text


def _our_endpoints(value: object) -> object:
    """Keep the endpoints of the services that we call.

    pulumi-aws takes a list of maps, with an entry for any of hundreds of services.
    """
    maps: list[Any] = value if isinstance(value, list) else [value or {}]
    if not all(isinstance(entry, dict) for entry in maps):
        raise InvalidValue("is not a list of maps", "It looks like [{ec2: URL, ssm: URL}].")
    return {name: url for entry in maps for name, url in entry.items() if name in _SERVICES and url} or None


def _proxy(value: object) -> str:
    """Parse a proxy's URL. An empty value turns off a proxy that would be used otherwise."""
    if not (text := stripped(value)):
        return ""
    url = text if "://" in text else f"http://{text}"
    # Strict, as a stray '/' or '#' in a password would make a part of it pass for the host.
    if not re.fullmatch(r"https?://([^\s/?#\[\]]*@)?([\w.-]+|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?/?", url):
        hint = "It looks like http://proxy.example.com:3128. Percent-encode any punctuation in a password."
        raise InvalidValue("is not the URL of an HTTP or HTTPS proxy", hint)
    return url


def without_login(url: str) -> str:
    """Return the URL without its user name and password."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def _listed(value: object) -> object:
    if isinstance(value, list | tuple | None):
        return value or None
    return None if value == "" else [value]


def _blank_is_unset(value: object) -> object:
    return None if value == "" else value


_Region = Annotated[str, BeforeValidator(_region)]
_Account = Annotated[str, BeforeValidator(_account)]
_Proxy = Annotated[str, BeforeValidator(_proxy), PlainSerializer(without_login)]
_Endpoint = Annotated[str, BeforeValidator(_endpoint)]
_Several = Annotated[tuple[T, ...] | None, BeforeValidator(_listed)]
_Optional = Annotated[T | None, BeforeValidator(_blank_is_unset)]


class AssumeRole(Record):
    role_arn: Annotated[str, BeforeValidator(_role_arn)]
    session_name: Text = "pulumi-nodeclass"
    external_id: Text | None = None
    source_identity: Text | None = None
    tags: dict[str, str] = Field(default_factory=dict)
    transitive_tag_keys: tuple[str, ...] = ()
    duration: _Optional[Annotated[str, BeforeValidator(_session_length)]] = None
    policy: _Optional[Annotated[str, BeforeValidator(_policy)]] = None
    policy_arns: _Several[Text] = None


def _role_chain(value: object) -> object:
    roles = value if isinstance(value, list | tuple) else [value]
    return [{"roleArn": role} if isinstance(role, str) else role for role in roles]


class Access(Record):
    """How to reach AWS, under the names that pulumi-aws uses. Unset values come from the environment."""

    region: _Region | None = None
    profile: Text | None = None
    assume_role: Annotated[tuple[AssumeRole, ...], BeforeValidator(_role_chain)] = ()
    """Assumed one after another."""

    allowed_account_ids: _Several[_Account] = None
    forbidden_account_ids: _Several[_Account] = None

    endpoints: Annotated[dict[str, _Endpoint] | None, BeforeValidator(_our_endpoints)] = None
    use_fips_endpoint: bool | None = None
    use_dualstack_endpoint: bool | None = None
    sts_region: _Region | None = None

    http_proxy: _Proxy | None = Field(default=None, repr=False)
    https_proxy: _Proxy | None = Field(default=None, repr=False)
    no_proxy: str | None = None
    custom_ca_bundle: Text | None = None
    insecure: bool | None = None

    skip_metadata_api_check: bool | None = None
    ec2_metadata_service_endpoint: _Endpoint | None = None
    ec2_metadata_service_endpoint_mode: Annotated[Literal["IPv4", "IPv6"], one_of("IPv4", "IPv6")] | None = None

    max_retries: int | None = Field(default=None, ge=0)
    retry_mode: Annotated[str, one_of("standard", "adaptive", "legacy")] | None = None
    user_agents: _Several[Text] = None

    @property
    def proxy_logins(self) -> dict[str, str]:
        """The whole URL of each proxy that has a user name. It is a secret, so `to_plain` leaves it out."""
        proxies = {"httpProxy": self.http_proxy, "httpsProxy": self.https_proxy}
        return {key: url for key, url in proxies.items() if url and "@" in url}

    def check_account(self, account: str) -> None:
        """Raise an error if `allowedAccountIds` or `forbiddenAccountIds` rules this account out."""
        if account in (self.forbidden_account_ids or ()):
            setting, verb = "forbiddenAccountIds", "forbids"
        elif self.allowed_account_ids and account not in self.allowed_account_ids:
            setting, verb = "allowedAccountIds", "does not list"
        else:
            return
        raise NodeClassError.of(
            "",
            f"the credentials are for account {account}, which {setting} {verb}",
            f"Use the credentials of the account that is meant, or change aws:{setting}.",
            code="account-not-allowed",
            facts={"account": account, "setting": setting},
        )


def with_access_options(finding: Finding) -> Finding:
    """Reword a hint that names a stack's `aws:` config, for a command that has `--region` and `--profile` instead."""
    match finding.code, finding.facts:
        case "no-region", _:
            return replace(finding, hint="Pass --region, or set AWS_REGION.")
        case "no-credentials", {"reason": "missing"}:
            return replace(finding, hint=finding.hint.replace("aws:profile", "pass --profile"))
    return finding
