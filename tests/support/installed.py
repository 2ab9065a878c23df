"""The distribution as a user gets it: installed into a virtualenv of its own, with no network."""

import os
import site
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).parents[2]
_PACKAGES = ("nodeclass_provider", "pulumi_nodeclass", "nodeclass_sandbox")
# The borrowed copy has the same version: pip would call the job done, or try to remove that copy.
_PIP_OPTIONS = ("--ignore-installed", "--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir")


def build_wheel(folder: Path) -> Path:
    """Builds the work tree's wheel into `folder`."""
    _run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder.absolute(), cwd=ROOT)
    (wheel,) = folder.absolute().glob("pulumi_nodeclass-*.whl")
    return wheel


def install(source: str | Path, folder: Path) -> Path:
    """Makes `folder` a virtualenv with `source`, which is anything that pip takes. Gives its bin folder."""
    folder = folder.resolve()
    venv.create(folder, symlinks=True, with_pip=find_spec("pip") is None)
    python = folder / "bin" / "python"
    own = Path(_run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))", cwd=folder).strip())
    # Python reads no .pth files in a folder that a path line adds, so the editable checkout does not come along.
    (own / "borrowed.pth").write_text("".join(f"{path}\n" for path in site.getsitepackages()))

    source = source.absolute() if isinstance(source, Path) else source
    _run(python, "-m", "pip", "--isolated", "--disable-pip-version-check", "install", *_PIP_OPTIONS, source, cwd=folder)

    locate = "import importlib.util, sys\nfor name in sys.argv[1:]: print(importlib.util.find_spec(name).origin)"
    origins = _run(python, "-c", locate, *_PACKAGES, cwd=folder).splitlines()
    assert origins == [str(own / name / "__init__.py") for name in _PACKAGES], origins
    return python.parent


def _run(*command: str | Path, cwd: Path) -> str:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout
