"""Reads the state of the stack that the program is running for."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Mapping
from typing import Any

from nodeclass_provider.adapters.pulumi.command import is_exported_state
from nodeclass_provider.adapters.pulumi.state import Resource, State


class OwnState(State):
    """A stack's state, with the list of its resources as they were exported."""

    def __init__(self, export: Mapping[str, Any]) -> None:
        super().__init__(export)
        listed = (export.get("deployment") or {}).get("resources") or ()
        self.resources: list[Resource] = [resource for resource in listed if not resource.get("delete")]


def export_state(stack: str) -> OwnState | str:
    """Return the stack's state, or the reason why it could not be read."""
    command = ["pulumi", "stack", "export", "--stack", stack, "--non-interactive"]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        return f"cannot run `pulumi`: {error.strerror}"
    if done.returncode:
        said = done.stderr.decode(errors="replace")
        return " ".join(said.rpartition("error:")[2].split()) or f"`pulumi` exited with {done.returncode}"
    text = done.stdout.decode(errors="replace")
    return OwnState(json.loads(text)) if is_exported_state(text) else "`pulumi` printed something else"
