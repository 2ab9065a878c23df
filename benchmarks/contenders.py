"""Sets up each thing that is timed, in a folder of its own."""

import json
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nodeclass_sandbox import Sandbox
from nodeclass_sandbox.environment import with_tools
from nodeclass_sandbox.toolchain import ensure

_HERE = Path(__file__).parent
_UP = ("pulumi", "up", "--yes", "--skip-preview", "--non-interactive")
_OURS = "from pulumi_nodeclass import from_config\nfrom_config()\n"
_TERMS = [{"tags": {"cluster": "bench"}}]
_NETWORK = {"role": "nodes", "subnetSelectorTerms": _TERMS, "securityGroupSelectorTerms": _TERMS}
_DEFAULTS = {"keyName": "ops", "spec": {"amiFamily": "AL2023", **_NETWORK}}


@dataclass(frozen=True)
class Contender:
    name: str
    command: list[str]
    folder: Path
    environment: dict[str, str]
    proof: str
    """Text that only a complete, correct run prints."""
    prepare: Callable[[], None] = lambda: None
    """Runs before each run, and is not timed."""

    def run(self, *command: str) -> bytes:
        return subprocess.run(command, cwd=self.folder, env=self.environment, check=True, capture_output=True).stdout


def first_updates(aws: Sandbox, scratch: Path, count: int, *, with_replay: bool) -> list[Contender]:
    def from_nothing(stack: Contender) -> Contender:
        def forget() -> None:
            stack.run("pulumi", "stack", "rm", "bench", "--force", "--yes", "--preserve-config")
            stack.run("pulumi", "stack", "init", "bench")
            shutil.rmtree(stack.folder / "manifests", ignore_errors=True)

        return replace(stack, command=list(_UP), proof=f"{3 * count + 1} created", prepare=forget)

    stacks = previews(aws, scratch, add_images(aws, count))
    return [from_nothing(stack) for stack in stacks if with_replay or stack.name != "replay"]


def pinned(aws: Sandbox, scratch: Path, count: int) -> list[Contender]:
    """Return the previews of deployed stacks that have nothing to change."""
    stacks = previews(aws, scratch, add_images(aws, count))
    stacks[0].run("nodeclass", "pin", "--stack", "bench")
    for stack in stacks:
        stack.run(*_UP)
    return [replace(stack, proof=f"{3 * count + 1} unchanged") for stack in stacks]


def commands(folder: Path, environment: dict[str, str], count: int, **more: object) -> list[Contender]:
    """Return `review`, `pin` and `render --check` of a stack that is pinned and deployed. Call `add_images` first."""
    classes = {f"c{number}": _class(number) for number in range(count)}
    settings = {"kubernetesVersion": "1.33", "manifestDir": "manifests", "defaults": _DEFAULTS, "classes": classes}
    _write_project(folder, "bench", _OURS, settings | more, {})
    stack = Contender("", [], folder, environment, proof="")
    git = ("git", "-c", "user.name=bench", "-c", "user.email=bench@invalid")

    def merge() -> None:
        stack.run(*git, "add", "--all")
        stack.run(*git, "commit", "--message", "Deploy")
        stack.run(*git, "push", "origin", "main")

    stack.run("pulumi", "stack", "init", "bench")
    stack.run(*git, "init", "--initial-branch", "main")
    stack.run(*git, "init", "--bare", f"{folder}.git")
    stack.run(*git, "remote", "add", "origin", f"{folder}.git")
    merge()
    stack.run("nodeclass", "pin", "--stack", "bench")
    stack.run(*(("nodeclass", "render", "--stack", "bench") if "deployBranch" in more else _UP))
    merge()
    return [
        replace(
            stack,
            name=name,
            command=["nodeclass", *name.split(), "--stack", "bench", "--format=json"],
            proof=f"c{count - 1}",
        )
        for name in ("review", "pin", "render --check")
    ]


