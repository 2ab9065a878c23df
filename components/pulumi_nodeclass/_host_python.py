"""Checks that Pulumi's host of dynamic providers will start with a Python that has this package.

Pulumi finds Python in two ways. For the program, the language host takes `virtualenv` from the project's folder,
follows uv to a workspace's root, and from 3.227 goes by a `uv.lock` or `poetry.lock` alone. For the providers, a shell
script takes `virtualenv` from the program's folder, knows `toolchain` only from 3.145, and otherwise runs `python3`.
Where the two differ, all that Pulumi says is "could not read plugin … EOF".
"""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

import psutil

from nodeclass_provider.adapters.pulumi.project import Project
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.settings.validation import dig

_SCRIPT = "pulumi-resource-pulumi-python"
_PRINT_VERSION = "from importlib.metadata import version; print(version('pulumi-nodeclass'), end='')"


def check() -> None:
    """Raise if the providers would run without this release of the package."""
    if "VIRTUAL_ENV" not in os.environ:
        return  # The language host has chosen no environment, so it took the Python that the script takes.
    try:
        # Its variables are those that the script gets. Ours have been changed to activate our environment.
        parent = psutil.Process(os.getppid())
        language_host, variables, project = Path(parent.exe()), parent.environ(), Project.find(Path.cwd())
    except (psutil.Error, NodeClassError):
        return
    script = shutil.which(_SCRIPT, path=os.pathsep.join([*os.get_exec_path(variables), str(language_host.parent)]))
    # An inline program has another parent, and so has any on Windows. Then there is nothing to go by.
    if script and language_host.name == "pulumi-language-python":
        check_layout(project, variables, knows_toolchains=b"PULUMI_RUNTIME_TOOLCHAIN" in Path(script).read_bytes())


def check_layout(project: Project, variables: Mapping[str, str], *, knows_toolchains: bool) -> None:
    """Work out the Python that the script would run, and raise with the cure if it lacks this release."""
    options = dig(project.settings, "runtime", "options")
    toolchain = dig(options, "toolchain") if knows_toolchains else None
    virtualenv = dig(options, "virtualenv") or variables.get("PULUMI_RUNTIME_VIRTUALENV")
    if not virtualenv and toolchain == "poetry":
        return  # Both ask Poetry.
    folder = project.program_dir / str(virtualenv or ".venv") if virtualenv or toolchain == "uv" else None
    python = str(folder / "bin" / "python") if folder else variables.get("PULUMI_PYTHON_CMD") or "python3"
    found = shutil.which(python, path=variables.get("PATH"))
    if found and _has_this_release(found, variables, project.program_dir):
        return

    ours = os.path.relpath(sys.prefix, project.root)
    if not folder:
        hint = (
            "Run `pulumi` and `nodeclass` with the environment activated, as `uv run` and `poetry run` do, "
            f"or run `export PULUMI_PYTHON_CMD={shlex.quote(sys.executable)}` first."
        )
    elif project.program_dir == project.root:
        hint = f"In {project.file.name}, set runtime.options.virtualenv to {ours}."
    else:
        link = shlex.join(["ln", "-s", os.path.relpath(sys.prefix, folder.parent), os.path.normpath(folder)])
        hint = f"{'Remove that environment, run' if folder.exists() else 'Run'} `{link}`, and commit the link."
    trouble = f"lacks pulumi-nodeclass {version('pulumi-nodeclass')}" if found else "does not exist"
    message = f"Pulumi runs the program in {sys.prefix}, but its providers with {found or python}, which {trouble}"
    raise NodeClassError.of("", message, hint, code="provider-python")


def _has_this_release(python: str, variables: Mapping[str, str], folder: Path) -> bool:
    if Path(python).parent.resolve() == Path(sys.executable).parent.resolve():
        return True
    asked = subprocess.run([python, "-c", _PRINT_VERSION], env=variables, cwd=folder, capture_output=True, text=True)
    return asked.stdout == version("pulumi-nodeclass")
