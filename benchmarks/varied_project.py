"""Sets up a project whose classes differ in family, terms and user data, with a history and a cluster.

`staging` floats and is deployed with `pulumi up`. `prod` is pinned a release behind it, and has moved once on its
deploy branch. `fresh` has no class yet. The cluster runs what `prod` has.
"""

import json
import random
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from nodeclass_sandbox import Sandbox
from nodeclass_sandbox.cluster import crds
from nodeclass_sandbox.cluster.apiserver import ApiServer
from nodeclass_sandbox.cluster.karpenter import Karpenter
from nodeclass_sandbox.cluster.objects import node_pool
from nodeclass_sandbox.cluster.running import resolve_images
from nodeclass_sandbox.environment import with_tools
from nodeclass_sandbox.toolchain import ensure

_IMAGES_TO_SEARCH_A_CLASS = 50
_NODES_A_CLASS = 3
_DISCOVERED = [{"tags": {"karpenter.sh/discovery": "bench"}}]
_DEFAULTS = {"spec": {"role": "nodes", "subnetSelectorTerms": _DISCOVERED, "securityGroupSelectorTerms": _DISCOVERED}}
_FLEET = """format: 1
environments: {staging: {pulumi: .}, prod: {pulumi: .}}
waves: [{environments: staging}, {environments: prod}]
"""
_GIT = ("git", "-c", "user.name=bench", "-c", "user.email=bench@invalid")
# A file backend writes all of the state after each step, which would make setting up take minutes.
_ONE_CHECKPOINT = {"PULUMI_EXPERIMENTAL": "true", "PULUMI_SKIP_CHECKPOINTS": "true"}


@dataclass(frozen=True)
class VariedProject:
    folder: Path
    environment: dict[str, str]
    many_stacks: Path
    """Another project, with a stack on a deploy branch for each class."""
    last_class: str
    old_release: str
    """The release of AL2023 that `prod` has."""
    new_release: str
    program: str = "from pulumi_nodeclass import from_config\nfrom_config()\n"

    def run(self, *command: str, **variables: str) -> None:
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment | variables, capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise SystemExit(f"{' '.join(command)} failed:\n{(done.stdout + done.stderr)[-4000:]}")

    def commit(self) -> None:
        self.run(*_GIT, "add", "--all")
        self.run(*_GIT, "commit", "--message", "Deploy (#1)")

    def reset(self, *edits: Sequence[str]) -> None:
        """Go back to the committed files. Each edit is a file's name, a text in it, and what takes its place."""
        self.run("git", "reset", "--hard")
        self.run("git", "clean", "-df")
        for name, old, new in edits:
            if old not in (text := (self.folder / name).read_text()):
                raise SystemExit(f"{name} does not hold {old!r}.")
            (self.folder / name).write_text(text.replace(old, new, 1))


@contextmanager
def varied_project(aws: Sandbox, scratch: Path, count: int) -> Iterator[VariedProject]:
    (scratch / "cluster").mkdir()
    with ApiServer(ensure("kubernetes"), scratch / "cluster") as server:
        environment = with_tools(aws.env(scratch / "home"), ensure("pulumi")) | {"KUBECONFIG": str(server.kubeconfig)}
        names = [f"class-{number:04}" for number in range(count)]
        old = aws.publish_release("al2023", age_days=0.2, recommend=False)
        new = aws.publish_release("al2023", age_days=0.1, recommend=False)
        project = VariedProject(scratch / "project", environment, scratch / "many", names[-1], old, new)
        _write_files(project, aws, names)
        _deploy(project, aws)
        _fill_cluster(server, aws, project.folder / "manifests/prod")
        for number in range(count * _IMAGES_TO_SEARCH_A_CLASS):
            aws.add_image(f"nightly-{number}", age_days=1 + number / 1000)
        yield project


