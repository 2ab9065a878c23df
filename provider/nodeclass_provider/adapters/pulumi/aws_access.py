"""Decides which AWS account a class looks in, from the stack's `aws:` config and the class's own arguments."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from nodeclass_provider.adapters.aws.catalogue import AwsCatalogue
from nodeclass_provider.adapters.aws.connection import Connection, Keys
from nodeclass_provider.adapters.pulumi.config import decoded
from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any
from nodeclass_provider.settings.access import Access
from nodeclass_provider.settings.validation import keys_of, validate

# Each would lead pulumi-aws to an account that we would not find.
NOT_FOLLOWED = {
    "aws:assumeRoleWithWebIdentity": "AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE",
    "aws:sharedConfigFiles": "AWS_CONFIG_FILE",
    "aws:sharedCredentialsFiles": "AWS_SHARED_CREDENTIALS_FILE",
}
STATIC_KEYS = ("aws:accessKey", "aws:secretKey", "aws:token")
ACCESS_KEYS = ("aws:assumeRoles", *(f"aws:{key}" for key in keys_of(Access) if key != "region"))
"""If one of these is a secret, so is the `Access` that is made from them."""

_STRUCTURED = ("allowedAccountIds", "forbiddenAccountIds", "endpoints", "userAgents")
_MEANINGFUL_WHEN_EMPTY = ("httpProxy", "httpsProxy")


class StackAccounts:
    """Keeps one catalogue for each way of signing in, so that classes share their look-ups."""

    def __init__(self, config: Mapping[str, str], shared: dict[Hashable, AwsCatalogue] | None = None) -> None:
        """Stacks that are given one `shared` dict, on one event loop, share their sign-ins and look-ups too."""
        self._config = config
        self._catalogues = {} if shared is None else shared

    @property
    def catalogues(self) -> Iterable[AwsCatalogue]:
        return self._catalogues.values()

    def connect(self, explicit: Mapping[str, Any], *, has_aws_provider: bool) -> tuple[Access, AwsCatalogue]:
        """Return a class's access and its catalogue.

        `explicit` has the `region`, `profile` and `assumeRole` that the class was given in code.
        """
        if has_aws_provider and not ("region" in explicit and len(explicit) > 1):
            raise NodeClassError.of(
                "opts",
                "has an explicit aws.Provider, whose credentials cannot be read for image look-ups",
                "Repeat its settings here: region=, and profile= or assume_role=. "
                "If it uses the ambient credentials, pass assume_role=[].",
                code="explicit-aws-provider",
            )
        # An explicit provider takes nothing from the stack's config, and a profile brings its own credentials.
        access = _validated({} if has_aws_provider else read_stack_access(self._config), explicit)
        keys = None if has_aws_provider or "profile" in explicit else self._static_keys()
        identity = (access.model_dump_json(), *access.proxy_logins.values(), keys)
        if identity not in self._catalogues:
            self._catalogues[identity] = AwsCatalogue(Connection(access, keys))
        return access, self._catalogues[identity]

    def _static_keys(self) -> Keys | None:
        access_key, secret_key, token = map(self._config.get, STATIC_KEYS)
        if access_key and secret_key:
            return Keys(access_key, secret_key, token)
        if access_key or secret_key or token:
            # Going on would sign in as whoever the environment names.
            raise NodeClassError.of(
                "aws:secretKey" if access_key else "aws:accessKey",
                "is missing, although the stack's config has other parts of a key",
                "Set it with `pulumi config set --secret`, or remove the other parts.",
                code="no-credentials",
            )
        return None


def read_stack_access(config: Mapping[str, str]) -> dict[str, Any]:
    """Return the stack's `aws:` settings in the shape of `Access`."""
    raise_if_any(
        Finding(
            key,
            "is set, and image look-ups cannot follow it",
            f"Set {variables} in the environment instead.",
            code="aws-setting-not-followed",
        )
        for key, variables in NOT_FOLLOWED.items()
        if config.get(key)
    )
    texts = {key: config[f"aws:{key}"] for key in keys_of(Access) if f"aws:{key}" in config}
    access = {key: decoded(text) if key in _STRUCTURED else text for key, text in texts.items()}
    access["assumeRole"] = decoded(config.get("aws:assumeRoles") or config.get("aws:assumeRole") or "null")
    return {key: value for key, value in access.items() if value or key in _MEANINGFUL_WHEN_EMPTY}


def _validated(of_stack: Mapping[str, Any], explicit: Mapping[str, Any]) -> Access:
    try:
        return validate(Access, {**of_stack, **explicit})
    except NodeClassError as error:
        problems = (
            p if p.field.startswith(tuple(explicit)) else replace(p, field=f"aws:{p.field}") for p in error.problems
        )
        raise NodeClassError(*problems) from None
