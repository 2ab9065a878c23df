"""Holds what the resources of one run share: the stack's settings, AWS clients, and who has claimed which name."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import pulumi

from nodeclass_provider.adapters.aws.catalogue import AwsCatalogue
from nodeclass_provider.adapters.files.fleet_file import blocks_for
from nodeclass_provider.adapters.files.manifests import file_key, left_behind
from nodeclass_provider.adapters.files.text import locate
from nodeclass_provider.adapters.pulumi.aws_access import ACCESS_KEYS, StackAccounts
from nodeclass_provider.adapters.pulumi.config import NAMESPACE, read_stack_settings
from nodeclass_provider.adapters.pulumi.config_secrets import ConfigSecrets, find_stack_file
from nodeclass_provider.adapters.pulumi.program_rules import (
    ClassFiles,
    evaluation_context,
    not_config_only,
    source_is_output,
    stack_argument,
    used_twice,
)
from nodeclass_provider.adapters.pulumi.respelt_keys import respelt_keys
from nodeclass_provider.findings import Finding, NodeClassError, guess, raise_if_any
from nodeclass_provider.manifest.evaluate import EvaluationContext
from nodeclass_provider.settings.access import Access
from nodeclass_provider.settings.validation import dig
from nodeclass_provider.stored.class_record import ACCESS_ARGUMENTS
from pulumi_nodeclass import _sdk
from pulumi_nodeclass._describing import Describer
from pulumi_nodeclass._owners import this_stack
from pulumi_nodeclass._reporter import Reporter

if TYPE_CHECKING:
    from pulumi_nodeclass._own_state import OwnState

__all__ = ["ACCESS_ARGUMENTS", "PLUGIN", "Plugin", "Run", "current_run"]

# By engine connection, as the Automation API and unit tests run many programs in one process.
_RUNS: WeakKeyDictionary[Any, Run] = WeakKeyDictionary()


@dataclass(frozen=True)
class Plugin:
    version: str | None
    """The version that the program asked for. Any other would start a second process."""


PLUGIN: ContextVar[Plugin | None] = ContextVar("nodeclass_plugin", default=None)
"""Set where the plugin builds resources for a program."""


def current_run() -> Run:
    if (monitor := _sdk.engine_connection()) is None:
        raise pulumi.RunError("pulumi_nodeclass works only in a Pulumi program. Run it with `pulumi preview`.")
    if monitor not in _RUNS:
        try:
            _RUNS[monitor] = Run(_sdk.all_config())
        except NodeClassError as error:
            raise pulumi.RunError(str(error)) from None
    return _RUNS[monitor]


class Run:
    def __init__(self, config: Mapping[str, str]) -> None:
        self.config = config
        self.stack_file = find_stack_file(Path.cwd(), pulumi.get_stack())
        self.secrets = ConfigSecrets(config, list(filter(_sdk.is_config_secret, config)), self.stack_file)
        try:
            raise_if_any(respelt_keys(self.stack_file) if self.stack_file else ())
            self.settings = read_stack_settings(config, pulumi.get_project())
        except NodeClassError as error:
            raise self.secrets.of_stack.conceal_all(error) from None
        self.blocks = blocks_for(Path.cwd())
        self.now = datetime.now(UTC)
        self.reporter = Reporter(self._unused_pins_and_files)
        self.describer = Describer.if_asked(config, self.settings.require_pins)
        self.declared: set[str] = set()
        self.files = ClassFiles()
        self._accounts = StackAccounts(config)
        self._claims: dict[tuple[str, str], object] = {}
        self._has_reported_unused = False

    def is_secret(self, key: str) -> bool:
        return _sdk.is_config_secret(NAMESPACE + key)

    @property
    def access_is_secret(self) -> bool:
        return any(map(_sdk.is_config_secret, ACCESS_KEYS))

    @property
    def stack_region(self) -> str | None:
        return self.config.get("aws:region")

    @property
    def stack(self) -> str:
        """The stack's name as a command must give it."""
        return stack_argument(this_stack())

    @cached_property
    def _exported(self) -> OwnState | str:
        """The state, or why it could not be read. Reading it costs a process, so only rare questions ask."""
        from pulumi_nodeclass._own_state import OwnState, export_state

        return OwnState({}) if _sdk.is_mocked() else export_state(self.stack)

    @property
    def state(self) -> OwnState | None:
        """This stack's state, or None if it cannot be read. A check that must not pass then uses `state_for`."""
        return None if isinstance(self._exported, str) else self._exported

    def state_for(self, question: str, other_way: str = "") -> OwnState:
        """Return this stack's state, or raise an error that names the question which stays open without it."""
        if not isinstance(self._exported, str):
            return self._exported
        raise NodeClassError.of(
            "",
            f"cannot tell {question}, as the stack's state could not be read: {self._exported}",
            f"Make `pulumi stack export --stack {self.stack}` work in the program's environment. {other_way}".strip(),
            code="pulumi-failed",
        )

    def connect(self, arguments: Mapping[str, Any], *, has_aws_provider: bool) -> tuple[Access, AwsCatalogue]:
        explicit = {key: arguments[key] for key in ACCESS_ARGUMENTS if arguments.get(key) is not None}
        return self._accounts.connect(explicit, has_aws_provider=has_aws_provider)

    def published(self, path: str) -> None:
        for catalogue in self._accounts.catalogues:
            catalogue.forget_parameter(path)

    def claim(self, kind: str, name: str, claimant: object, hint: str) -> None:
        """Reserve a name of some kind for one resource, and raise if another has it."""
        if self._claims.setdefault((kind, name), claimant) is not claimant:
            raise used_twice(kind, name, hint)

    def claim_file(self, path: object, claimant: object) -> None:
        """Reserve a path for one manifest, and raise if it names no file or may not be written."""
        if not isinstance(path, str) or not Path(path).name or locate(path).is_dir():
            hint = "Give one such as out/class.yaml."
            raise NodeClassError.of("path", f"{path!r} does not name a file", hint, code="manifest-invalid")
        self.claim("file", key := file_key(locate(path)), claimant, "Give each class its own.")
        if key in self.files.sources:
            raise source_is_output("path", key)
        if self.settings.config_only and key not in self.files.written:
            raise not_config_only("", "is a ManifestFile in code", "Write the file from another stack")

    @property
    def context(self) -> EvaluationContext:
        """What each class is evaluated with. Which pins are unused depends on the classes declared so far."""
        return evaluation_context(
            self.stack,
            self.settings,
            self.declared,
            now=self.now,
            blocks=self.blocks,
            read_deployed=lambda question, other_way: self.state_for(question, other_way).deployed,
        )

    def _unused_pins_and_files(self) -> Iterator[Finding]:
        """Yield, once, the warnings about pins and manifests that no class uses."""
        if self._has_reported_unused or not self.declared:
            return
        self._has_reported_unused = True
        if not PLUGIN.get():
            yield from self._unused(self.declared, ())
            return
        # A program hands its resources over one by one, and nothing says which is the last.
        expected, in_config = self.declared | self.settings.classes.keys(), self.settings.classes.items()
        if self.settings.pins.keys() - expected and self.state:
            expected |= self.state.deployed.keys()
        unused = self._unused(expected, [str(dig(raw, "metadata", "name") or name) for name, raw in in_config])
        doubt = "Ignore this for a new class that the program has yet to declare."
        yield from (replace(notice, message=f"{notice.message} {doubt}") for notice in unused)

    def _unused(self, classes: set[str], objects_to_come: Iterable[str]) -> Iterator[Finding]:
        for name in sorted(self.settings.pins.keys() - classes):
            hint = f"Rename it, or run `nodeclass unpin --stack {self.stack} {name}`. {guess(name, self.declared)}"
            message = f"no class has this name, so the pin holds nothing. {hint}".strip()
            yield Finding.warning(f"{NAMESPACE}pins.{name}", message, code="pin-unused")
        written = [*self.files.written, *(name for kind, name in self._claims if kind == "file")]
        if self.settings.manifest_dir and not self.describer:
            folder = locate(self.settings.manifest_dir)
            written += [str(folder / f"{name}.yaml") for name in objects_to_come]
            for notice in left_behind([folder], this_stack(), map(Path, written), self._files_in_state):
                yield notice if self.state else _perhaps_left_behind(notice)

    def _files_in_state(self) -> list[Path]:
        return list(map(locate, self.state.files)) if self.state else []


def _perhaps_left_behind(notice: Finding) -> Finding:
    message = (
        f"{notice.facts['path']} was written by this stack, and its program no longer has it. The stack's state could "
        "not be read, so it is unknown whether the update deletes it. If it stays, so does its class: delete it then."
    )
    return replace(notice, message=message)
