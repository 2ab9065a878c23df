"""Which AWS account a class looks in: by the stack's `aws:` config, and by the class's own arguments."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from nodeclass_provider.adapters.aws.catalogue import AwsCatalogue
from nodeclass_provider.adapters.aws.connection import Connection, Keys
from nodeclass_provider.adapters.pulumi.config import decoded
from nodeclass_provider.model.access import Access
from nodeclass_provider.model.findings import NodeClassError, Problem, raise_if_any
from nodeclass_provider.model.validation import validate

# Each would lead pulumi-aws to an account that we would not find.
_NOT_FOLLOWED = {
    "aws:assumeRoleWithWebIdentity": "AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE",
    "aws:sharedConfigFiles": "AWS_CONFIG_FILE",
    "aws:sharedCredentialsFiles": "AWS_SHARED_CREDENTIALS_FILE",
}
ACCESS_KEYS = ("aws:profile", "aws:assumeRole", "aws:assumeRoles")


class StackAccounts:
    """One catalogue for each way of signing in, so that classes share their look-ups."""

    def __init__(self, config: Mapping[str, str]) -> None:
        self._config = config
        self._catalogues: dict[tuple[str, bool], AwsCatalogue] = {}

    @property
    def catalogues(self) -> Iterable[AwsCatalogue]:
        return self._catalogues.values()

    def connect(self, explicit: Mapping[str, Any], *, has_aws_provider: bool) -> tuple[Access, AwsCatalogue]:
        """`explicit` has the `region`, `profile` and `assumeRole` that a class was given in code."""
        if has_aws_provider and not ("region" in explicit and len(explicit) > 1):
            raise NodeClassError.of(
                "opts",
                "has an explicit aws.Provider, whose credentials cannot be read for image look-ups",
                "Repeat its settings here: region=, and profile= or assume_role=. "
                "If it uses the ambient credentials, pass assume_role=[].",
            )
        # An explicit provider takes nothing from the stack's config, and a profile brings its own credentials.
        access = validate(Access, explicit if has_aws_provider else {**read_stack_access(self._config), **explicit})
        keys = None if has_aws_provider or "profile" in explicit else self._static_keys()
        identity = (access.model_dump_json(), keys is None)
        if identity not in self._catalogues:
            self._catalogues[identity] = AwsCatalogue(Connection(access, keys))
        return access, self._catalogues[identity]

    def _static_keys(self) -> Keys | None:
        access_key, secret_key = self._config.get("aws:accessKey"), self._config.get("aws:secretKey")
        return Keys(access_key, secret_key, self._config.get("aws:token")) if access_key and secret_key else None


def read_stack_access(config: Mapping[str, str]) -> dict[str, Any]:
    """The `aws:` settings, in the shape of `Access`."""
    raise_if_any(
        Problem(key, "is set, and image look-ups cannot follow it", f"Set {variables} in the environment instead.")
        for key, variables in _NOT_FOLLOWED.items()
        if config.get(key)
    )
    roles = decoded(config.get("aws:assumeRoles") or config.get("aws:assumeRole") or "null")
    access = {"region": config.get("aws:region"), "profile": config.get("aws:profile"), "assumeRole": roles}
    return {key: value for key, value in access.items() if value}
