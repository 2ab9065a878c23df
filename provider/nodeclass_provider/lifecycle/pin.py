"""Plans `pin` and `unpin`, and holds what all commands that write pins share."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

from nodeclass_provider.findings import Finding, NodeClassError, gather_all, placed, raise_if_any, suggest
from nodeclass_provider.images.bans import Ban, ban_on_any, bans_of, withdrawal_bans
from nodeclass_provider.images.choice import Choice
from nodeclass_provider.images.details import records_for
from nodeclass_provider.images.selection import Scope, alias_resolver, describe, resolve
from nodeclass_provider.lifecycle.changes import Change
from nodeclass_provider.lifecycle.environment import EnvironmentData
from nodeclass_provider.lifecycle.history import direction, was_rolled_back
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.evaluate import lost_architectures
from nodeclass_provider.manifest.ssh_keys import key_change
from nodeclass_provider.packages.source import PackageSource, withdrawal_unknown_note, withdrawals_of
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.families import release_order
from nodeclass_provider.stored.images import ImageRecord, ImageSet
from nodeclass_provider.stored.pins import Pin, check_pin_format, read_pin, selectors_digest

WITHDRAWN_RELEASE = "withdrawn-release"


@dataclass(frozen=True)
class PinChange:
    """One class's pin before and after, with the images that the next update then delivers."""

    name: str
    old_pin: Pin | None
    old_pin_is_damaged: bool
    deployed: ImageSet | None
    pin: Pin | None
    """The new pin, or None to remove it."""
    planned: ClassState | None = None
    """The class as the next update delivers it with the new pin."""
    settings: SelectionSettings | None = None
    notices: Sequence[Finding] = ()
    soak: timedelta | None = None
    """In a promotion, this is how long the source ran these images."""
    withdrawal: Ban | None = None
    """The ban on the new images if AWS withdrew their release. `with_withdrawal` looks this up."""
    records: Mapping[str, ImageRecord] = field(default_factory=dict)
    """What EC2 says of the old images, by id. A pin or a manifest has neither their dates nor their originals."""

    def with_notices(self, notices: Iterable[Finding]) -> PinChange:
        return replace(self, notices=[*self.notices, *notices])

    @property
    def images(self) -> ImageSet | None:
        return self.planned.images if self.planned else None

    @property
    def before(self) -> ImageSet | None:
        """Return the images that the class holds now: its pin's, or else the deployed ones."""
        pinned = self.old_pin.as_image_set() if self.old_pin else None
        # State knows more about the same images than a pin does.
        if self.deployed and (not pinned or pinned.ids == self.deployed.ids):
            return self.deployed.described_by(self.records)
        return pinned.described_by(self.records) if pinned else None

    @property
    def change(self) -> Change:
        """Return this change as a review would show it."""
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
    """Why other classes do not change, in a command in which one class's problem stops no other."""
    waits: Mapping[str, Sequence[Finding]] = field(default_factory=dict)
    """The reasons why a class does not take the newest images yet, by class."""
    manifests: Sequence[str] = ()
    """The manifests that change with the pins. Writing the plan fills this in."""
    is_rendered: bool = False

    @property
    def pins(self) -> dict[str, Pin | None]:
        """Return the pins to write, by class. None removes one."""
        return {change.name: change.pin for change in self.changes if change.changes_the_file}

    @property
    def all_notices(self) -> list[Finding]:
        of_changes = [notice for change in self.changes for notice in change.notices]
        # A doubt about a release is the same for every class that takes it.
        return list(dict.fromkeys([*of_changes, *self.notices]))


def old_pin_of(name: str, pins: Mapping[str, object]) -> tuple[Pin | None, bool]:
    """Return the class's pin if it has a readable one, and whether its pin is damaged."""
    try:
        return read_pin(pins[name], repair="") if name in pins else None, False
    except NodeClassError:
        return None, True


async def plan_pin_change(
    target: EnvironmentData, name: str, choice: Choice, settings: SelectionSettings, scope: Scope
) -> PinChange:
    """Return the change that pins these images, after evaluating the class as the next update will."""
    check_pin_format(target.pins.get(name))  # or we would write over what a colleague's newer release stored
    is_secret = target.declared.classes[name].record.secret_selectors
    selectors = selectors_digest(settings.selectors) if is_secret else settings.selectors
    pin = Pin.of(await describe(choice, settings, scope), selectors)
    evaluation = await target.evaluate(name, pin)
    deployed = target.deployed[name].current if name in target.deployed else None
    notices = target.about(name, [*choice.notices, *evaluation.notices, *_key_warnings(target, name, evaluation.state)])
    change = PinChange(name, *old_pin_of(name, target.pins), deployed, pin, evaluation.state, settings, notices)
    before = change.before
    # A release tells the direction by itself, so for one of those only a missing owner is worth a request.
    if before and change.changes_images and not (before.release and all(i.owner for i in before.images.values())):
        return replace(change, records=await records_for([before], scope.catalogue))
    return change


