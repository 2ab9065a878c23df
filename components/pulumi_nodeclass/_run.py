"""What the resources of one run share: the stack's settings, AWS clients, and who has claimed which name."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any
from weakref import WeakKeyDictionary

import pulumi
from pulumi.runtime import config as pulumi_config
from pulumi.runtime.settings import get_monitor

from nodeclass_provider.adapters.aws.catalogue import AwsCatalogue
from nodeclass_provider.adapters.pulumi.aws_access import ACCESS_KEYS, StackAccounts
from nodeclass_provider.adapters.pulumi.config import (
    NAMESPACE,
    read_stack_settings,
    values_at,
)
from nodeclass_provider.model.access import Access
from nodeclass_provider.model.errands import Courier
from nodeclass_provider.model.findings import NodeClassError, Notice, guess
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
        self._accounts = StackAccounts(config)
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
        return self._accounts.connect(explicit, has_aws_provider=has_aws_provider)

    def published(self, path: str) -> None:
        for catalogue in self._accounts.catalogues:
            catalogue.forget_parameter(path)

    def claim(self, kind: str, name: str, claimant: object, hint: str) -> None:
        if self._claims.setdefault((kind, name), claimant) is not claimant:
            raise NodeClassError.of("", f"the {kind} {name} is used twice in this program", hint)

    def repair(self, name: str) -> str:
        return f"run `nodeclass pin --stack {shlex.quote(pulumi.get_stack())} {shlex.quote(name)}`"

    def _unused_pins(self) -> Iterator[Notice]:
        for name in sorted(self.settings.pins.keys() - self._declared - self._pins_reported):
            self._pins_reported.add(name)
            unpin = f"nodeclass unpin --stack {pulumi.get_stack()} {name}"
            hint = f"Rename it, or run `{unpin}`. {guess(name, self._declared)}"
            yield Notice(f"{NAMESPACE}pins.{name}", f"no class has this name, so the pin holds nothing. {hint}".strip())
