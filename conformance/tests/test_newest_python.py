"""The main job on the newest Python of conda-forge, with the newest packages that pip installs for it, and no extra."""

import os
import subprocess

from tests.support.installed import build_wheel
from tests.support.layouts import configure, do_the_main_job


def test_a_stack_is_deployed_pinned_and_reviewed(project, sandbox, tool, tmp_path, judged):
    (python,) = tool("newest-python").glob("python3.[0-9][0-9]")
    scripts = tmp_path / "venv" / "bin"
    subprocess.run([python, "-m", "venv", scripts.parent], check=True)
    # pip keeps what it downloads in its own cache.
    subprocess.run([scripts / "pip", "install", "--quiet", "--no-compile", build_wheel(tmp_path)], check=True)
    assert not {"pulumi_aws", "pulumi_kubernetes"} & {
        each.name for each in scripts.parent.glob("lib/*/site-packages/*")
    }

    _, *others = project.env["PATH"].split(os.pathsep)
    project.env["PATH"] = os.pathsep.join([str(scripts), *others])
    configure(project)
    do_the_main_job(project, sandbox, scripts / "nodeclass")
    judged("Python: the main job", python.name.removeprefix("python"), 1)