def _key_warnings(target: EnvironmentData, name: str, planned: ClassState) -> list[Finding]:
    """Return a warning if the key pair was replaced under its name, which nothing in the settings shows."""
    held = target.declared.classes[name].file or target.deployed.get(name)
    change = key_change(held, planned) if held and target.depth == "program" else None
    return [replace(change, message=f"{change.message}, which replaces every node.")] if change else []


async def with_withdrawal(change: PinChange, packages: PackageSource) -> PinChange:
    """Ask the release notes about the new images. A withdrawal adds a ban and a warning, and a doubt adds a note."""
    waive = change.settings.waive if change.settings else ()
    if not change.images or WITHDRAWN_RELEASE in waive:
        return change
    releases = await withdrawals_of(change.images.images.values(), packages)
    withdrawn = [release for release, found in releases.items() if found.withdrawn]
    ban = ban_on_any(change.images, withdrawal_bans(withdrawn, waive))
    notices = []
    if ban and not any(notice.code == WITHDRAWN_RELEASE for notice in change.notices):
        notices += placed(change.name, [_withdrawal_finding(ban, "Move to another.").as_warning()])
    if change.changes_images:
        notices += [
            withdrawal_unknown_note(release, found)
            for release, found in releases.items()
            if found.unknown_because and found.is_asked
        ]
    return replace(change, withdrawal=ban).with_notices(notices)


def withdrawal_refusals(change: PinChange, hint: str) -> list[Finding]:
    """Return the refusal of a change to a withdrawn release, if it is one."""
    # Pinning what already runs replaces no node, and may be the first step of an incident.
    if not (change.withdrawal and change.changes_images):
        return []
    return [_withdrawal_finding(change.withdrawal, hint)]


def _withdrawal_finding(ban: Ban, hint: str) -> Finding:
    return replace(ban.finding, field="", message=f"AWS withdrew the release {ban.release}", hint=hint)


def has_only_exact_terms(settings: SelectionSettings) -> bool:
    """Return whether each term is an id or a dated alias, and so gives the same images on every day."""
    return all(term.id or (term.alias and term.alias.release) for term in settings.spec.ami_selector_terms)


def names_for_option(deployments: Iterable[ImageSet]) -> str:
    """List deployments as `--to` and `--release` take them: each by its release, or else by one of its images."""
    return ", ".join(dict.fromkeys(each.label.partition(", ")[0] for each in deployments))


def named_classes(target: EnvironmentData, names: Sequence[str]) -> list[str]:
    """Return the classes that hold the pins of these classes, or of all.

    A class that takes its images from selections is held by their pins. An unknown name raises an error.
    """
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
    pin_holders: list[str] = []
    for name in names or sorted(classes):
        pin_holders += classes[name].record.follows or [name]
    return list(dict.fromkeys(pin_holders))


def notices_beside_pins(target: EnvironmentData, moved: Collection[str]) -> list[Finding]:
    """Return notices on classes that follow these pins, on unused pins, and on the environment's own problems."""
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
    if target.declared.is_complete:
        for name in sorted(target.pins.keys() - classes.keys()):
            unpin = target.info.command("unpin", name)
            message = f"is pinned, but no class has this name. Rename the pin, or remove it with `{unpin}`."
            notices.append(Finding.warning("", message, code="pin-unused", place=name))
    return notices


def left_alone(names: Iterable[str], why: str) -> list[Finding]:
    """Return one note that lists the classes which a command leaves as they are, or none if there are none."""
    listed = list(names)
    message = f"left as they are, {why}: {', '.join(listed)}."
    return [Finding.note("", message, code="left-alone", facts={"classes": listed})] if listed else []


async def plan_pin(
    target: EnvironmentData,
    names: Sequence[str],
    release: str | None,
    packages: PackageSource,
    allow: Collection[str] = (),
) -> PinPlan:
    """Plan pins for these classes, or for all, to `release` or else to what their selectors give now."""
    wanted, others = named_classes(target, names), list[str]()
    fitting = [name for name in wanted if _may_take(target, name, release)] if release and not names else []
    # If no class can take the release, all are tried, so that each says why it cannot.
    if fitting:
        wanted, others = fitting, [name for name in wanted if name not in fitting]
    changes = await gather_all(_pin(target, name, release, packages, allow) for name in wanted)
    notices = [
        *notices_beside_pins(target, wanted),
        *left_alone(others, f"as {release} is not a release of their alias"),
    ]
    return PinPlan(target, changes, notices)


def _may_take(target: EnvironmentData, name: str, release: str) -> bool:
    """Return whether the release could be one of this class's family. With unknown settings, it could."""
    if not (settings := target.declared.classes[name].settings):
        return True
    return bool(settings.spec.alias and settings.spec.alias.family.parse_release(release.strip().lower()))


