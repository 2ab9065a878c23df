"""What the commands that write pins share, and the plans of `pin` and `unpin`. All classes move, or none."""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

from nodeclass_provider.findings import Finding, NodeClassError, gather_all, raise_if_any, suggest
from nodeclass_provider.images.choice import Choice
from nodeclass_provider.images.selection import Scope, alias_resolver, describe, resolve
from nodeclass_provider.lifecycle.changes import Change
from nodeclass_provider.lifecycle.environment import EnvironmentData
from nodeclass_provider.lifecycle.history import was_rolled_back
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.evaluate import lost_architectures
from nodeclass_provider.packages.source import PackageSource, doubt_about, withdrawals_of
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.stored.images import ImageSet
from nodeclass_provider.stored.pins import Pin, check_pin_format, read_pin, selectors_digest


@dataclass(frozen=True)
class PinChange:
    """One class's pin before and after, with the images that the next update then delivers."""

    name: str
    old_pin: Pin | None
    old_pin_is_damaged: bool
    deployed: ImageSet | None
    pin: Pin | None
    """None removes it."""
    planned: ClassState | None = None
    settings: SelectionSettings | None = None
    notices: Sequence[Finding] = ()
    soak: timedelta | None = None
    """Of a promotion: how long the source ran these images."""

    @property
    def images(self) -> ImageSet | None:
        return self.planned.images if self.planned else None

    @property
    def before(self) -> ImageSet | None:
        """What the class holds now. State knows more about the same images than a pin does."""
        pinned = self.old_pin.as_image_set() if self.old_pin else None
        return self.deployed if self.deployed and (not pinned or pinned.ids == self.deployed.ids) else pinned

    @property
    def change(self) -> Change:
        old = ClassState(self.before, pinned=bool(self.old_pin), alias=bool(self.planned and self.planned.alias))
        return Change("", self.name, old, replace(old, images=self.images, pinned=bool(self.pin)))

    @property
    def changes_the_file(self) -> bool:
        return self.old_pin_is_damaged or self.pin != self.old_pin

    @property
    def changes_images(self) -> bool:
        return not (self.before and self.images and self.before.ids == self.images.ids)


@dataclass(frozen=True)
class PinPlan:
    """What a command does to the pins of one environment, from its planning to its report."""

    target: EnvironmentData
    changes: Sequence[PinChange] = ()
    notices: Sequence[Finding] = ()
    problems: Sequence[Finding] = ()
    """Why other classes do not move, in a command that moves each class for itself."""
    waits: Mapping[str, Sequence[Finding]] = field(default_factory=dict)
    """By class, why a wave does not take the newest images yet."""
    manifests: Sequence[str] = ()
    """The manifests that change with the pins. Writing the plan fills this in."""
    is_rendered: bool = False

    @property
    def pins(self) -> dict[str, Pin | None]:
        """The pins to write, by class. None removes one."""
        return {change.name: change.pin for change in self.changes if change.changes_the_file}

    @property
    def all_notices(self) -> list[Finding]:
        return [*(notice for change in self.changes for notice in change.notices), *self.notices]


def old_pin_of(name: str, pins: Mapping[str, object]) -> tuple[Pin | None, bool]:
    """The pin, and whether it is damaged."""
    try:
        return read_pin(pins[name], repair="") if name in pins else None, False
    except NodeClassError:
        return None, True


async def move_to(
    target: EnvironmentData, name: str, choice: Choice, settings: SelectionSettings, scope: Scope
) -> PinChange:
    """The pin is tried exactly as the next update will use it."""
    check_pin_format(target.pins.get(name))  # or we would write over what a colleague's newer release stored
    is_secret = target.declared.classes[name].record.secret_selectors
    selectors = selectors_digest(settings.selectors) if is_secret else settings.selectors
    pin = Pin.of(await describe(choice, settings, scope), selectors)
    evaluation = await target.evaluate(name, pin)
    deployed = target.deployed[name].current if name in target.deployed else None
    said = target.about(name, [*choice.notices, *evaluation.notices])
    return PinChange(name, *old_pin_of(name, target.pins), deployed, pin, evaluation.state, settings, said)


def named_classes(target: EnvironmentData, names: Sequence[str]) -> list[str]:
    """Those that hold the pins of these classes, or of all."""
    classes = target.declared.classes
    missing = [name for name in names or target.deployed if name not in classes]
    if missing or not classes:
        # A program that failed may not have come as far as these.
        raise_if_any(target.declared.problems)
    if not classes:
        hint = "Call from_config() and set nodeclass:classes, or declare a NodeClass or a nodeclass_deployment."
        raise NodeClassError.of("", f"the program declares no class in {target.name}", hint, code="no-classes")
    raise_if_any(
        Finding("", f"is no class of {target.name}", suggest(name, classes), code="no-such-class", place=name)
        for name in names
        if name not in classes
    )
    return list(
        dict.fromkeys(each for name in names or sorted(classes) for each in classes[name].record.follows or [name])
    )


def loose_ends(target: EnvironmentData, moved: Collection[str]) -> list[Finding]:
    """What the next update will meet beside these pins."""
    classes = target.declared.classes
    notices = [
        Finding.note(
            "",
            f"takes its images from {' and '.join(found.record.follows)}, whose pin holds it.",
            code="follows",
            place=name,
        )
        for name, found in classes.items()
        if set(found.record.follows) & set(moved)
    ]
    notices += [problem.as_warning() for problem in target.declared.problems]
    for name in sorted(target.pins.keys() - classes.keys()) if target.declared.is_complete else ():
        message = "is pinned, but no class has this name. Rename the pin, or remove it with `nodeclass unpin`."
        notices.append(Finding.warning("", message, code="pin-unused", place=name))
    return notices


