"""Sets up each `tofu plan` that is timed: the usual recipe, our data source and our module."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.contenders import Contender
from nodeclass_sandbox import Sandbox
from nodeclass_sandbox.environment import with_tools
from nodeclass_sandbox.toolchain import ensure

_HERE = Path(__file__).parent


def plans(aws: Sandbox, scratch: Path, images: Sequence[str]) -> list[Contender]:
    """Return the recipe first, and then our plans. `images` come from `add_images`."""
    plan = partial(_plan, aws, scratch, images)
    provider = plan("OpenTofu, nodeclass_ami", "provider")
    return [
        plan("OpenTofu, the recipe", "recipe", needs="aws"),
        provider,
        replace(provider, name=f"{provider.name}, read_ahead", command=[*provider.command, "-var=read_ahead=true"]),
        plan("OpenTofu, the module", "module", needs="kubernetes"),
    ]


def speed_ups(times: Sequence[float]) -> str:
    """Return how many times as fast as the recipe our plans are, from the times of `plans`."""
    provider, ahead, module = (times[0] / time for time in times[1:])
    return f"{provider:.1f} times as fast with nodeclass_ami, {ahead:.1f} with read_ahead, {module:.1f} with the module"


def _plan(aws: Sandbox, scratch: Path, images: Sequence[str], name: str, root: str, needs: str = "") -> Contender:
    """Initialise ROOT.tf in a folder of its own, with no registry. `needs` names a provider of HashiCorp's."""
    folder = scratch / root
    shutil.copytree(_HERE.parent / "examples/terraform-module", folder / "modules/nodeclass")
    shutil.copy(_HERE / f"{root}.tf", folder / "main.tf")
    plugins = folder / "home/.terraform.d/plugins"
    if needs:
        # It is packaged under Terraform's address for it, and OpenTofu asks for its own.
        (packaged,) = ensure(f"terraform-provider-{needs}").glob(f"*/hashicorp/{needs}")
        for platform in packaged.glob("*/*"):
            linked = plugins / "registry.opentofu.org/hashicorp" / needs / platform.relative_to(packaged)
            shutil.copytree(platform, linked, copy_function=lambda source, target: Path(target).symlink_to(source))
    environment = with_tools(aws.env(folder / "home"), ensure("opentofu")) | {"HOME": str(folder / "home")}
    command = ["tofu", "plan", "-no-color", f"-var=classes={len(images)}"]
    contender = Contender(name, command, folder, environment, proof=images[-1])
    contender.run("terraform-provider-nodeclass", "install")
    contender.run("tofu", "init", f"-plugin-dir={plugins}")
    return contender
