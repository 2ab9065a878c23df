"""boto3 clients for one account and region, with our retries and time-outs."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from nodeclass_provider.model.access import Access, AssumeRole
from nodeclass_provider.model.findings import NodeClassError

if TYPE_CHECKING:
    from botocore.config import Config
    from botocore.credentials import Credentials
    from botocore.session import Session

CALLS_AT_ONCE = 10
_SIGN_IN = "sign-in"


@dataclass(frozen=True)
class Keys:
    """Static credentials from stack config. They live only in the program's memory."""

    access_key: str = field(repr=False)
    secret_key: str = field(repr=False)
    token: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Patience:
    attempts: int = 6
    connect_seconds: float = 5
    read_seconds: float = 30

    @classmethod
    def from_environment(cls) -> Patience:
        attempts = os.environ.get("AWS_MAX_ATTEMPTS", "")
        return cls(int(attempts)) if attempts.isdecimal() and int(attempts) > 0 else cls()


class Connection:
    """Safe to share between threads. Every failure leaves as a `NodeClassError`."""

    def __init__(self, access: Access, keys: Keys | None = None, patience: Patience | None = None) -> None:
        self._access = access
        self._keys = keys
        self._patience = patience or Patience.from_environment()
        self._lock = threading.RLock()
        self._region = self.stated_region
        self._session: Session | None = None
        self._clients: dict[str, Any] = {}
        self._outages: dict[str, NodeClassError] = {}

    @property
    def stated_region(self) -> str | None:
        """The region, if it is known without reading AWS's config files."""
        # boto3 ignores AWS_REGION, but Pulumi's and Terraform's AWS providers read it first.
        return self._access.region or os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")

    def region(self) -> str:
        return str(self._open().get_config_variable("region"))

    def call(self, service: str, action: str, **arguments: Any) -> dict[str, Any]:
        from botocore import xform_name

        reply: dict[str, Any] = self._guarded(
            service, f"{service}:{action}", lambda: getattr(self._client(service), xform_name(action))(**arguments)
        )
        return reply

    def _guarded(self, service: str, action: str, work: Callable[[], Any]) -> Any:
        from nodeclass_provider.adapters.aws.faults import FAILURES, explain

        # Without this, each waiting batch would sit through all the retries again.
        if outage := self._outages.get(service):
            raise outage
        try:
            return work()
        except FAILURES as error:
            fault = explain(error, action, self._region, self._patience.attempts)
            fault.is_outage |= service == _SIGN_IN
            if fault.is_outage:
                self._outages[service] = fault
            raise fault from None

    def _client(self, service: str) -> Any:
        with self._lock:
            if service not in self._clients:
                self._clients[service] = _create_client(self._open(), service, self._config())
            return self._clients[service]

    def _config(self) -> Config:
        from botocore.config import Config

        return Config(
            retries={"mode": "standard", "total_max_attempts": self._patience.attempts},
            connect_timeout=self._patience.connect_seconds,
            read_timeout=self._patience.read_seconds,
            max_pool_connections=CALLS_AT_ONCE,
            user_agent_extra="pulumi-nodeclass",
        )

    def _open(self) -> Session:
        with self._lock:
            if self._session is None:
                self._session = self._guarded(_SIGN_IN, "the AWS sign-in", self._sign_in)
            return self._session

    def _sign_in(self) -> Session:
        """Fetches the credentials now. Left to the calls, each thread would sit through a failing fetch in turn."""
        from botocore.exceptions import NoRegionError
        from botocore.session import Session

        session = Session(profile=self._access.profile)
        # For the clients that botocore makes itself, as for a profile's role.
        session.set_default_client_config(self._config())
        if not (region := self.stated_region or session.get_config_variable("region")):
            raise NoRegionError
        self._region = region
        session.set_config_variable("region", region)
        if self._keys:
            session.set_credentials(self._keys.access_key, self._keys.secret_key, self._keys.token)
        _fetch_credentials(session)
        for role in self._access.assume_role:
            session = self._assume(session, role, region)
            self._guarded(_SIGN_IN, f"sts:AssumeRole of {role.role_arn}", partial(_fetch_credentials, session))
        return session

    def _assume(self, source: Session, role: AssumeRole, region: str) -> Session:
        from botocore.credentials import (
            AssumeRoleCredentialFetcher,
            CredentialProvider,
            CredentialResolver,
            DeferredRefreshableCredentials,
        )
        from botocore.session import Session

        arguments: dict[str, Any] = {
            "RoleSessionName": role.session_name,
            "ExternalId": role.external_id,
            "SourceIdentity": role.source_identity,
            "Tags": [{"Key": key, "Value": value} for key, value in role.tags.items()],
            "TransitiveTagKeys": list(role.transitive_tag_keys),
        }
        fetcher = AssumeRoleCredentialFetcher(
            partial(source.create_client, config=self._config()),
            source.get_credentials(),
            role.role_arn,
            extra_args={key: value for key, value in arguments.items() if value},
        )

        class Assumed(CredentialProvider):
            def load(self) -> Credentials:
                # Renews itself, as an `up` that creates a cluster can outlast a role's hour.
                return DeferredRefreshableCredentials(fetcher.fetch_credentials, "assume-role")

        session = Session(profile=self._access.profile)
        session.set_config_variable("region", region)
        session.register_component("credential_provider", CredentialResolver([Assumed()]))
        return session


def _fetch_credentials(session: Session) -> None:
    from botocore.exceptions import NoCredentialsError

    if (credentials := session.get_credentials()) is None:
        raise NoCredentialsError
    credentials.get_frozen_credentials()


def _create_client(session: Any, service: str, config: Config) -> Any:
    import boto3

    try:
        return boto3.Session(botocore_session=session).client(service, config=config)  # type: ignore[call-overload]
    except ValueError as error:
        raise NodeClassError.of(
            "", f"cannot set up a client for {service}: {error}", "Check the region and AWS_ENDPOINT_URL."
        ) from None
