"""Plans how an environment's classes leave blocked images. A class that cannot leave them stops no other."""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain

from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any
from nodeclass_provider.images.bans import block_bans, block_on_any, find_bans
from nodeclass_provider.lifecycle.environment import EnvironmentData
from nodeclass_provider.lifecycle.pin import PinChange, PinPlan, old_pin_of, with_withdrawal
from nodeclass_provider.lifecycle.recorded_catalogue import IMAGES_UNCHECKED, with_way_round_aws
from nodeclass_provider.lifecycle.rollback import (
    passed_over,
    plan_return_to,
    require_pulled,
    update_failure_warnings,
    why_no_rollback_target,
)
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.packages.source import PackageSource
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.exclusions import can_be_listed
from nodeclass_provider.settings.image_names import read_name
from nodeclass_provider.stored.images import ImageSet

_UNUSABLE = {"blocked", "not-published", "excluded", "image-unavailable", "no-counterpart"}


@dataclass(frozen=True)
class BlockResult:
    """What a block did to the fleet."""

    block: Block
    file: str
    added: bool
    results: Sequence[PinPlan]
    problems: Sequence[Finding]
    notices: Sequence[Finding]


def with_other_names(block: Block, deployed: Iterable[ClassState]) -> Block:
    """Add to the block of an id the image's name, owner and original, as an id means nothing in other regions."""
    if block.same_as:
        return block
    for deployment in chain.from_iterable(state.history for state in deployed):
        for image in deployment.images.values():
            if image.id != block.image or not image.owner:
                continue
            words = [image.name] if can_be_listed(image.name) else []
            if image.source_id and image.source_region not in (None, deployment.region):
                words.append(image.source_id)
            owner = "amazon" if image.owner_alias == "amazon" else image.owner
            return block.model_copy(update={"same_as": tuple(words), "owner": owner})
    return block


async def plan_block(
    target: EnvironmentData, block: Block, packages: PackageSource, *, moves_pins: bool = True, renders: bool = False
) -> PinPlan:
    """Plan other images for each class that this block covers. No class goes to images that another block covers."""
    names = sorted(target.deployed.keys() | target.pins.keys() | target.declared.classes.keys())
    outcomes = await asyncio.gather(
        *(_plan_class(target, name, block, packages, moves_pins, renders) for name in names)
    )
    found = [each for outcome in outcomes for each in outcome]
    found += [
        _not_rewritten(target, file, block)
        for file in target.declared.other_files
        if block_on_any(file.images, [block])
    ]
    changes = [each for each in found if isinstance(each, PinChange)]
    notices = [each for each in found if isinstance(each, Finding) and not each.is_error]
    if target.skips_aws:
        notices += _unchecked_copies(target, block, [change.name for change in changes])
    if changes:
        notices += await update_failure_warnings(target, changes, renders)
    return PinPlan(target, changes, notices, [each for each in found if isinstance(each, Finding) and each.is_error])


async def _plan_class(
    target: EnvironmentData, name: str, block: Block, packages: PackageSource, moves_pins: bool, renders: bool
) -> Sequence[PinChange | Finding]:
    """Return the change that takes one class off the block, with any warnings, or else the problems that prevent it."""
    declared, deployed = target.declared.classes.get(name), target.deployed.get(name)
    if deployed and block_on_any(deployed.current, [block]):
        try:
            require_pulled(target, name)
        except NodeClassError as error:
            return target.about(name, error.problems)
    if not declared and target.declared.is_complete:
        return []
    file = (declared.file if declared else None) or (deployed.file if deployed else None)
    try:
        if declared and declared.record.follows:
            return (
                [_not_rewritten(target, file, block)] if renders and file and block_on_any(file.images, [block]) else []
            )
        is_pinned = await _is_covered(target, name, target.pinned(name), block)
        in_file = await _is_covered(target, name, file.images if file else None, block)
        if not (is_pinned or in_file or await _is_covered(target, name, deployed.current if deployed else None, block)):
            return []
        if not moves_pins:
            outcome = "the next update fails" if is_pinned else "the next update moves it, or fails"
            message = (
                f"{'pins' if is_pinned else 'runs'} {block.label}, so {outcome}. Run this again without --no-rollback."
            )
            return target.about(name, [Finding.warning("", message, code="blocked")])
        if not declared:
            raise_if_any(target.declared.problems)
            raise _no_earlier_images(target, name, block, [])
        change = await _plan_off_block(target, name, block, packages, is_pinned)
    except NodeClassError as error:
        return target.about(name, map(with_way_round_aws, error.problems))
    if file and in_file and not renders and target.deploy_branch:
        message = f"{file.place} still holds {block.label}, and a merge would deploy it. Run this again with --render."
        return [change, *target.about(name, [Finding.warning("", message, code="blocked")])]
    return [change]


def _not_rewritten(target: EnvironmentData, file: ClassState, block: Block) -> Finding:
    message = f"{file.place} holds {block.label}, and only the program can tell what it should hold"
    hint = f"Run `{target.info.command('render')}`. If its class is gone, delete the file."
    return Finding("", message, hint, code="render-needs-program")


