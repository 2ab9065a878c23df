"""Runs `tofu` or `terraform` for one workspace."""

from __future__ import annotations

import asyncio
import json
import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any
from weakref import WeakKeyDictionary

from nodeclass_provider.adapters.processes import run_process
from nodeclass_provider.findings import Finding, NodeClassError, suggest

_PROGRAMS = ("tofu", "terraform")
_CALLS_AT_ONCE = 4
_LINES_QUOTED = 20
_LOCKED = "Error acquiring the state lock"
_NO_WORKSPACES = "workspaces not supported"
_NEEDS_INIT = re.compile(
    r"Inconsistent dependency lock file|Required plugins are not installed|Module not installed"
    r"|Module source has changed|[Ii]nitialization required|Backend configuration (block has )?changed"
)
_LIMITS: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()


@dataclass(frozen=True)
class Terraform:
    """The program for one workspace. TF_WORKSPACE names that, so the one that the user selected stays selected."""

    folder: Path
    workspace: str
    command: str | None = None

    @property
    def program(self) -> str:
        return self.command or next(filter(shutil.which, _PROGRAMS), _PROGRAMS[0])

    def shown(self, *arguments: str) -> str:
        """Return a command line as the user would type it in their working directory."""
        folder = os.path.relpath(self.folder)
        words = [self.program, *([f"-chdir={folder}"] if folder != os.curdir else ()), *arguments]
        if arguments[0] == "init":
            return shlex.join(words)
        return f"TF_WORKSPACE={shlex.join([self._selected, *words])}"

    @cached_property
    def _selected(self) -> str:
        """The value of TF_WORKSPACE. A `cloud` block that names its one workspace refuses any other, even `default`."""
        if self.workspace != "default":
            return self.workspace
        # `init` records the backend here.
        path = self.folder / (os.environ.get("TF_DATA_DIR") or ".terraform") / "terraform.tfstate"
        with suppress(OSError, ValueError, LookupError, TypeError):
            backend = json.loads(path.read_bytes())["backend"]
            if backend["type"] == "cloud" and (name := backend["config"]["workspaces"]["name"]):
                return str(name)
        return self.workspace

    async def workspaces(self) -> list[str]:
        """Return the names of the backend's workspaces. A backend without any, such as `http`, has only `default`."""
        if self._selected != self.workspace:
            return ["default"]
        done = await self._run(("workspace", "list"), {})
        if not done.returncode:
            return re.findall(r"(?m)^[* ] (\S+)$", done.stdout)
        if _NO_WORKSPACES in done.stderr:
            return ["default"]
        raise NodeClassError(self.problem(done.stderr, "workspace", "list"))

    def check_workspace(self, known: Sequence[str]) -> None:
        """Raise if the workspace is not among these. Any other command would create it."""
        if self.workspace not in known:
            message = f"{self.folder} has no workspace {self.workspace!r}"
            hint = f"{suggest(self.workspace, known)} Or create it, with `{self.program} workspace new`.".strip()
            raise NodeClassError.of("", message, hint, code="no-such-workspace", facts={"workspace": self.workspace})

    async def state(self) -> Mapping[str, Any]:
        """Return the workspace's state. This takes no lock, and evaluates only the configuration's backend."""
        text = await self._output("state", "pull")
        with suppress(ValueError):
            if isinstance(state := json.loads(text.strip() or "{}"), dict):
                return state
        message = f"`{self.program} state pull` printed no state"
        hint = "If a wrapper adds to its output, name another."
        raise NodeClassError.of("command", message, hint, code="terraform-failed")

    async def plan(self, arguments: Sequence[str], variables: Mapping[str, str]) -> tuple[list[Any], bool]:
        """Run a plan without saving it or refreshing resources. Return its events, and whether it succeeded.

        It takes no lock: it writes nothing, a read-only role may not take one, and a real apply would fail on it.
        """
        options = ("-json", "-input=false", "-refresh=false", "-lock=false")
        done = await self._run(("plan", *options, *arguments), variables)
        events = []
        for line in done.stdout.splitlines():
            with suppress(ValueError):
                event = json.loads(line)
                if isinstance(event, dict) and "type" in event:
                    events.append(event)
        if not events:
            raise NodeClassError(self.problem(done.stderr or "it printed no plan", "plan", *arguments))
        return events, not done.returncode

    def problem(self, output: str, *arguments: str) -> Finding:
        """Return the finding for an error that the program printed when it was given these arguments."""
        lines = [line for line in output.splitlines() if line.strip()]
        quoted = "\n".join(f"  {line}" for line in lines[:_LINES_QUOTED])
        if _LOCKED in output:
            holder = dict(re.findall(r"(?m)^ +(ID|Operation|Who|Created): +(\S.*)$", output))
            message = f"the state of workspace {self.workspace} is locked"
            if "Who" in holder:
                message += f" by {holder['Who']}"
            if "Created" in holder:
                message += f" since {holder['Created']}"
            hint = f"Wait for that run to end. If it has died, use `{self.program} force-unlock`."
            return Finding("", message, hint, code="state-locked", facts={k.lower(): v for k, v in holder.items()})
        if found := _NEEDS_INIT.search(output):
            message = f"{self.folder} is not initialized, or has changed since: {found[0].lower()}"
            return Finding("", message, f"Run `{self.shown('init')}`.", code="init-needed")
        hint = f"`{self.shown(*arguments)}` shows it in full."
        return Finding("", f"{self.program} failed:\n{quoted}", hint, code="terraform-failed")

    async def _output(self, *arguments: str) -> str:
        done = await self._run(arguments, {})
        if done.returncode:
            # What it has printed of the state so far may be secret.
            raise NodeClassError(self.problem(done.stderr, *arguments))
        return done.stdout

    async def _run(self, arguments: Sequence[str], variables: Mapping[str, str]) -> CompletedProcess[str]:
        # A log would take the place of the errors, and hold what the provider tells us.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("TF_LOG")}
        ours = {"TF_WORKSPACE": self._selected, "TF_IN_AUTOMATION": "1", "TF_INPUT": "0", "CHECKPOINT_DISABLE": "1"}
        try:
            async with _LIMITS.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(_CALLS_AT_ONCE)):
                command = [self.program, *arguments, "-no-color"]
                return await run_process(command, self.folder, {**inherited, **ours, **variables})
        except OSError as error:
            message = (
                f"cannot run `{self.command}`: {error.strerror}"
                if self.command
                else "neither `tofu` nor `terraform` is on PATH"
            )
            hint = "Install one of tofu and terraform, or name the program under `command` in the fleet file."
            raise NodeClassError.of("", message, hint, code="tool-missing") from None
