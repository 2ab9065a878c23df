"""What a command tells docs/reference/commands.md, beyond its `--help`.

A command's docstring is its help. A paragraph that starts with `\\b` is an example. What follows `\\f` is Markdown, and
is shown in the reference only.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

Command = TypeVar("Command", bound=Callable[..., Any])


@dataclass(frozen=True)
class Documentation:
    """A decorator that gives a command's function its tables for the reference."""

    gates: Mapping[str, str] = field(default_factory=dict)
    """When each condition of `--fail-on` holds."""
    json_keys: Mapping[str, str] = field(default_factory=dict)
    """The meaning of each key of `--format json`, by a path such as `classes[].name`. Commas join related keys."""

    def __call__(self, command: Command) -> Command:
        command.__dict__["documentation"] = self
        return command
