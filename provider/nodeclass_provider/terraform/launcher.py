"""The script that Terraform takes for the provider's binary.

A dependency lock file holds this script's checksum. So it has the same bytes on every machine and in every release, and
what differs, the path of the interpreter, lies outside the folder that Terraform hashes.
"""

from __future__ import annotations

import os
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from nodeclass_provider.adapters.files.text import write_atomically
from nodeclass_provider.findings import NodeClassError

# RFC 6761 reserves .invalid, so nobody can ever serve another provider under this address.
SOURCE = "plugins.invalid/pulumi-nodeclass/nodeclass"
VERSION = "0.1.0"
"""The script's version, not the package's. Users' constraints and lock files name it, so upgrades keep it."""
_POINTER = f".terraform.d/nodeclass/{VERSION}/python-path"
# `providers lock` needs a folder for each platform that it is given, even one where the script cannot run.
_PROCESSORS = {
    "darwin": ("amd64", "arm64"),
    "freebsd": ("386", "amd64", "arm"),
    "linux": ("386", "amd64", "arm", "arm64"),
    "openbsd": ("386", "amd64"),
    "solaris": ("amd64",),
    "windows": ("386", "amd64", "arm64"),
}
PLATFORMS = tuple(f"{system}_{processor}" for system, processors in _PROCESSORS.items() for processor in processors)

# -P keeps the user's module folder, which is the working directory, off the import path.
_SCRIPT = f"""\
#!/bin/sh
python=$(cat "$HOME/{_POINTER}")
if [ ! -x "$python" ]; then
  echo "the Python of the nodeclass provider {VERSION} is gone. Run: terraform-provider-nodeclass install"
  exit 1
fi
export NODECLASS_LAUNCHER_VERSION={VERSION}
exec "$python" -P -m nodeclass_provider.terraform.main
"""


def write_launcher(home: Path) -> Path:
    """Write the script where both programs search before any registry, and return its folder."""
    if os.name != "posix":
        raise NodeClassError.of(
            "",
            "the provider needs a shell and Unix sockets",
            "On Windows, run it under WSL.",
            code="plugin-cannot-start",
        )
    folder = home / ".terraform.d" / "plugins" / SOURCE / VERSION
    _write(home / _POINTER, os.fsencode(sys.executable), 0o644)
    # Both, as a machine may run Terraform and Python for different processors.
    own = [f"{os.uname().sysname.lower()}_{processor}" for processor in ("amd64", "arm64")]
    for platform in dict.fromkeys([*own, *PLATFORMS]):
        _write(folder / platform / f"terraform-provider-nodeclass_v{VERSION}", _SCRIPT.encode(), 0o755)
    return folder


def require_extra() -> None:
    """Raise if the package was installed without its `terraform` extra."""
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
