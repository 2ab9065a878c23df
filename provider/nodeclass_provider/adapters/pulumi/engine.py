"""Pulumi itself, through its Automation API."""

from __future__ import annotations

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pulumi import automation

from nodeclass_provider.adapters.pulumi.project import Project
from nodeclass_provider.adapters.pulumi.state import Deployed, read_deployed
from nodeclass_provider.model.errands import FOLDER_VARIABLE, Errand, Report, collect, send
from nodeclass_provider.model.findings import NodeClassError, Problem

_LINES_QUOTED = 30


class _Workspace(automation.LocalWorkspace):
    def select_stack(self, stack_name: str) -> None:
        """Does nothing. Selecting would outlast us, and point the user's next bare `pulumi up` at that stack."""


@dataclass(frozen=True)
class ErrandResult:
    reports: dict[str, Report]
    failure: NodeClassError | None
    """Set if the preview failed, in which case classes may be missing from the reports."""


class Engine:
    def __init__(self, project: Project) -> None:
        if not shutil.which("pulumi"):
            raise NodeClassError.of(
                "", "the `pulumi` command is not on PATH", "Install it: https://www.pulumi.com/docs/install/"
            )
        self.project = project
        with _explained(None):
            self._command = automation.PulumiCommand()

    def stack_names(self) -> list[str]:
        with _explained(None):
            return sorted(stack.name for stack in self._workspace().list_stacks())

    def deployed(self, stack: str) -> dict[str, Deployed]:
        with _explained(stack):
            state = self._workspace().export_stack(stack).deployment or {}
        return read_deployed(state.get("resources") or ())

    def run(self, stack: str, errand: Errand) -> ErrandResult:
        """Runs a preview of the stack, during which its program carries the errand out."""
        with tempfile.TemporaryDirectory(prefix="nodeclass-") as folder:
            try:
                send(errand.model_copy(update={"secret_paths": self.project.secret_paths(stack)}), Path(folder))
                with _explained(stack):
                    workspace = self._workspace(**{FOLDER_VARIABLE: folder})
                    automation.Stack.select(stack, workspace).preview(color="never", suppress_outputs=True)
            except NodeClassError as error:
                return ErrandResult(collect(Path(folder)), error)
            return ErrandResult(collect(Path(folder)), None)

    def _workspace(self, **variables: str) -> _Workspace:
        variables["PULUMI_SKIP_UPDATE_CHECK"] = "true"
        return _Workspace(work_dir=str(self.project.root), env_vars=variables, pulumi_command=self._command)


@contextmanager
def _explained(stack: str | None) -> Iterator[None]:
    try:
        yield
    except automation.StackNotFoundError:
        hint = "See `pulumi stack ls`, or create it with `pulumi stack init`."
        raise NodeClassError.of("", f"there is no stack named {stack}", hint) from None
    except automation.CommandError as error:
        hint = f"`pulumi preview --stack {stack}` shows it in full." if stack else "Check `pulumi whoami`."
        subject = f"Pulumi failed on the stack {stack}" if stack else "Pulumi failed"
        raise NodeClassError(Problem("", f"{subject}:\n{_errors_in(str(error))}", hint)) from None
    except (automation.InvalidVersionError, subprocess.CalledProcessError, OSError) as error:
        raise NodeClassError.of("", f"cannot run `pulumi`: {error}", "Check `pulumi version`.") from None


def _errors_in(output: str) -> str:
    """From the first error of Pulumi's diagnostics on, without its progress lines."""
    diagnostics = output.rpartition("Diagnostics:")[2]
    text = diagnostics[max(diagnostics.find("error:"), 0) :]
    noise = re.compile(r"\s*(stderr:|code: \d+|stdout:|.*[Pp]rogram exited with non-zero exit code.*)?\s*")
    lines = [
        line.removeprefix("    ").removeprefix(" stderr: ") for line in text.splitlines() if not noise.fullmatch(line)
    ]
    return "\n".join(f"  {line}" for line in lines[:_LINES_QUOTED])