async def _is_covered(target: EnvironmentData, name: str, images: ImageSet | None, block: Block) -> bool:
    """Return whether the block covers these images or their originals.

    A release's own images tell by their names, so an environment without that release needs no AWS credentials.
    """
    if not images or block_on_any(images, [block]):
        return bool(images)
    if name not in target.declared.classes or target.skips_aws or _names_tell(images, block):
        return False
    settings, scope = await target.prepared(name)
    await target.check_account(name, scope)
    found = list((await scope.catalogue.images(list(images.ids.values()))).values())
    return bool(
        await find_bans(found, block_bans([block]), scope.catalogue, must_read="excluded-copy" not in settings.waive)
    )


def _names_tell(images: ImageSet, block: Block) -> bool:
    return bool(block.release) and all(read_name(image.name).release for image in images.images.values())


def _unchecked_copies(target: EnvironmentData, block: Block, moved: Collection[str]) -> list[Finding]:
    """Warn of the classes that stay, though only AWS could tell whether their images are copies of the blocked ones."""
    names = [name for name, each in target.deployed.items() if not (name in moved or _names_tell(each.current, block))]
    message = f"AWS was not asked whether the images of {', '.join(names)} were made from {block.label}."
    return [Finding.warning("", message, code=IMAGES_UNCHECKED)] if names else []


async def _plan_off_block(
    target: EnvironmentData, name: str, block: Block, packages: PackageSource, is_pinned: bool
) -> PinChange:
    """Return the change to the best images that are not blocked: the next update's own, or else earlier ones."""
    settings, scope = await target.prepared(name)
    await target.check_account(name, scope)
    deployed, without_new_pin = target.deployed.get(name), None

    if target.skips_aws and not is_pinned and (pinned := target.pinned(name)):
        # The pin has moved already, perhaps in an earlier run. The history knows its images better than it does.
        known = (entry for entry in (deployed.history if deployed else ()) if entry.ids == pinned.ids)
        return await plan_return_to(target, name, next(known, pinned), settings, scope)
    if not is_pinned:
        with suppress(NodeClassError):
            without_new_pin = await with_withdrawal(await _without_a_new_pin(target, name, settings), packages)
        # A pin is there if this has run before. A floating class may also be about to take something new and untried.
        if without_new_pin and (
            without_new_pin.pin
            or not (without_new_pin.change.kind == "upgrade" or _moves_to_withdrawn(without_new_pin))
        ):
            return without_new_pin

    if not deployed:
        raise _no_earlier_images(target, name, block, [])
    skipped, last_resort = list[str](), None
    for entry in deployed.latest_turns:
        if why := why_no_rollback_target(entry, replace(deployed, file=None), settings):
            skipped.append(f"{entry.label} {why}")
            continue
        try:
            change = await plan_return_to(target, name, entry, settings, scope)
        except NodeClassError as error:
            # A failed call is no reason to go further back.
            if not set(error.codes) <= _UNUSABLE:
                raise
            skipped.append(error.problems[0].message)
            continue
        change = await with_withdrawal(change, packages)
        if _moves_to_withdrawn(change):
            skipped.append(f"AWS withdrew {entry.label}")
            last_resort = last_resort or change
            continue
        notes = [passed_over(entry, skipped)] if len(skipped) > 1 else []
        return change.with_notices(target.about(name, notes))
    # Images that have run here are better than those that are known to be bad.
    if found := last_resort or without_new_pin:
        return found
    if deployed.history_gap:
        skipped.append(deployed.history_gap.message)
    raise _no_earlier_images(target, name, block, skipped)


def _moves_to_withdrawn(change: PinChange) -> bool:
    """Return whether the change takes a withdrawn release. Staying on one replaces no node, so that does not count."""
    stays = change.deployed and change.images and change.deployed.ids == change.images.ids
    return bool(change.withdrawal) and not stays


async def _without_a_new_pin(target: EnvironmentData, name: str, settings: SelectionSettings) -> PinChange:
    """Return a change that keeps the pin and names the next update's images, so that they can be rendered."""
    evaluation = await target.evaluate(name)
    pin = old_pin_of(name, target.pins)[0]
    running = target.deployed[name].current if name in target.deployed else None
    warnings = target.about(name, [notice for notice in evaluation.notices if notice.severity == "warning"])
    return PinChange(name, pin, False, running, pin, evaluation.state, settings, warnings)


def _no_earlier_images(target: EnvironmentData, name: str, block: Block, skipped: Sequence[str]) -> NodeClassError:
    command = target.info.command("pin", name)
    return NodeClassError.of(
        "",
        "; ".join([f"stays on {block.label}, as it has no earlier images to go back to", *skipped]),
        f"Run `{command}`, which takes the newest images that are not blocked. If its terms name the blocked "
        "images, change them first.",
        code="no-earlier-images",
        facts={"command": command},
    )