def write_small_stack(project: Path, stack: str, region: str, version: str) -> None:
    """Two classes on aliases, and the project around them."""
    aliases = {name: [{"alias": f"{name}@latest"}] for name in ("al2023", "bottlerocket")}
    classes = {name: {"spec": {"amiSelectorTerms": terms}} for name, terms in aliases.items()}
    settings = {"kubernetesVersion": version, "manifestDir": stack, "defaults": {"spec": _NETWORK}, "classes": classes}
    _write_project(project, stack, _OURS, settings, {"aws:region": region})


def _write_project(folder: Path, stack: str, program: str, ours: dict[str, Any], others: dict[str, str]) -> None:
    config = others | {f"nodeclass:{key}": value for key, value in ours.items()}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "__main__.py").write_text(program)
    (folder / "Pulumi.yaml").write_text(f"name: {folder.name}\nruntime: python\n")
    (folder / f"Pulumi.{stack}.yaml").write_text(f"config: {json.dumps(config)}\n")


def add_images(aws: Sandbox, count: int) -> list[str]:
    """One for each class, behind a parameter of its own."""
    images = [aws.add_image(f"fleet-al2023-1.33-{number}") for number in range(count)]
    for number, image in enumerate(images):
        aws.put_parameter(f"/fleet/{number}", image)
    return images


def previews(aws: Sandbox, scratch: Path, images: list[str]) -> list[Contender]:
    """Return the previews of our program, the floor and the replay. `images` come from `add_images`."""
    count, proof = len(images), f"{3 * len(images) + 1} to create"
    replay = _pulumi("replay", aws, scratch / "replay", count, "import floor\nfloor.replay()\n", proof)
    (replay.folder / "sample.json").write_text(json.dumps(_sample(aws, scratch / "sample")))
    return [
        _pulumi("nodeclass", aws, scratch / "ours", count, _OURS, proof=images[-1]),
        _pulumi("floor", aws, scratch / "floor", count, "import floor\nfloor.build()\n", proof),
        replay,
    ]


def _sample(aws: Sandbox, folder: Path) -> dict[str, object]:
    """The inputs and outputs of one class's resources, and its part of the stack's outputs."""
    stack = _pulumi("sample", aws, folder, 1, _OURS, proof="")
    stack.run(*_UP)
    resources = json.loads(stack.run("pulumi", "stack", "export"))["deployment"]["resources"]
    found = {resource["type"].rpartition(":")[2]: resource for resource in resources}
    inputs = {
        kind: {key: value for key, value in found[kind]["inputs"].items() if key != "__provider"}
        for kind in ("ManifestFile", "AmiSelection")
    }
    outputs = {
        kind: {key: value for key, value in found[kind]["outputs"].items() if key != "__provider"} for kind in inputs
    }
    return {**inputs, "outputs": outputs, "export": found["Stack"]["outputs"]["nodeClasses"]["c0"]}


def _class(number: int) -> dict[str, Any]:
    """Return a class with an image and user data of its own, so that no cache can serve one class from another."""
    user_data = f"#!/bin/bash\nset -eu\nmkdir -p /etc/fleet\necho c{number} >/etc/fleet/class\n"
    return {"spec": {"amiSelectorTerms": [{"ssmParameter": f"/fleet/{number}"}], "userData": user_data}}


def _pulumi(name: str, aws: Sandbox, folder: Path, count: int, program: str, proof: str) -> Contender:
    classes = {f"c{number}": _class(number) for number in range(count)}
    settings = {"kubernetesVersion": "1.33", "manifestDir": "manifests", "defaults": _DEFAULTS, "classes": classes}
    _write_project(folder, "bench", program, settings, {})
    shutil.copy(_HERE / "floor.py", folder)
    # The floor's provider is unpickled by its import path, as ours is.
    environment = with_tools(aws.env(folder / "home"), ensure("pulumi")) | {"PYTHONPATH": str(folder)}
    subprocess.run(["pulumi", "stack", "init", "bench"], cwd=folder, env=environment, check=True, capture_output=True)
    return Contender(name, ["pulumi", "preview", "--non-interactive"], folder, environment, proof)