def _write_files(project: VariedProject, aws: Sandbox, names: Sequence[str]) -> None:
    chance = random.Random(0)
    classes = {name: _class(aws, name, number, chance) for number, name in enumerate(names)}
    shared = {"kubernetesVersion": "1.33", "configOnly": True, "defaults": _DEFAULTS}
    stacks: dict[str, dict[str, Any]] = {
        "staging": {"classes": classes},
        "prod": {"classes": classes, "deployBranch": "main"},
        "fresh": {"deployBranch": "main"},
    }
    for folder in (project.folder, project.many_stacks):
        folder.mkdir()
        (folder / "Pulumi.yaml").write_text(f"name: {folder.name}\nruntime: python\n")
        (folder / "__main__.py").write_text(project.program)
    (project.folder / "nodeclass.yaml").write_text(_FLEET)
    # Pulumi gives a program at most 128 KiB of config, so the specs are in files.
    (project.folder / "specs").mkdir()
    for name, settings in classes.items():
        source = {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": name}}
        settings["fromFile"] = f"specs/{name}.yaml"
        (project.folder / settings["fromFile"]).write_text(yaml.safe_dump(source | {"spec": settings.pop("spec")}))
    for stack, own in stacks.items():
        _write_stack(project.folder, stack, shared | {"manifestDir": f"manifests/{stack}"} | own)
    shutil.copytree(project.folder / "specs", project.many_stacks / "specs")
    for name, settings in classes.items():
        own = {"classes": {name: settings}, "deployBranch": "main", "manifestDir": f"manifests/{name}"}
        _write_stack(project.many_stacks, name, shared | own)


def _write_stack(folder: Path, stack: str, settings: dict[str, Any]) -> None:
    config = {"aws:region": "us-west-2"} | {f"nodeclass:{key}": value for key, value in settings.items()}
    # Through JSON, so that shared values are written out, and not as YAML aliases.
    (folder / f"Pulumi.{stack}.yaml").write_text(yaml.safe_dump(json.loads(json.dumps({"config": config}))))


def _class(aws: Sandbox, name: str, number: int, chance: random.Random) -> dict[str, Any]:
    """Return a class. Each ten have the same ways of choosing images, and the rest is left to chance."""
    lines = "".join(f"echo {chance.random()} >>/etc/{name}\n" for _ in range(chance.randrange(1, 40)))
    spec: dict[str, Any] = {
        "userData": f"#!/bin/bash\n{lines}",
        "tags": {f"tag-{tag}": f"value-{chance.randrange(1000)}" for tag in range(chance.randrange(1, 8))},
        "kubelet": {"maxPods": chance.randrange(20, 110)},
    }
    settings = {"spec": spec, "identityLabels": chance.random() < 0.5}
    if chance.random() < 0.5:
        settings["keyName"] = f"key-{chance.randrange(5)}"
        aws.add_key_pair(str(settings["keyName"]))

    term: dict[str, Any]
    match number % 10:
        case 0 | 1 | 2:
            term = {"alias": "al2023@latest"}
            settings["variant"] = chance.choice(["standard", "nvidia"])
        case 3 | 4:
            term = {"alias": "bottlerocket@latest"}
            spec["userData"] = f'[settings]\nmotd = "{name}"\n'
            settings["minimumAge"] = f"{chance.randrange(8)}d"
        case 5:
            term = {"alias": "windows2022@latest"}
            spec["userData"] = f"Write-Host {name}\n"
        case kind:
            spec["amiFamily"] = "AL2023"
            ids = [aws.add_image(f"{name}-1.33-{age}", age_days=age, tags={"for": name}) for age in (3, 10, 17)]
            aws.put_parameter(f"/images/{name}", ids[0])
            terms: list[dict[str, Any]] = [
                {"ssmParameter": f"/images/{name}"},
                {"name": f"{name}-*", "owner": "self"},
                {"tags": {"for": name}, "owner": "self"},
                {"id": ids[0]},
            ]
            term = terms[kind - 6]
    spec["amiSelectorTerms"] = [term]
    return settings


def _deploy(project: VariedProject, aws: Sandbox) -> None:
    many = replace(project, folder=project.many_stacks)
    for each in (project, many):
        each.run("git", "init", "--initial-branch", "main")
    many.commit()
    many.run("nodeclass", "render")
    many.commit()
    project.run("nodeclass", "install-plugin")
    for stack in ("staging", "prod", "fresh"):
        project.run("pulumi", "stack", "init", stack)
    project.commit()
    for release in (project.old_release, project.new_release):
        project.run("nodeclass", "pin", "--stack", "prod", "--render")
        project.commit()
        aws.recommend("al2023", release)
    project.run("pulumi", "up", "--stack", "staging", "--yes", "--skip-preview", **_ONE_CHECKPOINT)
    project.commit()


def _fill_cluster(server: ApiServer, aws: Sandbox, manifests: Path) -> None:
    crds.install(server)
    for file in sorted(manifests.glob("*.yaml")):
        server.request("POST", crds.CLASSES, yaml.safe_load(file.read_text()))
        server.request("POST", crds.POOLS, node_pool(file.stem, file.stem, _NODES_A_CLASS))
    Karpenter(server, lambda terms: resolve_images(aws, terms)).settle()
