"""Tells the `nodeclass` command that started this preview what the program declares."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import pulumi

from nodeclass_provider.adapters.pulumi.catalogue_proxy import ProgramEnvironment
from nodeclass_provider.adapters.pulumi.channel import PROTOCOL, Address, packed
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.lifecycle.environment import DeclaredFile
from nodeclass_provider.manifest.evaluate import ClassDefinition
from nodeclass_provider.settings.classes import ClassSettings
from nodeclass_provider.stored.class_record import plain_settings

_LIBRARIES = ("pulumi", "pulumi_aws", "pulumi_kubernetes", "pulumi_nodeclass", "nodeclass_provider", "builtins")


class Describer:
    def __init__(self, address: Address, config: Mapping[str, str], require_pins: bool) -> None:
        if address.protocol != PROTOCOL:
            message = "the nodeclass command and this program have different releases of pulumi-nodeclass"
            raise NodeClassError.of(
                "", message, "Run the command from the program's environment.", code="format-too-new"
            )
        self._config = config
        self._has_sent_environment = False
        self._connection = address.connect()
        self._connection.sendall(packed(("stack", require_pins)))

    @classmethod
    def if_asked(cls, config: Mapping[str, str], require_pins: bool) -> Describer | None:
        address = Address.from_environment() if pulumi.runtime.is_dry_run() else None
        return cls(address, config, require_pins) if address else None

    def describe(self, found: ClassDefinition) -> None:
        """Send a class to the command. A later description takes the place of an earlier one."""
        if not self._has_sent_environment:
            # No sooner, as the program may set its credentials after it has declared its first class.
            self._connection.sendall(packed(("environment", ProgramEnvironment.of_this_program(self._config))))
            self._has_sent_environment = True
        plain = plain_settings(found.settings) if found.settings else None
        is_class = isinstance(found.settings, ClassSettings)
        self._connection.sendall(packed(("class", replace(found, settings=None), plain, is_class)))

    def describe_file(self, path: str, file: DeclaredFile) -> None:
        self._connection.sendall(packed(("file", path, file)))


def report_skipped_callbacks() -> None:
    """Tell the command how many of the program's `apply` callbacks have not run.

    A preview skips a callback whose input is unknown, and with it any class that the callback declares. Nothing else
    tells such a class from one that has left the program. Only a preview that a command has started is touched.
    """
    address = Address.from_environment() if pulumi.runtime.is_dry_run() else None
    if not address or address.protocol != PROTOCOL:
        return
    connection, apply = address.connect(), pulumi.Output.apply
    connection.sendall(packed(("callbacks", 0)))

    def counted_apply(output: pulumi.Output[Any], func: Callable[[Any], Any], *more: Any, **named: Any) -> Any:
        # The callbacks of Pulumi's own packages, and ours, declare no class.
        package = (getattr(func, "__module__", None) or "").partition(".")[0]
        if package in _LIBRARIES:
            return apply(output, func, *more, **named)

        def counted(value: Any) -> Any:
            connection.sendall(packed(("callbacks", -1)))
            return func(value)

        connection.sendall(packed(("callbacks", 1)))
        return apply(output, counted, *more, **named)

    pulumi.Output.apply = counted_apply  # type: ignore[assignment,method-assign]
