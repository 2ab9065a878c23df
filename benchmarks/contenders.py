"""Sets up each thing that is timed, in a folder of its own."""

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from nodeclass_sandbox import Sandbox
from nodeclass_sandbox.environment import with_tools
from nodeclass_sandbox.toolchain import ensure

_HERE = Path(__file__).parent
_DEFAULTS = {
    "keyName": "ops",
    "spec": {
        "amiFamily": "AL2023",
        "role": "nodes",
        "subnetSelectorTerms": [{"tags": {"cluster": "bench"}}],
        "securityGroupSelectorTerms": [{"tags": {"cluster": "bench"}}],
    },
}


@dataclass(frozen=True)
class Contender:
    name: str
    command: list[str]
    folder: Path
    environment: dict[str, str]
    proof: str
    """Text that only a complete, correct run prints."""


def fleet(aws: Sandbox, scratch: Path, count: int) -> list[Contender]:
    """`count` classes, each with a parameter and an image of its own."""
    images = [aws.add_image(f"fleet-al2023-1.33-{number}") for number in range(count)]
    for number, image in enumerate(images):
        aws.put_parameter(f"/fleet/{number}", image)
    ours = "from pulumi_nodeclass import from_config\nfrom_config()\n"
    return [
        _pulumi("nodeclass", aws, scratch / "ours", count, ours, proof=images[-1]),
        _pulumi("floor", aws, scratch / "floor", count, "import floor\nfloor.build()\n", f"{3 * count + 1} to create"),
        _opentofu(aws, scratch / "opentofu", count, proof=images[-1]),
        _our_provider(aws, scratch / "provider", count, proof=images[-1]),
    ]


def search(aws: Sandbox, scratch: Path, count: int) -> Contender:
    images = [aws.add_image(f"many-{number}", age_days=1 + number / 1000) for number in range(count)]
    scratch.mkdir(parents=True)
    return Contender("search", ["nodeclass", "resolve", "many-*"], scratch, aws.env(scratch), proof=images[0])


def _pulumi(name: str, aws: Sandbox, folder: Path, count: int, program: str, proof: str) -> Contender:
    classes = {f"c{n}": {"spec": {"amiSelectorTerms": [{"ssmParameter": f"/fleet/{n}"}]}} for n in range(count)}
    settings = {"kubernetesVersion": "1.33", "manifestDir": "manifests", "defaults": _DEFAULTS, "classes": classes}
    config = {f"nodeclass:{key}": value for key, value in settings.items()}
    folder.mkdir(parents=True)
    shutil.copy(_HERE / "floor.py", folder)
    (folder / "__main__.py").write_text(program)
    (folder / "Pulumi.yaml").write_text("name: bench\nruntime: python\n")
    (folder / "Pulumi.bench.yaml").write_text(f"config: {json.dumps(config)}\n")
    # The floor's provider is unpickled by its import path, as ours is.
    environment = with_tools(aws.env(folder / "home"), ensure("pulumi")) | {"PYTHONPATH": str(folder)}
    subprocess.run(["pulumi", "stack", "init", "bench"], cwd=folder, env=environment, check=True, capture_output=True)
    return Contender(name, ["pulumi", "preview", "--non-interactive"], folder, environment, proof)


def _opentofu(aws: Sandbox, folder: Path, count: int, proof: str) -> Contender:
    folder.mkdir(parents=True)
    plugins = ensure("terraform-provider-aws")
    # The plugin lies under the address that it was packaged for, which need not be OpenTofu's default.
    address = next(plugins.glob("*/hashicorp/aws")).relative_to(plugins).as_posix()
    (folder / "main.tf").write_text((_HERE / "recipe.tf").read_text().replace("hashicorp/aws", address))
    environment = with_tools(aws.env(folder / "home"), ensure("opentofu"))
    init = ["tofu", "init", f"-plugin-dir={plugins}"]
    subprocess.run(init, cwd=folder, env=environment, check=True, capture_output=True)
    return Contender("OpenTofu", ["tofu", "plan", "-no-color", f"-var=classes={count}"], folder, environment, proof)


def _our_provider(aws: Sandbox, folder: Path, count: int, proof: str) -> Contender:
    folder.mkdir(parents=True)
    shutil.copy(_HERE / "provider.tf", folder / "main.tf")
    environment = with_tools(aws.env(folder / "home"), ensure("opentofu")) | {"HOME": str(folder / "home")}
    init = ["tofu", "init", f"-plugin-dir={folder}/home/.terraform.d/plugins"]
    for command in (["terraform-provider-nodeclass", "install"], init):
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    plan = ["tofu", "plan", "-no-color", f"-var=classes={count}"]
    return Contender("OpenTofu, our provider", plan, folder, environment, proof)
