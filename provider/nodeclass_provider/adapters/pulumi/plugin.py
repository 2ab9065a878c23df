"""Puts the plugin into Pulumi's plugin folder, as a script that starts it with this Python."""

from __future__ import annotations

import os
import re
import shlex
import sys
from importlib.metadata import version
from pathlib import Path

from nodeclass_provider.adapters.pulumi.command import Pulumi
from nodeclass_provider.findings import NodeClassError

EXECUTABLE = "pulumi-resource-nodeclass"

# -P keeps the program's folder, which is the working directory, off the import path.
_SCRIPT = """\
#!/bin/sh
python={python}
if [ ! -x "$python" ]; then
  echo "the Python of the nodeclass plugin, $python, is gone. Run: nodeclass install-plugin" >&2
  exit 1
fi
exec "$python" -P -m pulumi_nodeclass._plugin.main "$@"
"""


def plugin_version() -> str:
    """Return the distribution's release number, without a suffix such as `.dev1`, which Pulumi cannot read."""
    return ".".join(re.findall(r"[0-9]+", version("pulumi-nodeclass"))[:3])


async def install(pulumi: Pulumi, release: str) -> None:
    if os.name != "posix":
        hint = f"Keep {EXECUTABLE} on PATH, where Pulumi finds it too."
        raise NodeClassError.of("", "the installed plugin needs a shell", hint, code="plugin-cannot-start")
    script = pulumi.scratch / EXECUTABLE
    script.write_bytes(os.fsencode(_SCRIPT.format(python=shlex.quote(sys.executable))))
    script.chmod(0o755)
    arguments = ("plugin", "install", "resource", "nodeclass", release, "--reinstall", f"--file={script}")
    await pulumi.run(Path(pulumi.scratch), None, *arguments)
