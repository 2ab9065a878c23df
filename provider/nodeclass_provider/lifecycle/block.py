"""Takes an environment's classes off a block. Each class is mended for itself: one that cannot be stops no other."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any
from nodeclass_provider.images.bans import block_bans, block_on_any, find_bans
from nodeclass_provider.lifecycle.environment import EnvironmentData
from nodeclass_provider.lifecycle.pin import PinChange, PinPlan, old_pin_of, with_withdrawal
from nodeclass_provider.lifecycle.rollback import go_back, obstacles, passed_over, why_not_again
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
    """An id means nothing in other regions, so its block keeps what state knows of the image."""
    known = ((image, entry.region) for found in deployed for entry in found.history for image in entry.images.values())
    for image, region in known if not block.same_as else ():
        if image.id == block.image and image.owner:
            original = [image.source_id] if image.source_id and image.source_region not in (None, region) else []
            words = (*filter(can_be_listed, [image.name]), *original)
            owner = "amazon" if image.owner_alias == "amazon" else image.owner
            return block.model_copy(update={"same_as": words, "owner": owner})
    return block


async def plan_block(
    target: EnvironmentData, block: Block, packages: PackageSource, *, moves_pins: bool = True, renders: bool = False
) -> PinPlan:
    """Only what this block covers moves, though never to what another one does."""
    names = sorted(target.deployed.keys() | target.pins.keys() | target.declared.classes.keys())
    outcomes = await asyncio.gather(*(_outcome(target, name, block, packages, moves_pins, renders) for name in names))
    found = [each for outcome in outcomes for each in outcome]
    found += [_not_rewritten(file, block) for file in target.declared.other_files if block_on_any(file.images, [block])]
    moves = [each for each in found if isinstance(each, PinChange)]
    notices = [each for each in found if isinstance(each, Finding) and not each.is_error]
    notices += await obstacles(target, moves, renders) if moves else []
    return PinPlan(target, moves, notices, [each for each in found if isinstance(each, Finding) and each.is_error])


async def _outcome(
    target: EnvironmentData, name: str, block: Block, packages: PackageSource, moves_pins: bool, renders: bool
) -> Sequence[PinChange | Finding]:
    declared, deployed = target.declared.classes.get(name), target.deployed.get(name)
    if not declared and target.declared.is_complete:
        return []
    file = (declared.file if declared else None) or (deployed.file if deployed else None)
    try:
        if declared and declared.record.follows:
            return [_not_rewritten(file, block)] if renders and file and block_on_any(file.images, [block]) else []
        pins_it = await _is_covered(target, name, target.pinned(name), block)
        in_file = await _is_covered(target, name, file.images if file else None, block)
        if not (pins_it or in_file or await _is_covered(target, name, deployed.current if deployed else None, block)):
            return []
        if not moves_pins:
            outcome = "the next update fails" if pins_it else "the next update moves it, or fails"
            message = (
                f"{'pins' if pins_it else 'runs'} {block.label}, so {outcome}. Run this again without --no-rollback."
            )
            return target.about(name, [Finding.warning("", message, code="blocked")])
        if not declared:
            raise_if_any(target.declared.problems)
            raise _stranded(target, name, block, [])
        move = await _mend(target, name, block, packages, pins_it)
    except NodeClassError as error:
        return target.about(name, error.problems)
    if file and in_file and not renders and target.deploy_branch:
        message = f"{file.place} still holds {block.label}, and a merge would deploy it. Run this again with --render."
        return [move, *target.about(name, [Finding.warning("", message, code="blocked")])]
    return [move]


def _not_rewritten(file: ClassState, block: Block) -> Finding:
    message = f"{file.place} holds {block.label}, and only the program can tell what it should hold"
    hint = "Run `nodeclass render`. If its class is gone, delete the file."
    return Finding("", message, hint, code="render-needs-program")


async def _is_covered(target: EnvironmentData, name: str, images: ImageSet | None, block: Block) -> bool:
    """A release's own images tell by their names, so an environment that it spares needs no AWS credentials."""
    if not images or block_on_any(images, [block]):
        return bool(images)
    if name not in target.declared.classes or (
        block.release and all(read_name(image.name).release for image in images.images.values())
    ):
        return False
    settings, scope = await target.prepared(name)
    await target.check_account(name, scope)
    found = list((await scope.catalogue.images(list(images.ids.values()))).values())
    return bool(
        await find_bans(found, block_bans([block]), scope.catalogue, must_read="excluded-copy" not in settings.waive)
    )


async def _mend(target: EnvironmentData, name: str, block: Block, packages: PackageSource, pins_it: bool) -> PinChange:
    settings, scope = await target.prepared(name)
    await target.check_account(name, scope)
    deployed, unaided = target.deployed.get(name), None

    if not pins_it:
        with suppress(NodeClassError):
            unaided = await with_withdrawal(await _as_it_stands(target, name, settings), packages)
        # A pin is there if this has run before. A floating class may also be about to take something new and untried.
        if unaided and (unaided.pin or not (unaided.change.kind == "upgrade" or _moves_to_withdrawn(unaided))):
            return unaided

    if not deployed:
        raise _stranded(target, name, block, [])
    passed, last_resort = list[str](), None
    for entry in deployed.history:
        if why := why_not_again(entry, replace(deployed, file=None), settings):
            passed.append(f"{entry.label} {why}")
            continue
        try:
            move = await go_back(target, name, entry, settings, scope)
        except NodeClassError as error:
            # A failed call is no reason to go further back.
            if not set(error.codes) <= _UNUSABLE:
                raise
            passed.append(error.problems[0].message)
            continue
        move = await with_withdrawal(move, packages)
        if _moves_to_withdrawn(move):
            passed.append(f"AWS withdrew {entry.label}")
            last_resort = last_resort or move
            continue
        notes = [passed_over(entry, passed)] if passed[1:] else []
        return move.with_notices(target.about(name, notes))
    # Images that have run here are better than those that are known to be bad.
    if found := last_resort or unaided:
        return found
    raise _stranded(target, name, block, [*passed, *([deployed.history_gap.message] if deployed.history_gap else ())])


def _moves_to_withdrawn(change: PinChange) -> bool:
    """Return whether the change takes a withdrawn release. Staying on one replaces no node, so that does not count."""
    stays = change.deployed and change.images and change.deployed.ids == change.images.ids
    return bool(change.withdrawal) and not stays


async def _as_it_stands(target: EnvironmentData, name: str, settings: SelectionSettings) -> PinChange:
    """No change of pin, but the images that the next update takes, so that they can be rendered and named."""
    evaluation = await target.evaluate(name)
    pin = old_pin_of(name, target.pins)[0]
    running = target.deployed[name].current if name in target.deployed else None
    warnings = target.about(name, [notice for notice in evaluation.notices if notice.severity == "warning"])
    return PinChange(name, pin, False, running, pin, evaluation.state, settings, warnings)


def _stranded(target: EnvironmentData, name: str, block: Block, passed: Sequence[str]) -> NodeClassError:
    command = target.info.command("pin", name)
    return NodeClassError.of(
        "",
        "; ".join([f"stays on {block.label}, as it has no earlier images to go back to", *passed]),
        f"Run `{command}`, which passes over the block. If its terms name these very images, change them first.",
        code="no-earlier-images",
        facts={"command": command},
    )
