"""Carries an errand out for one class. Pure, like the planning that it calls."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from nodeclass_provider.core.images.resolver import alias_resolver, resolve
from nodeclass_provider.core.images.selection import Scope, Selection, describe, select
from nodeclass_provider.core.lifecycle.counterparts import Promotion, choose_again
from nodeclass_provider.core.nodeclass.plan import plan_class
from nodeclass_provider.model.catalogue import Image, health_of
from nodeclass_provider.model.choice import Choice
from nodeclass_provider.model.errands import Errand, Order, Report
from nodeclass_provider.model.findings import NodeClassError, Notice, Problem
from nodeclass_provider.model.pins import Pin, read_pin, selectors_digest
from nodeclass_provider.model.records import ImageRecord, ImageSet
from nodeclass_provider.model.settings import ClassSettings, SelectionSettings


@dataclass(frozen=True)
class Assignment:
    name: str
    settings: SelectionSettings
    scope: Scope
    unknown: Sequence[str] = ()
    selectors_are_secret: bool = False


async def carry_out(errand: Errand, assignment: Assignment) -> Report:
    """A class's problems go into its report, so that they hide no other class."""
    try:
        if errand.task == "review":
            return await _as_up_would(assignment, assignment.scope)
        if errand.task == "status":
            return await _status(errand, assignment)
        if (order := errand.orders.get(assignment.name, errand.others)) is not None:
            return await _new_pin(errand, order, assignment)
    except NodeClassError as error:
        return Report(name=assignment.name, problems=list(error.problems))
    return Report(name=assignment.name)


async def _as_up_would(assignment: Assignment, scope: Scope) -> Report:
    selection: Selection
    notices: Sequence[Notice]
    node_settings = None
    if isinstance(assignment.settings, ClassSettings):
        plan = await plan_class(assignment.name, assignment.settings, scope)
        selection, notices, node_settings = plan.selection, plan.notices, plan.node_settings
    else:
        selection = await select(assignment.settings, scope)
        notices = selection.notices
    return Report(
        name=assignment.name,
        unknown=list(assignment.unknown),
        notices=list(notices),
        images=selection.images,
        pin=None if scope.pin is None else read_pin(scope.pin, repair=scope.repair),
        node_settings=node_settings,
    )


async def _new_pin(errand: Errand, order: Order, assignment: Assignment) -> Report:
    settings, scope = assignment.settings, assignment.scope
    choice = await _choose(errand, order, assignment)
    selectors = selectors_digest(settings.selectors) if assignment.selectors_are_secret else settings.selectors
    pin = Pin.of(await describe(choice, settings, scope), selectors)
    # The pin is tried exactly as the next `up` will use it, with every check.
    report = await _as_up_would(assignment, replace(scope, pin=pin.to_plain()))
    return report.model_copy(update={"notices": [*choice.notices, *report.notices]})


async def _choose(errand: Errand, order: Order, assignment: Assignment) -> Choice:
    settings, scope = assignment.settings, assignment.scope
    kubernetes = await scope.kubernetes()
    if order.images and errand.task == "rollback":
        return await choose_again(order.images, settings, scope.catalogue)
    if order.images:
        promotion = Promotion(order.images, settings, kubernetes, scope.catalogue, scope.now)
        return await promotion.choose(running=errand.deployed.get(assignment.name), force=errand.force)
    if order.release:
        resolver = alias_resolver(settings, kubernetes, scope.catalogue, scope.now)
        return await resolver.for_pin(order.release)
    return await resolve(settings, kubernetes, scope.catalogue, scope.now)


async def _status(errand: Errand, assignment: Assignment) -> Report:
    """Each part that can be had is reported, whatever becomes of the others."""
    settings, scope = assignment.settings, assignment.scope
    problems: list[Problem] = []
    pinned = available = None
    try:
        pinned = None if scope.pin is None else read_pin(scope.pin, repair=scope.repair).as_image_set()
    except NodeClassError as error:
        problems += error.problems
    try:
        choice = await resolve(settings, await scope.kubernetes(), scope.catalogue, scope.now)
        available = await describe(choice, settings, scope)
    except NodeClassError as error:
        problems += error.problems

    current = errand.deployed.get(assignment.name)
    here = (await scope.catalogue.region(), await scope.catalogue.account())
    if current and (current.region, current.account) != here:
        message = f"was deployed in {current.region} for account {current.account}, not in {await scope.place()}"
        problems.append(Problem("", message, "Use that account's credentials."))
        return Report(name=assignment.name, problems=problems, pinned=pinned)

    ids = [image.id for images in (current, pinned) if images for image in images.images.values()]
    found = await scope.catalogue.images(ids)
    return Report(
        name=assignment.name,
        problems=problems,
        images=available,
        current=current and _as_of_today(current, found),
        pinned=pinned and _as_of_today(pinned, found),
        health={image_id: health_of(found.get(image_id), scope.now) for image_id in ids},
    )


def _as_of_today(images: ImageSet, found: Mapping[str, Image]) -> ImageSet:
    today = {slot: ImageRecord.of(found[i.id]) if i.id in found else i for slot, i in images.images.items()}
    return images.model_copy(update={"images": today})
