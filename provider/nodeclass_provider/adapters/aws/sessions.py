"""Builds botocore sessions whose clients all follow an `Access`, even those that botocore makes to sign in."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from botocore.config import Config
from botocore.credentials import (
    AssumeRoleCredentialFetcher,
    CredentialProvider,
    CredentialResolver,
    Credentials,
    DeferredRefreshableCredentials,
)
from botocore.exceptions import NoCredentialsError, NoRegionError
from botocore.retries.standard import ExponentialBackoff, RetryContext
from botocore.session import Session

from nodeclass_provider.adapters.aws.connection import CALLS_AT_ONCE, RetryPolicy, proxies_for
from nodeclass_provider.adapters.aws.faults import CONCURRENT_WRITES
from nodeclass_provider.adapters.aws.models import shared_loader
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.settings.access import Access, AssumeRole
from nodeclass_provider.settings.scalars import parse_duration

_VARIANTS = ("use_fips_endpoint", "use_dualstack_endpoint")
# Keeps connections that open side by side from each parsing botocore's data before the first has filled the cache.
_LOADING = threading.RLock()
# With the default of 15 minutes, a session of that length would be renewed for every call.
_RENEW_SECONDS = 10 * 60


class RoutedSession(Session):
    """Gives each of its clients the endpoints, proxies, certificates and retries of an `Access`."""

    def __init__(self, access: Access, retry_policy: RetryPolicy) -> None:
        super().__init__(profile=access.profile)
        self.access, self.retry_policy = access, retry_policy
        with _LOADING:
            self.register_component("data_loader", shared_loader(self.get_config_variable("data_path")))
        self.get_component("event_emitter").register("needs-retry.ssm", self._pause_after_concurrent_write)

    def create_client(self, service_name: str, *, config: Config | None = None, **given: Any) -> Any:  # type: ignore[override]
        access = self.access
        if service_name == "sts" and access.sts_region:
            given["region_name"] = access.sts_region
        if endpoint := (access.endpoints or {}).get(service_name):
            given["endpoint_url"] = endpoint
        base = self._settings().merge(config or Config())
        new_client = partial(super().create_client, service_name, verify=self._trust(), **given)

        def create(**settings: Any) -> Any:
            return new_client(config=base.merge(Config(**settings)))

        # This may ask the network, which must not happen under the lock.
        if "aws_access_key_id" not in given and getattr(base, "signature_version", None) is None:
            self.get_credentials()
        try:
            with _LOADING:
                variants = self._endpoint_variants(create, has_endpoint=bool(endpoint))
                client = create(**variants)
                proxies = proxies_for(client.meta.endpoint_url, access)
                return client if proxies is None else create(**variants, proxies=proxies)
        except ValueError as error:
            hint = "Check the region and AWS_ENDPOINT_URL."
            message = f"cannot set up a client for {service_name}: {error}"
            raise NodeClassError.of("", message, hint, code="aws-settings") from None

    def _endpoint_variants(self, create: Callable[..., Any], *, has_endpoint: bool) -> dict[str, bool]:
        """Return the FIPS and dual-stack settings for a client.

        A custom endpoint wins over both, as in pulumi-aws. botocore would refuse the pair.
        """
        if has_endpoint:
            return dict.fromkeys(_VARIANTS, False)
        wanted = {name: True for name in _VARIANTS if getattr(self.access, name)}
        if wanted and create().meta.endpoint_url != create(ignore_configured_endpoint_urls=True).meta.endpoint_url:
            return dict.fromkeys(_VARIANTS, False)
        return wanted

    def _settings(self) -> Config:
        access, retry_policy = self.access, self.retry_policy
        return Config(
            retries={
                "mode": "adaptive" if access.retry_mode == "adaptive" else "standard",
                "total_max_attempts": retry_policy.attempts,
            },
            connect_timeout=retry_policy.connect_seconds,
            read_timeout=retry_policy.read_seconds,
            max_pool_connections=CALLS_AT_ONCE,
            user_agent_extra=" ".join(("pulumi-nodeclass", *(access.user_agents or ()))),
        )

    def _trust(self) -> str | bool | None:
        if self.access.insecure:
            return False
        if not self.access.custom_ca_bundle:
            return None
        if not (bundle := Path(self.access.custom_ca_bundle).expanduser()).is_file():
            message = f"the CA bundle {self.access.custom_ca_bundle!r} is not a file"
            raise NodeClassError.of("", message, "Correct its path.", code="aws-settings", facts={"path": str(bundle)})
        return str(bundle)

    def _pause_after_concurrent_write(self, response: Any, attempts: int, **_: object) -> float | None:
        """Return how long to wait before retrying a write that SSM has throttled, or None for any other reply.

        botocore does not know that SSM's error for concurrent writes to one parameter is throttling.
        """
        is_throttled = response and response[1].get("Error", {}).get("Code") == CONCURRENT_WRITES
        if is_throttled and attempts < self.retry_policy.attempts:
            return float(ExponentialBackoff().delay_amount(RetryContext(attempts)))
        return None


def first_session(access: Access, retry_policy: RetryPolicy, stated_region: str | None) -> RoutedSession:
    """Return a session with the credentials of the profile or the environment."""
    session = RoutedSession(access, retry_policy)
    if not (region := stated_region or session.get_config_variable("region")):
        raise NoRegionError
    session.set_config_variable("region", region)
    for name in ("ec2_metadata_service_endpoint", "ec2_metadata_service_endpoint_mode"):
        if value := getattr(access, name):
            session.set_config_variable(name, value)
    if access.skip_metadata_api_check:
        session.get_component("credential_provider").remove("iam-role")
    return session


def role_session(source: RoutedSession, role: AssumeRole) -> RoutedSession:
    """Return a session that assumes `role` with the credentials of `source`."""
    arguments: dict[str, Any] = {
        "RoleSessionName": role.session_name,
        "ExternalId": role.external_id,
        "SourceIdentity": role.source_identity,
        "Tags": [{"Key": key, "Value": value} for key, value in role.tags.items()],
        "TransitiveTagKeys": list(role.transitive_tag_keys),
        "DurationSeconds": role.duration and int(parse_duration(role.duration).total_seconds()),
        "Policy": role.policy,
        "PolicyArns": [{"arn": arn} for arn in role.policy_arns or ()],
    }
    fetcher = AssumeRoleCredentialFetcher(
        source.create_client,
        source.get_credentials(),
        role.role_arn,
        extra_args={key: value for key, value in arguments.items() if value},
        expiry_window_seconds=_RENEW_SECONDS,
    )

    class Assumed(CredentialProvider):
        def load(self) -> Credentials:
            # Renews itself, as an `up` that creates a cluster can outlast a role's hour.
            return DeferredRefreshableCredentials(fetcher.fetch_credentials, "assume-role")

    session = RoutedSession(source.access, source.retry_policy)
    session.set_config_variable("region", source.get_config_variable("region"))
    session.register_component("credential_provider", CredentialResolver([Assumed()]))
    return session


def fetch_credentials(session: Session) -> None:
    if (credentials := session.get_credentials()) is None:
        raise NoCredentialsError
    credentials.get_frozen_credentials()
