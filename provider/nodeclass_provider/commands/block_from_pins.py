"""Moves a Terraform environment's pins off a block while its state cannot be read, as in a fresh clone.

The history of deployments is in state. The commits of the pins file stand in for it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from nodeclass_provider.adapters.terraform.pins_file import committed_pins
from nodeclass_provider.adapters.terraform.workspace import TerraformWorkspace
from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.images.bans import block_on_any
from nodeclass_provider.lifecycle.environment import Environment, EnvironmentData
from nodeclass_provider.lifecycle.pin import PinChange, PinPlan, old_pin_of, with_withdrawal
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.packages.source import PackageSource
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.stored.pins import Pin

_NOT_SET_UP = {"init-needed", "tool-missing"}


async def plan_from_pins(
    environment: Environment, error: NodeClassError, block: Block, packages: PackageSource, *, moves_pins: bool
) -> PinPlan:
    """Plan a block for an environment whose reading failed with `error`, or raise that if the pins cannot help.

    The error stays among the plan's problems, as nothing is known of what is deployed or of classes that float.
    """
    if not (isinstance(environment, TerraformWorkspace) and set(error.codes) <= _NOT_SET_UP and moves_pins):
        raise error
    if not (environment.pins_path and environment.pins_path.is_file()):
        raise error
    target = await environment.read("pins")
    covered = [name for name in sorted(target.pins) if block_on_any(target.pinned(name), [block])]
    commits = committed_pins(environment.pins_path) if covered else []
    changes, problems = [], []
    for name in covered:
        if change := await _return_to_earlier_pin(target, name, commits, block, packages):
            changes.append(change)
        else:
            message = f"still pins {block.label}, as git has no earlier pin that it could take"
            hint = "Its state may have earlier images, so run this again once that can be read."
            problems.append(Finding("", message, hint, code="no-earlier-images", place=name))
    lead = "only its pins were read, so what it runs and any class without a pin are unknown: "
    problems += [replace(problem, message=lead + problem.message) for problem in error.problems]
    return PinPlan(target, changes, problems=problems)


async def _return_to_earlier_pin(
    target: EnvironmentData,
    name: str,
    commits: Sequence[tuple[str, Mapping[str, object]]],
    block: Block,
    packages: PackageSource,
) -> PinChange | None:
    """Return the change to the class's last committed pin that is not blocked, withdrawn or rolled back from."""
    current, _ = old_pin_of(name, target.pins)
    assert current
    oldest = current
    for commit, pins in commits:
        pin, _ = old_pin_of(name, pins)
        if not pin or pin.made_for != current.made_for:
            continue
        # The class went on from this pin to older images, so it was rolled back.
        if _change(name, oldest, pin).change.kind == "upgrade":
            continue
        oldest = pin
        if pin.images.keys() != current.images.keys() or block_on_any(pin.as_image_set(), [block, *target.info.blocks]):
            continue
        change = await with_withdrawal(_change(name, current, pin), packages)
        if change.withdrawal:
            continue
        message = (
            f"goes back to its pin of commit {commit[:7]}. Whether those images ran here, and can still launch, "
            f"is unknown: run `{target.info.command('review')}` before you apply."
        )
        return change.with_notices([Finding.warning("", message, code="history-unknown", place=name)])
    return None


def _change(name: str, old: Pin, new: Pin) -> PinChange:
    return PinChange(name, old, False, None, new, ClassState(new.as_image_set(), pinned=True))