def left_alone(names: Iterable[str], why: str) -> list[Finding]:
    listed = list(names)
    message = f"left as they are, {why}: {', '.join(listed)}."
    return [Finding.note("", message, code="left-alone", facts={"classes": listed})] if listed else []


async def plan_pin(
    target: EnvironmentData, names: Sequence[str], release: str | None, allow: Collection[str] = ()
) -> PinPlan:
    wanted, others = named_classes(target, names), list[str]()
    if release and not names:
        fitting = [name for name in wanted if _may_take(target, name, release)]
        # With none, each class says why it cannot take that release.
        wanted, others = fitting or wanted, [name for name in wanted if fitting and name not in fitting]
    moves = await gather_all(_pin(target, name, release, allow) for name in wanted)
    return PinPlan(
        target, moves, [*loose_ends(target, wanted), *left_alone(others, f"as {release} is no release of theirs")]
    )


def _may_take(target: EnvironmentData, name: str, release: str) -> bool:
    if not (settings := target.declared.classes[name].settings):
        return True
    return bool(settings.spec.alias and settings.spec.alias.family.parse_release(release.strip().lower()))


async def _pin(target: EnvironmentData, name: str, release: str | None, allow: Collection[str]) -> PinChange:
    with target.concerning(name):
        settings, scope = await target.prepared(name)
        kubernetes = await scope.kubernetes()
        if release:
            choice = await alias_resolver(settings, kubernetes, scope.catalogue, scope.now).for_pin(release)
        else:
            choice = await resolve(settings, kubernetes, scope.catalogue, scope.now)
        move = await move_to(target, name, choice, settings, scope)
        raise_if_any(lost_architectures(move.deployed, move.images, settings))
        if not (release or "rolled-back" in allow or _is_newly_named(move, settings)):
            _refuse_a_return(target, move)
        return move


def _is_newly_named(move: PinChange, settings: SelectionSettings) -> bool:
    """Whether somebody has just written these very images into the selectors."""
    is_exact = all(term.id or (term.alias and term.alias.release) for term in settings.spec.ami_selector_terms)
    return is_exact and not (
        move.old_pin and move.pin and move.old_pin.made_for.selectors == move.pin.made_for.selectors
    )


def _refuse_a_return(target: EnvironmentData, move: PinChange) -> None:
    deployed, images = target.deployed.get(move.name), move.images
    if deployed and images and move.changes_images and was_rolled_back(images, deployed, target.pinned(move.name)):
        again = f"--release {images.release}" if move.settings and move.settings.spec.alias else "--allow rolled-back"
        raise NodeClassError.of(
            "",
            f"its selectors give {images.label}, which {target.name} rolled back from",
            f"Add it to exclude. Or, to take it again, add {again}.",
            code="rolled-back",
            facts={"images": images.ids, "release": images.release},
        )


def plan_unpin(target: EnvironmentData, names: Sequence[str]) -> PinPlan:
    environment, pins, require_pins = target.name, target.pins, target.declared.require_pins
    raise_if_any(
        Finding("", f"has no pin in {environment}", suggest(name, pins), code="no-such-pin", place=name)
        for name in names
        if name not in pins
    )
    moves = [PinChange(name, *old_pin_of(name, pins), None, None) for name in dict.fromkeys(names) or sorted(pins)]
    message = f"is on in {environment}, so the next update fails for as long as a class that still exists has no pin."
    return PinPlan(
        target,
        moves,
        [Finding.warning("nodeclass:requirePins", message, code="pin-missing")] if moves and require_pins else [],
    )


WITHDRAWN_RELEASE = "withdrawn-release"


async def without_withdrawn(
    plan: PinPlan, source: PackageSource, allow: Collection[str], *, leave: bool = False
) -> PinPlan:
    """With `leave`, a class that is refused stays as it is, and the others move."""
    found = await asyncio.gather(
        *(withdrawals_of(move.images.images.values() if move.images else (), source) for move in plan.changes)
    )
    moves: list[PinChange] = []
    refusals: list[Finding] = []
    notices: list[Finding] = []
    for move, releases in zip(plan.changes, found, strict=True):
        if move.settings and WITHDRAWN_RELEASE in move.settings.waive:
            moves.append(move)
            continue
        if move.changes_images:
            notices += [doubt_about(release, s) for release, s in releases.items() if s.doubt and s.is_asked]
        if not (release := next((release for release, withdrawal in releases.items() if withdrawal.withdrawn), None)):
            moves.append(move)
            continue
        problem = Finding("", f"AWS withdrew the release {release}", code=WITHDRAWN_RELEASE, facts={"release": release})
        problem = replace(problem, place=move.name)
        # Pinning what already runs replaces no node, and may be the first step of an incident.
        if move.changes_images and WITHDRAWN_RELEASE not in allow:
            lift = f"To take it anyway, add --allow {WITHDRAWN_RELEASE}, or --force."
            hint = f"Add it to exclude, or take another release. {lift}"
            refusals.append(replace(problem, hint=hint))
        elif any(notice.code == WITHDRAWN_RELEASE for notice in move.notices):
            moves.append(move)
        else:
            warning = replace(problem, hint="Move to another.").as_warning()
            moves.append(replace(move, notices=[*move.notices, warning]))
    raise_if_any(() if leave else refusals)
    left = [problem.as_warning("left as it is: ") for problem in refusals]
    return replace(plan, changes=moves, notices=[*plan.notices, *left, *dict.fromkeys(notices)])
