"""The script that Terraform takes for the provider's binary.

A dependency lock file holds this script's checksum. So one version has the same bytes on every machine, and what
differs, the path of the interpreter, lies outside the folder that Terraform hashes.
"""

from __future__ import annotations

import os
import re
import sys
from dataclasses import replace
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from nodeclass_provider.adapters.files.text import write_atomically
from nodeclass_provider.model.findings import NodeClassError

# RFC 6761 reserves .invalid, so nobody can ever serve another provider under this address.
SOURCE = "plugins.invalid/pulumi-nodeclass/nodeclass"
_VERSION_VARIABLE = "NODECLASS_LAUNCHER_VERSION"
# Both, as an Apple silicon machine may run Terraform and Python for different processors.
_PROCESSORS = ("amd64", "arm64")

# -P keeps the user's module folder, which is the working directory, off the import path.
_SCRIPT = """\
#!/bin/sh
python=$(cat "$HOME/{pointer}")
if [ ! -x "$python" ]; then
  echo "the Python of the nodeclass provider {version} is gone. Run: terraform-provider-nodeclass install"
  exit 1
fi
export {variable}={version}
exec "$python" -P -m nodeclass_provider.terraform.main
"""


def plugin_version() -> str:
    """The distribution's release number. Terraform cannot read suffixes such as `.dev1`."""
    return ".".join(re.findall(r"[0-9]+", version("pulumi-nodeclass"))[:3])


def write_launcher(home: Path) -> Path:
    """Into the folder that both programs search before any registry. Gives this version's folder."""
    if os.name != "posix":
        raise NodeClassError.of(
            "",
            "the provider needs a shell and Unix sockets",
            "On Windows, run it under WSL.",
            code="plugin-cannot-start",
        )
    release = plugin_version()
    pointer = f".terraform.d/nodeclass/{release}/python-path"
    script = _SCRIPT.format(pointer=pointer, version=release, variable=_VERSION_VARIABLE)
    folder = home / ".terraform.d" / "plugins" / SOURCE / release
    _write(home / pointer, os.fsencode(sys.executable), 0o644)
    for processor in _PROCESSORS:
        platform = f"{os.uname().sysname.lower()}_{processor}"
        _write(folder / platform / f"terraform-provider-nodeclass_v{release}", script.encode(), 0o755)
    return folder


def check_launcher() -> None:
    """pip can replace the package under a launcher, and the lock file would then name a version that did not run."""
    if (wanted := os.environ.get(_VERSION_VARIABLE)) and wanted != plugin_version():
        raise NodeClassError.of(
            "",
            f"init chose the nodeclass provider {wanted}, but {sys.executable} now has {plugin_version()}",
            f"Run `terraform-provider-nodeclass install` and init -upgrade, or go back to pulumi-nodeclass {wanted}.",
            code="plugin-version",
        )


def require_extra() -> None:
    if find_spec("tf") is None:
        raise NodeClassError.of(
            "",
            f"the Terraform provider needs the terraform extra, which {sys.executable} lacks",
            "Run: pip install 'pulumi-nodeclass[terraform]'",
            code="plugin-cannot-start",
        )


def _write(path: Path, content: bytes, mode: int) -> None:
    try:
        write_atomically(path, content, mode=mode)
    except NodeClassError as error:
        raise NodeClassError(
            *(replace(p, field="", hint="Set HOME to a writable folder.") for p in error.problems)
        ) from None
