"""Fixtures for a repository with one root module for each of several live clusters."""

import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import pytest
import yaml

from nodeclass_sandbox.cluster.crds import CLAIMS, CLASSES, POOLS
from nodeclass_sandbox.cluster.karpenter import NODES, Karpenter
from nodeclass_sandbox.cluster.objects import node_pool
from nodeclass_sandbox.cluster.running import resolve_images
from tests.support.apiserver import ApiServer
from tests.support.project import Ran

NAMES = ("staging", "canary", "prod")


class Cluster:
    def __init__(self, server, sandbox):
        self._server, self._karpenter = server, Karpenter(server, partial(resolve_images, sandbox))
        for path in (POOLS, CLAIMS, CLASSES, NODES):
            server.request("DELETE", path)
        server.request("POST", POOLS, node_pool("web", "general", 1))

    def general(self):
        return self._server.request("GET", f"{CLASSES}/general")

    def nodes(self):
        """The image of each node, once Karpenter has done all that it would."""
        self._karpenter.settle()
        claims = self._server.request("GET", CLAIMS)["items"]
        return {claim["metadata"]["uid"]: claim["status"]["imageID"] for claim in claims}


class Checkout:
    def __init__(self, path, env):
        self.path, self.env = path, env

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)

    def edit(self, name, old, new):
        text = (self.path / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def attempt(self, script, folder=".", env=None):
        done = subprocess.run(
            ["sh", "-ec", script],
            cwd=self.path / folder,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        ran = Ran(done.returncode, done.stdout, done.stderr)
        assert "Traceback" not in ran.text, ran.text
        return ran

    def sh(self, script, folder=".", code=0):
        ran = self.attempt(script, folder)
        assert ran.code == code, ran.text
        return ran


def kubeconfig_of(servers):
    """Returns a kubeconfig with a context for each server, under its name."""
    config = {"apiVersion": "v1", "kind": "Config", "clusters": [], "users": [], "contexts": []}
    for name, server in servers.items():
        own = yaml.safe_load(server.kubeconfig.read_text())
        config["clusters"].append(own["clusters"][0] | {"name": name})
        config["users"].append(own["users"][0] | {"name": name})
        config["contexts"].append({"name": name, "context": {"cluster": name, "user": name}})
    return yaml.safe_dump(config)


@pytest.fixture(scope="module")
def servers(tool, karpenter_data, tmp_path_factory):
    found = {name: ApiServer(tool("kubernetes"), tmp_path_factory.mktemp(name)) for name in NAMES}
    with ExitStack() as stack:
        for server in found.values():
            stack.enter_context(server)
        with ThreadPoolExecutor() as threads:
            list(threads.map(lambda server: server.install_crds(karpenter_data / "crds/v1.14.1"), found.values()))
        yield found


@pytest.fixture
def clusters(servers, sandbox):
    return {name: Cluster(server, sandbox) for name, server in servers.items()}


@pytest.fixture
def checkout(module, servers, tool, home_with_plugin, tmp_path):
    """An empty git repository, whose user has a context for each cluster and needs no registry."""
    (kubeconfig := tmp_path / "kubeconfig").write_text(kubeconfig_of(servers))

    # It is packaged under Terraform's address for it, and OpenTofu asks for its own.
    (packaged,) = tool("terraform-provider-kubernetes").glob("*/hashicorp/kubernetes")
    for platform in packaged.glob("*/*"):
        mirrored = tmp_path / "mirror/registry.opentofu.org/hashicorp/kubernetes" / platform.relative_to(packaged)
        shutil.copytree(platform, mirrored)
    folders = (tmp_path / "mirror", home_with_plugin / ".terraform.d/plugins")
    env = module.env | {
        "KUBECONFIG": str(kubeconfig),
        "KUBE_CONFIG_PATH": str(kubeconfig),
        "TF_CLI_ARGS": "-no-color",
        "TF_CLI_ARGS_init": shlex.join(f"-plugin-dir={folder}" for folder in folders),
    }
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": "Test", f"GIT_{role}_EMAIL": "test@example.com"}
    found = Checkout(module.path, env)
    found.sh("git init --initial-branch main")
    return found
