"""What the resources of one run share: the stack's settings, AWS clients, and who has claimed which name."""

from __future__ import annotations

import asyncio
import shlex
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any
from weakref import WeakKeyDictionary

import pulumi
from pulumi.runtime import config as pulumi_config
from pulumi.runtime.settings import get_monitor

from nodeclass_provider.adapters.aws.catalogue import AwsCatalogue
from nodeclass_provider.adapters.aws.connection import Connection, Keys
from nodeclass_provider.adapters.pulumi.config import (
    ACCESS_KEYS,
    NAMESPACE,
    read_stack_access,
    read_stack_settings,
    values_at,
)
from nodeclass_provider.model.access import Access
from nodeclass_provider.model.errands import Courier
from nodeclass_provider.model.findings import NodeClassError, Notice, guess
from nodeclass_provider.model.owners import owner_name
from nodeclass_provider.model.validation import validate
from pulumi_nodeclass._collector import MANY_CLASSES, collect_rarely
from pulumi_nodeclass._reporter import Reporter

ACCESS_ARGUMENTS = ("region", "profile", "assumeRole")

# By engine connection, as the Automation API and unit tests run many programs in one process.
_RUNS: WeakKeyDictionary[Any, Run] = WeakKeyDictionary()


def current_run() -> Run:
    if (monitor := get_monitor()) is None:
        raise pulumi.RunError("pulumi_nodeclass works only in a Pulumi program. Run it with `pulumi preview`.")
    if monitor not in _RUNS:
        try:
            _RUNS[monitor] = Run({**pulumi_config.get_config_env(), **pulumi_config.CONFIG.get()})
        except NodeClassError as error:
            raise pulumi.RunError(str(error)) from None
    return _RUNS[monitor]


class Run:
    def __init__(self, config: Mapping[str, str]) -> None:
        self.settings = read_stack_settings(config)
        self.now = datetime.now(UTC)
        self.reporter = Reporter(self._unused_pins)
        self.courier = Courier.from_environment() if pulumi.runtime.is_dry_run() else None
        # The command prints what a program reports, and the engine cannot hide secrets there.
        self.config_secrets = set(values_at(config, self.courier.errand.secret_paths)) if self.courier else set()
        self._declared: set[str] = set()
        self._config = config
        self._catalogues: dict[tuple[str, bool], AwsCatalogue] = {}
        self._claims: dict[tuple[str, str], object] = {}
        self._pins_reported: set[str] = set()

    def declare(self, name: str) -> None:
        self._declared.add(name)
        if len(self._declared) == MANY_CLASSES:
            collect_rarely(while_alive=self)

    def is_secret(self, key: str) -> bool:
        return pulumi_config.is_config_secret(NAMESPACE + key)

    @property
    def access_is_secret(self) -> bool:
        return any(map(pulumi_config.is_config_secret, ACCESS_KEYS))

    @property
    def stack_region(self) -> str | None:
        return self._config.get("aws:region")

    def connect(self, arguments: Mapping[str, Any], *, has_aws_provider: bool) -> tuple[Access, AwsCatalogue]:
        explicit = {key: arguments[key] for key in ACCESS_ARGUMENTS if arguments.get(key) is not None}
        if has_aws_provider and not ("region" in explicit and len(explicit) > 1):
            raise NodeClassError.of(
                "opts",
                "has an explicit aws.Provider, whose credentials cannot be read for image look-ups",
                "Repeat its settings here: region=, and profile= or assume_role=. "
                "If it uses the ambient credentials, pass assume_role=[].",
            )
        # An explicit provider takes nothing from the stack's config, and a profile brings its own credentials.
        access = validate(Access, explicit if has_aws_provider else read_stack_access(self._config) | explicit)
        keys = None if has_aws_provider or "profile" in explicit else self._static_keys()
        identity = (access.model_dump_json(), keys is None)
        if identity not in self._catalogues:
            self._catalogues[identity] = AwsCatalogue(Connection(access, keys))
        return access, self._catalogues[identity]

    def published(self, path: str) -> None:
        for catalogue in self._catalogues.values():
            catalogue.forget_parameter(path)

    def claim(self, kind: str, name: str, claimant: object, hint: str) -> None:
        if self._claims.setdefault((kind, name), claimant) is not claimant:
            raise NodeClassError.of("", f"the {kind} {name} is used twice in this program", hint)

    def repair(self, name: str) -> str:
        return f"run `nodeclass pin --stack {shlex.quote(pulumi.get_stack())} {shlex.quote(name)}`"

    def _static_keys(self) -> Keys | None:
        access_key, secret_key = self._config.get("aws:accessKey"), self._config.get("aws:secretKey")
        return Keys(access_key, secret_key, self._config.get("aws:token")) if access_key and secret_key else None

    def _unused_pins(self) -> Iterator[Notice]:
        for name in sorted(self.settings.pins.keys() - self._declared - self._pins_reported):
            self._pins_reported.add(name)
            unpin = f"nodeclass unpin --stack {pulumi.get_stack()} {name}"
            hint = f"Rename it, or run `{unpin}`. {guess(name, self._declared)}"
            yield Notice(f"{NAMESPACE}pins.{name}", f"no class has this name, so the pin holds nothing. {hint}".strip())


def has_aws_provider(opts: pulumi.ResourceOptions | None) -> bool:
    if opts is None:
        return False
    listed = opts.providers.values() if isinstance(opts.providers, Mapping) else opts.providers or ()
    inherited = opts.parent.get_provider("aws:ec2:Image") if opts.parent else None
    return any(provider and provider.package == "aws" for provider in (opts.provider, *listed, inherited))


def owner_of(name: str, opts: pulumi.ResourceOptions | None) -> asyncio.Future[str]:
    """Names a resource that is about to be registered, for marking what it writes."""

    async def find() -> str:
        # Not an Output: one made from the parent's URN would have the child depend on itself.
        parent = await opts.parent.urn.future() if opts and opts.parent else ""
        return owner_name(pulumi.get_project(), pulumi.get_stack(), f"{parent}::{name}")

    return asyncio.ensure_future(find())


def delivery_options(parent: pulumi.Resource, opts: pulumi.ResourceOptions | None) -> pulumi.ResourceOptions:
    """Pulumi hands providers, aliases, transformations and `protect` down to children itself, but not these."""
    opts = opts or pulumi.ResourceOptions()
    return pulumi.ResourceOptions(
        parent=parent,
        depends_on=opts.depends_on,
        retain_on_delete=opts.retain_on_delete,
        deleted_with=opts.deleted_with,
        custom_timeouts=opts.custom_timeouts,
        ignore_changes=opts.ignore_changes,
    )


def without_import(opts: pulumi.ResourceOptions | None) -> pulumi.ResourceOptions:
    """A component has nothing to import. The option is meant for the object that it creates."""
    own = pulumi.ResourceOptions.merge(opts, None)
    own.import_ = None
    return own
