"""Projects whose environment is not activated, made by the real uv and Poetry, with no package index."""

import os
import re
import shlex
import site
import sys
import venv
from pathlib import Path

import pytest
import yaml

from nodeclass_provider.adapters.pulumi.project import Project
from nodeclass_provider.findings import NodeClassError
from nodeclass_sandbox.environment import with_tools
from nodeclass_sandbox.toolchain import install
from pulumi_nodeclass._host_python import check_layout
from tests.support.layouts import configure, do_the_main_job
from tests.support.project import FROM_CONFIG

NODECLASS = Path(sys.executable).with_name("nodeclass")
PYPROJECT = '[project]\nname = "nodes"\nversion = "0"\nrequires-python = ">=3.11"\n'


def bare_environment(folder):
    venv.create(folder, symlinks=True)
    return folder


def lend_packages(environment):
    """Stands for installing them."""
    (packages,) = environment.glob("lib/python*/site-packages")
    lines = (f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages())
    (packages / "borrowed.pth").write_text("".join(lines))


def project_file(main=None, **options):
    runtime = {"name": "python", "options": options}
    return yaml.safe_dump({"name": "nodes", "runtime": runtime, **({"main": main} if main else {})})


@pytest.fixture
def unactivated(project, tmp_path):
    """A project on a machine whose `python3` has no packages."""
    _, *others = project.env["PATH"].split(os.pathsep)
    project.env["PATH"] = os.pathsep.join([str(bare_environment(tmp_path / "system") / "bin"), *others])
    for name in [name for name in project.env if name.startswith(("VIRTUAL_ENV", "CONDA_", "UV_", "POETRY_"))]:
        del project.env[name]
    configure(project)
    return project


@pytest.fixture
def uv(unactivated, tool, tmp_path):
    unactivated.env |= {"UV_OFFLINE": "1", "UV_PYTHON": sys.executable, "UV_CACHE_DIR": str(tmp_path / "uv")}
    return tool("uv") / "uv"


def cure(project):
    """Returns the command that the program asks for as it stops."""
    refusal = project.up("dev", fails=True)
    assert refusal.codes == {"provider-python"}, refusal.text
    assert "could not read plugin" not in refusal.text
    return shlex.split(re.search(r"`((ln|export) .*?)`", refusal.text)[1])


def test_a_uv_project(unactivated, sandbox, uv):
    unactivated.write("pyproject.toml", PYPROJECT)
    unactivated.run(uv, "sync")
    lend_packages(unactivated.path / ".venv")
    do_the_main_job(unactivated, sandbox, NODECLASS, runner=(uv, "run"))


def test_a_member_of_a_uv_workspace(unactivated, sandbox, uv, tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.uv.workspace]\nmembers = ["project"]\n')
    unactivated.write("pyproject.toml", PYPROJECT)
    unactivated.run(uv, "sync")
    lend_packages(tmp_path / ".venv")
    unactivated.write("Pulumi.yaml", project_file(virtualenv="../.venv"))
    do_the_main_job(unactivated, sandbox, NODECLASS)


def test_poetry_stops_the_oldest_pulumi_with_a_cure_that_works(unactivated, sandbox, tool, tmp_path):
    # From 3.145, Pulumi's script asks Poetry too.
    unactivated.env = with_tools(unactivated.env, install("pulumi"))
    (tmp_path / "system/bin/poetry").symlink_to(tool("poetry") / "poetry")
    unactivated.env |= {"POETRY_CACHE_DIR": str(tmp_path / "poetry"), "VIRTUALENV_NO_PERIODIC_UPDATE": "1"}
    unactivated.write("pyproject.toml", f"{PYPROJECT}[tool.poetry]\npackage-mode = false\n")
    unactivated.run("poetry", "env", "use", sys.executable)
    (environment,) = (tmp_path / "poetry/virtualenvs").glob("nodes-*")
    lend_packages(environment)
    unactivated.write("Pulumi.yaml", project_file(toolchain="poetry"))

    _, assignment = cure(unactivated)
    unactivated.env.update([assignment.split("=", 1)])
    do_the_main_job(unactivated, sandbox, NODECLASS)


def test_a_program_in_a_subfolder_stops_with_a_cure_that_works(unactivated, sandbox):
    lend_packages(bare_environment(unactivated.path / "venv"))
    (unactivated.path / "__main__.py").unlink()
    unactivated.write("infra/__main__.py", FROM_CONFIG)
    unactivated.write("Pulumi.yaml", project_file("infra/", virtualenv="venv"))

    unactivated.run(*cure(unactivated))
    do_the_main_job(unactivated, sandbox, NODECLASS, program_dir="infra")


@pytest.mark.parametrize(
    ("main", "options", "has_packages", "said"),
    [
        pytest.param(None, {}, [], "`uv run` and `poetry run`", id="a lock file alone"),
        pytest.param(None, {}, ["system"], None, id="another Python that has the package"),
        pytest.param(None, {"toolchain": "poetry"}, [], None, id="poetry"),
        pytest.param(None, {"toolchain": "uv"}, [".venv"], None, id="uv"),
        pytest.param(None, {"toolchain": "uv"}, [], "set runtime.options.virtualenv to {ours}.", id="uv member"),
        pytest.param("infra", {"toolchain": "uv"}, [".venv"], "/infra/.venv`, and commit", id="uv above main"),
    ],
)
def test_the_layouts_of_a_pulumi_that_knows_toolchains(tmp_path, main, options, has_packages, said):
    """conda-forge has no Python host so recent, so this goes by what its source says."""
    (tmp_path / "Pulumi.yaml").write_text(project_file(main, **options))
    variables = {"PATH": str(bare_environment(tmp_path / "system") / "bin")}
    for folder in has_packages:
        lend_packages(bare_environment(tmp_path / folder))

    if not said:
        check_layout(Project.find(tmp_path), variables, knows_toolchains=True)
        return
    with pytest.raises(NodeClassError, match=re.escape(said.format(ours=os.path.relpath(sys.prefix, tmp_path)))):
        check_layout(Project.find(tmp_path), variables, knows_toolchains=True)
