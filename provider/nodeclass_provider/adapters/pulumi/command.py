"""Runs the `pulumi` command. Each call names its stack, so the one that the user has selected stays selected."""

from __future__ import annotations

import asyncio
import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.processes import run_process
from nodeclass_provider.findings import NodeClassError, guess

_CALLS_AT_ONCE = 8
_LINES_QUOTED = 30
_NOISE = re.compile(r"\s*(.*[Pp]rogram exited with non-zero exit code.*|Traceback \(most recent.*)?\s*")


class Pulumi:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        """Removed when the command ends, with whatever Pulumi leaves in it."""
        self._turns = asyncio.Semaphore(_CALLS_AT_ONCE)

    @property
    def is_installed(self) -> bool:
        return bool(shutil.which("pulumi"))

    async def run(
        self,
        folder: Path,
        stack: str | None,
        *arguments: str,
        variables: Mapping[str, str] = {},
        seconds: float | None = None,
    ) -> str:
        """Run `pulumi` in a folder and return its output, or raise an error that quotes its diagnostics."""
        if not self.is_installed:
            hint = "Install it: https://www.pulumi.com/docs/install/"
            raise NodeClassError.of("", "the `pulumi` command is not on PATH", hint, code="tool-missing")
        command = ["pulumi", *arguments, *([f"--stack={stack}"] if stack else ()), "--non-interactive", "--color=never"]
        quiet = {"PULUMI_SKIP_UPDATE_CHECK": "true", "TMPDIR": str(self.scratch)}
        try:
            async with self._turns, asyncio.timeout(seconds):
                done = await run_process(command, folder, {**os.environ, **quiet, **variables})
        except TimeoutError:
            message = f"`pulumi {' '.join(arguments)}` gave no answer in {seconds} seconds"
            raise NodeClassError.of("", message, "Check the backend.", code="pulumi-failed") from None
        except OSError as error:
            hint = "Check `pulumi version`."
            raise NodeClassError.of("", f"cannot run `pulumi`: {error}", hint, code="tool-missing") from None
        if not done.returncode:
            if arguments[:2] == ("stack", "export") and not is_exported_state(done.stdout):
                raise _unexpected_output(arguments, "a stack's state")
            return done.stdout
        configured = [file.stem.removeprefix("Pulumi.") for file in folder.glob("Pulumi.*.y*ml")]
        name = (stack or "").rpartition("/")[2]
        meant = guess(name, configured) if name and name not in configured else ""
        if "no stack named" in done.stderr:
            hint = f"{meant} See `pulumi stack ls`, or create it with `pulumi stack init`.".strip()
            raise NodeClassError.of("", f"there is no stack named {stack}", hint, code="no-such-stack")
        again = " ".join(word for word in arguments if not word.startswith("-"))
        subject = f"Pulumi failed on the stack {stack}" if stack else "Pulumi failed"
        hint = f"`pulumi {again} --stack {stack}` shows it in full." if stack else "Check `pulumi whoami`."
        # With the backend down, Pulumi cannot tell a misspelt name from a right one.
        hint = f"{meant} {hint}".strip()
        # What a failing `config` or `export` has printed so far may be secret.
        said = done.stdout + done.stderr if arguments[0] == "preview" else done.stderr
        raise NodeClassError.of("", f"{subject}:\n{_errors_in(said)}", hint, code="pulumi-failed")

    async def read(self, folder: Path, stack: str | None, *arguments: str) -> Any:
        """Run `pulumi` and parse its output as JSON."""
        text = await self.run(folder, stack, *arguments)
        try:
            return json.loads(text)
        except ValueError:
            raise _unexpected_output(arguments, "JSON") from None


def is_exported_state(text: str) -> bool:
    """Return whether this is what `pulumi stack export` prints. Other JSON would read as a stack with nothing in it."""
    try:
        export = json.loads(text)
    except ValueError:
        return False
    return isinstance(export, dict) and "deployment" in export and isinstance(export["deployment"], dict | None)


def _unexpected_output(arguments: Sequence[str], expected: str) -> NodeClassError:
    # The output is not quoted, as it may hold secrets.
    message = f"`pulumi {' '.join(arguments)}` printed something other than {expected}"
    hint = "If the `pulumi` on PATH is a wrapper, have it print its own messages to stderr."
    return NodeClassError.of("", message, hint, code="pulumi-failed")


def _errors_in(output: str) -> str:
    """Return Pulumi's diagnostics from the first error on, without progress lines or a traceback's frames."""
    diagnostics = output.rpartition("Diagnostics:")[2]
    text = diagnostics[max(diagnostics.find("error:"), 0) :]
    text = re.sub(r'(?m)^( +)File ".*\n(\1 .*\n)*', "", text)
    lines = [line.removeprefix("    ") for line in text.splitlines() if not _NOISE.fullmatch(line)]
    return "\n".join(f"  {line}" for line in lines[:_LINES_QUOTED])