async def _pin(
    target: EnvironmentData, name: str, release: str | None, packages: PackageSource, allow: Collection[str]
) -> PinChange:
    with target.concerning(name):
        settings, scope = await target.prepared(name)
        kubernetes = await scope.kubernetes()
        if release:
            choice = await alias_resolver(settings, kubernetes, scope.catalogue, scope.now).for_pin(release)
        else:
            choice = await resolve(settings, kubernetes, scope.catalogue, scope.now)
        change = await plan_pin_change(target, name, choice, settings, scope)
        raise_if_any(lost_architectures(change.deployed, change.images, settings))
        if not (release or "rolled-back" in allow or _is_newly_named(change, settings)):
            _refuse_rolled_back_images(target, change)
        if not (release or "downgrade" in allow):
            await _refuse_unnamed_downgrade(target, change, settings, packages)
        change = await with_withdrawal(change, packages)
        if WITHDRAWN_RELEASE not in allow:
            # `exclude` makes terms step back only if they do not name the release themselves.
            is_named = release or has_only_exact_terms(settings)
            step = "Name another release" if is_named else "To pass over it, add it to exclude"
            raise_if_any(withdrawal_refusals(change, f"{step}. To take it anyway, add --allow {WITHDRAWN_RELEASE}."))
        return change


def _is_newly_named(change: PinChange, settings: SelectionSettings) -> bool:
    """Return whether somebody has just written these very images into the selectors."""
    old, new = change.old_pin, change.pin
    has_same_selectors = old and new and old.made_for.selectors == new.made_for.selectors
    return has_only_exact_terms(settings) and not has_same_selectors


async def _refuse_unnamed_downgrade(
    target: EnvironmentData, change: PinChange, settings: SelectionSettings, packages: PackageSource
) -> None:
    """Refuse older images that nobody asked for, as a dated alias gives once promotions have passed it."""
    old, before, images = change.old_pin, change.before, change.images
    if not (old and before and images) or direction(before, images) != "downgrade":
        return
    if before.release and images.release and release_order(images.release) >= release_order(before.release):
        return  # Only the Kubernetes version goes back, as the settings ask.
    if _has_other_terms(old, settings) or await _must_be_left(target, change.name, before, packages):
        return
    keep = f"To stay on {before.release}, add --release {before.release}. " if settings.spec.alias else ""
    go_back = f"--release {images.release}" if settings.spec.alias else "--allow downgrade"
    raise NodeClassError.of(
        "",
        f"its selectors give {images.label}, which is older than the pinned {before.label}",
        f"{keep}To go back, add {go_back}.",
        code="downgrade",
        facts={"images": images.ids, "release": images.release, "pinnedRelease": before.release},
    )


def _has_other_terms(pin: Pin, settings: SelectionSettings) -> bool:
    """Return whether the selector terms were edited since the pin was made. Of secret ones, any edit counts."""
    made_for = pin.made_for.selectors
    terms = settings.selectors.partition("; ")[0]
    return made_for != selectors_digest(settings.selectors) and made_for.partition("; ")[0] != terms


async def _must_be_left(target: EnvironmentData, name: str, pinned: ImageSet, packages: PackageSource) -> bool:
    """Return whether the pinned images are blocked, excluded, withdrawn or gone, which is a reason to go back."""
    settings, _ = await target.prepared(name)
    if ban_on_any(pinned, bans_of(settings)):
        return True
    if any(found.withdrawn for found in (await withdrawals_of(pinned.images.values(), packages)).values()):
        return True
    try:
        await target.evaluate(name)
    except NodeClassError as error:
        return bool({"blocked", "excluded", "image-unavailable"} & set(error.codes))
    return False


def _refuse_rolled_back_images(target: EnvironmentData, change: PinChange) -> None:
    deployed, images = target.deployed.get(change.name), change.images
    if deployed and images and change.changes_images and was_rolled_back(images, deployed, target.pinned(change.name)):
        option = (
            f"--release {images.release}" if change.settings and change.settings.spec.alias else "--allow rolled-back"
        )
        raise NodeClassError.of(
            "",
            f"its selectors give {images.label}, which {target.name} rolled back from",
            f"To pass over it, add it to exclude. To take it again, add {option}.",
            code="rolled-back",
            facts={"images": images.ids, "release": images.release},
        )


def plan_unpin(target: EnvironmentData, names: Sequence[str]) -> PinPlan:
    """Plan to remove the pins of these classes, or all pins."""
    environment, pins, require_pins = target.name, target.pins, target.declared.require_pins
    raise_if_any(
        Finding("", f"has no pin in {environment}", suggest(name, pins), code="no-such-pin", place=name)
        for name in names
        if name not in pins
    )
    changes = [PinChange(name, *old_pin_of(name, pins), None, None) for name in dict.fromkeys(names) or sorted(pins)]
    if not (changes and require_pins):
        return PinPlan(target, changes)
    message = f"is on in {environment}, so the next update fails for as long as a class that still exists has no pin."
    return PinPlan(target, changes, [Finding.warning("nodeclass:requirePins", message, code="pin-missing")])
