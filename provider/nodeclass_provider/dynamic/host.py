"""Adapts our providers to the process that hosts them: its unknown values, its log and its errors."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pulumi import log
from pulumi.dynamic import CheckFailure, CheckResult, ResourceProvider
from pulumi.output import Unknown
from pulumi.runtime.rpc import UNKNOWN
from pulumi.runtime.settings import get_engine

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.stored.state_format import STATE_FORMAT


class Provider(ResourceProvider):
    # The pickle is only an import path. As a secret, it would make every refresh need the stack's key.
    serialize_as_secret_always = False
    default_format = STATE_FORMAT
    """The format of inputs that name none. Each input that a program sends costs it an Output, for every class."""

    def check(self, _olds: dict[str, Any], _news: dict[str, Any]) -> CheckResult:
        """Report what `inspect` raises. This runs in previews too, and a failure here prints as one line."""
        _news = {"format": self.default_format, **_news}
        try:
            self.inspect(_olds, _news)
        except NodeClassError as error:
            return CheckResult(
                _news, [CheckFailure(p.field, f"{p.message} [{p.code}]. {p.hint}") for p in error.problems]
            )
        return CheckResult(_news, [])

    def inspect(self, olds: dict[str, Any], news: dict[str, Any]) -> None:
        """Raise `NodeClassError` for inputs that must not be applied. Both arguments are inputs."""


def is_known(value: object) -> bool:
    if isinstance(value, Mapping):
        return all(map(is_known, value.values()))
    if isinstance(value, list):
        return all(map(is_known, value))
    return not isinstance(value, Unknown) and value != UNKNOWN


def changed(olds: Mapping[str, Any], news: Mapping[str, Any], keys: tuple[str, ...]) -> list[str]:
    """Return those of `keys` that differ. Callers leave the pickled provider out, as an upgrade is no change."""
    return [key for key in keys if olds.get(key) != news.get(key)]


def left_the_plugin(olds: Mapping[str, Any], news: Mapping[str, Any]) -> bool:
    """Return whether the resource is moving from the plugin to a Python program, which needs an update.

    The dynamic host finds the provider for a refresh or a delete in the outputs, and only an update renews those.
    """
    return "__provider" in news and "__provider" not in olds


def tell(message: str) -> None:
    """Show one line to the user.

    The engine shows a dynamic provider's stderr. Newer engines hide a plugin's, but a plugin has the engine's log.
    """
    line = " ".join(message.split())
    if get_engine():
        log.info(line)
    else:
        os.write(2, f"{line}\n".encode())  # One write, as four calls run at a time.


@contextmanager
def plain_errors() -> Iterator[None]:
    """Make a `NodeClassError` print as its message alone. The host prints whatever is raised as a traceback."""
    try:
        yield
    except NodeClassError as error:
        sys.tracebacklimit = getattr(sys, "tracebacklimit", 0)  # The plugin has set its own.
        raise RuntimeError(str(error)) from None
