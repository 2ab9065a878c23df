"""What the commands that write pins share, and the plans of `pin` and `unpin`. All classes move, or none."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from nodeclass_provider.findings import Finding, NodeClassError, gather_all, raise_if_any, suggest
from nodeclass_provider.images.choice import Choice
from nodeclass_provider.images.resolver import alias_resolver, resolve
from nodeclass_provider.images.selection import Scope, describe
from nodeclass_provider.lifecycle.changes import Change
from nodeclass_provider.lifecycle.environment import Planned, Side
from nodeclass_provider.lifecycle.history import was_rolled_back
from nodeclass_provider.lifecycle.losses import lost_architectures
from nodeclass_provider.lifecycle.reading import Reading
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.stored.images import ImageSet
from nodeclass_provider.stored.pins import Pin, check_pin_format, read_pin, selectors_digest


@dataclass(frozen=True)
class PinMove:
    name: str
    old_pin: Pin | None
    old_pin_is_damaged: bool
    deployed: ImageSet | None
    pin: Pin | None
    """None removes it."""
    planned: Planned | None = None
    settings: SelectionSettings | None = None
    notices: Sequence[Finding] = ()
    soak: timedelta | None = None
    """Of a promotion: how long the source ran these images."""

    @property
    def images(self) -> ImageSet | None:
        return self.planned.side.images if self.planned else None

    @property
    def before(self) -> ImageSet | None:
        """What the class holds now. State knows more about the same images than a pin does."""
        pinned = self.old_pin.as_image_set() if self.old_pin else None
        return self.deployed if self.deployed and (not pinned or pinned.ids == self.deployed.ids) else pinned

    @property
    def change(self) -> Change:
        old = Side(self.before, pinned=bool(self.old_pin), alias=bool(self.planned and self.planned.side.alias))
        return Change("", self.name, old, replace(old, images=self.images, pinned=bool(self.pin)))

    @property
    def changes_the_file(self) -> bool:
        return self.old_pin_is_damaged or self.pin != self.old_pin

    @property
    def changes_images(self) -> bool:
        return not (self.before and self.images and self.before.ids == self.images.ids)


@dataclass(frozen=True)
class PinPlan:
    moves: Sequence[PinMove]
    notices: Sequence[Finding] = ()
    problems: Sequence[Finding] = ()
    """Why other classes do not move, in a command that moves each class for itself."""

    @property
    def changes(self) -> dict[str, Pin | None]:
        return {move.name: move.pin for move in self.moves if move.changes_the_file}

    @property
    def all_notices(self) -> list[Finding]:
        return [*(notice for move in self.moves for notice in move.notices), *self.notices]


def old_pin_of(name: str, pins: Mapping[str, object]) -> tuple[Pin | None, bool]:
    """The pin, and whether it is damaged."""
    try:
        return read_pin(pins[name], repair="") if name in pins else None, False
    except NodeClassError:
        return None, True


async def move_to(target: Reading, name: str, choice: Choice, settings: SelectionSettings, scope: Scope) -> PinMove:
    """The pin is tried exactly as the next update will use it."""
    check_pin_format(target.pins.get(name))  # or we would write over what a colleague's newer release stored
    is_secret = target.declared.classes[name].record.secret_selectors
    selectors = selectors_digest(settings.selectors) if is_secret else settings.selectors
    pin = Pin.of(await describe(choice, settings, scope), selectors)
    planned, notices = await target.planned(name, settings, replace(scope, pin=pin.to_plain()))
    deployed = target.deployed[name].current if name in target.deployed else None
    said = target.about(name, [*choice.notices, *notices])
    return PinMove(name, *old_pin_of(name, target.pins), deployed, pin, planned, settings, said)


def named_classes(target: Reading, names: Sequence[str]) -> list[str]:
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


def loose_ends(target: Reading, moved: Collection[str]) -> list[Finding]:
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


async def plan_pin(target: Reading, names: Sequence[str], release: str | None, allow: Collection[str] = ()) -> PinPlan:
    wanted, others = named_classes(target, names), list[str]()
    if release and not names:
        fitting = [name for name in wanted if _may_take(target, name, release)]
        # With none, each class says why it cannot take that release.
        wanted, others = fitting or wanted, [name for name in wanted if fitting and name not in fitting]
    moves = await gather_all(_pin(target, name, release, allow) for name in wanted)
    return PinPlan(moves, [*loose_ends(target, wanted), *left_alone(others, f"as {release} is no release of theirs")])


def _may_take(target: Reading, name: str, release: str) -> bool:
    if not (settings := target.declared.classes[name].settings):
        return True
    return bool(settings.spec.alias and settings.spec.alias.family.parse_release(release.strip().lower()))


async def _pin(target: Reading, name: str, release: str | None, allow: Collection[str]) -> PinMove:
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


def _is_newly_named(move: PinMove, settings: SelectionSettings) -> bool:
    """Whether somebody has just written these very images into the selectors."""
    is_exact = all(term.id or (term.alias and term.alias.release) for term in settings.spec.ami_selector_terms)
    return is_exact and not (
        move.old_pin and move.pin and move.old_pin.made_for.selectors == move.pin.made_for.selectors
    )


def _refuse_a_return(target: Reading, move: PinMove) -> None:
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


def plan_unpin(environment: str, pins: Mapping[str, object], names: Sequence[str], *, require_pins: bool) -> PinPlan:
    raise_if_any(
        Finding("", f"has no pin in {environment}", suggest(name, pins), code="no-such-pin", place=name)
        for name in names
        if name not in pins
    )
    moves = [PinMove(name, *old_pin_of(name, pins), None, None) for name in dict.fromkeys(names) or sorted(pins)]
    message = f"is on in {environment}, so the next update fails for as long as a class that still exists has no pin."
    return PinPlan(
        moves, [Finding.warning("nodeclass:requirePins", message, code="pin-missing")] if moves and require_pins else []
    )


@dataclass(frozen=True)
class Written:
    """A plan that was carried out, or would be."""

    environment: str
    file: str
    deploy_command: str
    plan: PinPlan
    manifests: Sequence[str] = ()
    """Those that change with it."""
    deploy_branch: str | None = None
    option: str = ""
    """What names the environment to another command."""
    rendered: bool = False
