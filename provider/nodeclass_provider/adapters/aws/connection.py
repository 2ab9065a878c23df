"""Makes AWS calls for one account and region, with our retries, time-outs and proxy settings."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from ipaddress import ip_address, ip_network
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.settings.access import Access, without_login

if TYPE_CHECKING:
    from botocore.session import Session

CALLS_AT_ONCE = 10
"""EC2 allows 20 requests a second for each action. Nothing limits the rate: a throttled call is retried."""
_SIGN_IN = "sign-in"


@dataclass(frozen=True)
class Keys:
    """Holds static credentials from stack config. They live only in the program's memory."""

    access_key: str = field(repr=False)
    secret_key: str = field(repr=False)
    token: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class RetryPolicy:
    attempts: int = 6
    connect_seconds: float = 5
    read_seconds: float = 30

    @classmethod
    def from_environment(cls) -> RetryPolicy:
        attempts = os.environ.get("AWS_MAX_ATTEMPTS", "")
        return cls(int(attempts)) if attempts.isdecimal() and int(attempts) > 0 else cls()


class Connection:
    """Signs in once and makes calls, from any thread. Every failure is raised as a `NodeClassError`."""

    def __init__(self, access: Access, keys: Keys | None = None, retry_policy: RetryPolicy | None = None) -> None:
        self._access = access
        self._keys = keys
        self._retry_policy = retry_policy or RetryPolicy.from_environment()
        if access.max_retries:
            # Despite its name, pulumi-aws counts the first attempt too.
            self._retry_policy = replace(self._retry_policy, attempts=access.max_retries)
        self._lock = threading.RLock()
        self._region = self.stated_region
        self._session: Session | None = None
        self._clients: dict[tuple[str, str | None], Any] = {}
        self._outages: dict[tuple[str, str | None], NodeClassError] = {}

    @property
    def stated_region(self) -> str | None:
        """The region, if it is known without reading AWS's config files."""
        # boto3 ignores AWS_REGION, but Pulumi's and Terraform's AWS providers read it first.
        return self._access.region or os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")

    def region(self) -> str:
        return str(self._open().get_config_variable("region"))

    def call(self, service: str, action: str, *, region: str | None = None, **arguments: Any) -> dict[str, Any]:
        """Make one API call and return its reply.

        With `region`, the call goes to another region than ours. The account may have no access there, so it gets only
        one attempt.
        """
        from botocore import xform_name

        def work() -> Any:
            return getattr(self._client(service, region), xform_name(action))(**arguments)

        reply: dict[str, Any] = self._guarded(service, f"{service}:{action}", work, region)
        return reply

    def _guarded(self, service: str, action: str, work: Callable[[], Any], region: str | None = None) -> Any:
        """Run `work`, turn its failure into an `AwsFault`, and remember an outage for later calls."""
        from nodeclass_provider.adapters.aws.faults import FAILURES, AwsFault, explain

        # Without this, each waiting batch would sit through all the retries again.
        if outage := self._outages.get((service, region)):
            raise outage
        try:
            return work()
        except AwsFault:
            raise
        except NodeClassError as error:
            # A refused account or a bad setting, which every other call would meet too.
            fault = self._outages[service, region] = AwsFault(*error.problems)
            fault.is_outage = True
            raise fault from None
        except FAILURES as error:
            attempts = 1 if region else self._retry_policy.attempts
            fault = explain(error, action, region or self._region, attempts, signing_in=service == _SIGN_IN)
            if fault.is_outage:
                self._outages[service, region] = fault
            raise fault from None

    def _client(self, service: str, region: str | None) -> Any:
        from botocore.config import Config

        with self._lock:
            if (service, region) not in self._clients:
                once = Config(retries={"mode": "standard", "total_max_attempts": 1})
                elsewhere: dict[str, Any] = {"region_name": region, "config": once} if region else {}
                self._clients[service, region] = self._open().create_client(service, **elsewhere)
            return self._clients[service, region]

    def _open(self) -> Session:
        from nodeclass_provider.adapters.aws.faults import SIGNING_IN

        with self._lock:
            if self._session is None:
                self._session = self._guarded(_SIGN_IN, SIGNING_IN, self._sign_in)
            return self._session

    def _sign_in(self) -> Session:
        """Return a session with its credentials fetched, its roles assumed and its account checked.

        If the calls fetched the credentials, each thread would sit through a failing fetch in turn.
        """
        from nodeclass_provider.adapters.aws.sessions import fetch_credentials, first_session, role_session

        session = first_session(self._access, self._retry_policy, self.stated_region)
        self._region = session.get_config_variable("region")
        if self._keys:
            session.set_credentials(self._keys.access_key, self._keys.secret_key, self._keys.token)
        fetch_credentials(session)
        for role in self._access.assume_role:
            session = role_session(session, role)
            self._guarded(_SIGN_IN, f"sts:AssumeRole of {role.role_arn}", partial(fetch_credentials, session))
        if self._access.allowed_account_ids or self._access.forbidden_account_ids:
            ask = session.create_client("sts").get_caller_identity
            self._access.check_account(self._guarded(_SIGN_IN, "sts:GetCallerIdentity", ask)["Account"])
        return session


def proxies_for(url: str, access: Access) -> dict[str, str] | None:
    """Return the proxies for a URL by scheme, or None to let botocore take them from the environment."""
    if (access.http_proxy, access.https_proxy, access.no_proxy) == (None, None, None):
        return None
    ambient = getproxies_environment()
    if _is_exempt(url, access.no_proxy or ambient.get("no", "")):
        return {}
    chosen = {
        "http": ambient.get("http") if access.http_proxy is None else access.http_proxy,
        # All of AWS is HTTPS, and pulumi-aws sends that through httpProxy when nothing else is named.
        "https": (ambient.get("https") or access.http_proxy) if access.https_proxy is None else access.https_proxy,
    }
    # State has no proxy's password. The environment may name the same proxy with it.
    logins = {without_login(proxy): proxy for proxy in ambient.values() if "@" in proxy}
    return {scheme: logins.get(proxy, proxy) for scheme, proxy in chosen.items() if proxy}


def _is_exempt(url: str, no_proxy: str) -> bool:
    parts, entries = urlsplit(url), [entry.strip() for entry in no_proxy.split(",")]
    for entry in entries:
        with suppress(ValueError):
            if ip_address(parts.hostname or "") in ip_network(entry, strict=False):
                return True
    domains = ",".join(entry.removeprefix("*") for entry in entries)
    return "*" in entries or bool(proxy_bypass_environment(parts.netloc, {"no": domains}))
