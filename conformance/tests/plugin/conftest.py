"""The plugin on the current engine, under TypeScript and YAML programs."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from conformance.go import BUILD
from conformance.tests.engine.conftest import applying_on, crds, engines, live, pinned, project_on  # noqa: F401
from nodeclass_provider.adapters.pulumi.plugin import plugin_version
from pulumi_nodeclass._plugin.package import SCHEMA
from tests.support.project import ROOT, Project
from tests.support.remote import files, with_plugin

EXAMPLES = ROOT / "examples"
# What both examples declare.
IN_PYTHON = """
from pulumi_nodeclass import *
from_config()
spec = {"amiSelectorTerms": [{"alias": "al2023@latest"}], "kubelet": {"maxPods": 58}}
gpu = NodeClass("gpu", spec=spec, variant="nvidia", architectures=["amd64"])
reference = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": gpu.name}
template = {"spec": {"nodeClassRef": reference, "requirements": gpu.selection.requirements}}
pool = {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "gpu"}}
ManifestFile("gpu-pool", path="manifests/gpu-pool.yaml", manifest=pool | {"spec": {"template": template}})
"""


@pytest.fixture
def project(project_on, engines):  # noqa: F811
    return with_plugin(project_on(engines.current))


@pytest.fixture
def python_writes(project, sandbox, tmp_path):
    """The files of a Python project that has an example's name and config."""

    def write(example):
        twin = Project(tmp_path / "twin", sandbox, Path())
        twin.env["PATH"] = project.env["PATH"]
        twin.write("Pulumi.yaml", f"name: {example}\nruntime: python\n")
        twin.write("Pulumi.dev.yaml", (EXAMPLES / example / "Pulumi.dev.yaml").read_text())
        twin.write("__main__.py", IN_PYTHON)
        twin.init("dev")
        twin.up("dev")
        return files(twin)

    return write


@pytest.fixture(scope="session")
def node_modules(engines, tmp_path_factory):  # noqa: F811
    """The example's dependencies, and the SDK as the engine's generator writes it."""
    folder = tmp_path_factory.mktemp("node")
    shutil.copy(EXAMPLES / "typescript/package.json", folder)
    subprocess.run(
        ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--silent"], cwd=folder, check=True
    )
    sdk, schema = folder / "sdk", json.dumps({**SCHEMA, "version": plugin_version()})
    subprocess.run([BUILD / "pulumi/tools/nodesdk", sdk], input=schema, text=True, check=True)
    installed = folder / "node_modules/@pulumi/nodeclass"
    compiler = [folder / "node_modules/.bin/tsc", "--project", sdk, "--outDir", installed, "--skipLibCheck"]
    subprocess.run(compiler, check=True)
    package = json.loads((sdk / "package.json").read_text())
    (installed / "package.json").write_text(json.dumps({key: package[key] for key in ("name", "version", "pulumi")}))
    return folder / "node_modules"


@pytest.fixture
def typescript(project, node_modules):
    """The example. Pulumi's Node host is not to be had, so the program is served as an inline one."""
    (project.path / "__main__.py").unlink()
    project.copy_from(EXAMPLES / "typescript")
    (project.path / "node_modules").symlink_to(node_modules)
    shutil.copy(Path(__file__).with_name("inline.js"), project.path)
    command = ["node", "inline.js", project.path / "bin/index.js"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=project.path, env=project.env, **pipes) as host:
        runtime = {"name": "client", "options": {"address": host.stdout.readline().strip()}}
        project.write("Pulumi.yaml", project.read("Pulumi.yaml").replace("nodejs", json.dumps(runtime)))
        project.init("dev")
        yield project
