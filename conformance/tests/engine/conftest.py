"""The oldest and the current Pulumi engine, and the real Kubernetes plugin against kube-apiserver."""

import shutil
import subprocess
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import pytest

from conformance.go import BUILD, HERE, KARPENTER, dependency, go
from nodeclass_sandbox.toolchain import install
from tests.support.project import Project

CLASSES = "/apis/karpenter.k8s.aws/v1/ec2nodeclasses"


@dataclass
class Engines:
    oldest: Path
    current: Path


@pytest.fixture(scope="session")
def engines():
    subprocess.run(["make", "--silent", "-C", HERE / "pulumi"], check=True)
    return Engines(install("pulumi"), BUILD / "pulumi" / "bin")


@pytest.fixture(scope="session")
def pinned():
    """The version of a dependency of one of our Go modules."""
    return lambda module, name: go(f"pulumi/{module}", "list", "-m", "-f", "{{.Version}}", name).strip()


@pytest.fixture(scope="session")
def crds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crds")
    shipped = dependency("karpenter", KARPENTER)[1] / "pkg" / "apis" / "crds"
    shutil.copy(shipped / "karpenter.k8s.aws_ec2nodeclasses.yaml", folder)
    return folder


@pytest.fixture
def live(apiserver, crds):
    """Gives the cluster's classes by name. It has none at the start."""
    apiserver.install_crds(crds)
    yield lambda: {item["metadata"]["name"]: item for item in apiserver.request("GET", CLASSES)["items"]}
    apiserver.request("DELETE", CLASSES)


@pytest.fixture
def project_on(sandbox, tmp_path):
    """The same project and state, on the engine that is asked for."""
    project = Project(tmp_path, sandbox, Path())
    interpreter, _, *rest = project.env["PATH"].split(":")

    def on(engine):
        project.env["PATH"] = ":".join([interpreter, str(engine), *rest])
        return project

    return on


@pytest.fixture
def applying_on(project_on, engines, apiserver, live, tmp_path, judged, pinned):
    """A project with the Kubernetes plugin. Its current context has no rights, so whatever takes that one fails."""
    project = project_on(engines.current)
    # The engine looks for the SDK's version, but runs this earlier one in its place.
    plugin = Path(project.env["PULUMI_HOME"], "plugins", f"resource-kubernetes-v{version('pulumi-kubernetes')}")
    plugin.mkdir(parents=True)
    (plugin / "pulumi-resource-kubernetes").symlink_to(BUILD / "pulumi" / "plugins" / "pulumi-resource-kubernetes")
    kubeconfig = apiserver.kubeconfig.read_text().replace("current-context: admin", "current-context: limited")
    Path(project.env["KUBECONFIG"]).write_text(kubeconfig)
    judged("pulumi-kubernetes: stories", pinned("kubernetes", "github.com/pulumi/pulumi-kubernetes/provider/v4"), 1)
    return project_on
