"""Works out each class's status: what is deployed, pinned and available, and where those disagree."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import chain

from nodeclass_provider.findings import Finding, NodeClassError, gather_all, placed
from nodeclass_provider.images.bans import ban_on_any, block_bans, block_on_any, exclude_bans, find_bans
from nodeclass_provider.images.catalogue import health_of
from nodeclass_provider.images.policy import EXPIRY_WARNING
from nodeclass_provider.images.selection import Scope, alias_resolver, both, describe, resolve
from nodeclass_provider.lifecycle.environment import EnvironmentData
from nodeclass_provider.lifecycle.history import direction, with_file
from nodeclass_provider.lifecycle.review import disagreement
from nodeclass_provider.lifecycle.turns import turn_at
from nodeclass_provider.manifest.compare import compare
from nodeclass_provider.manifest.evaluate import ClassDefinition
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.families import release_order
from nodeclass_provider.stored.images import Deployment, ImageRecord, ImageSet

CONDITIONS = ("outdated", "deprecated", "expiring", "unavailable", "diverged", "blocked", "age")


@dataclass(frozen=True)
class ClassStatus:
    """One row of `nodeclass status`."""

    name: str
    deployed: ImageSet | None
    pinned: ImageSet | None
    available: ImageSet | None
    """What the selectors give now or, for a pin that has passed its dated alias, a newer release."""
    health: Mapping[str, str] = field(default_factory=dict)
    problems: Sequence[Finding] = ()
    notices: Sequence[Finding] = ()
    is_removed: bool = False
    is_excluded: bool = False
    """Whether `exclude` has the deployed images."""
    settings_differ: bool = False
    settings_unread: bool = False
    """Whether a setting that may have changed could not be compared."""
    diverged: bool = False
    """Whether its file is missing, or is not what was deployed."""
    history: Sequence[Deployment] = ()
    history_cut_at: datetime | None = None
    block: Block | None = None
    """A block on its deployed or pinned images, or on those in its manifest."""
    is_blocked_in_cluster: bool = False
    """Whether its live class or one of its nodes has a blocked image, where the cluster was read."""
    rollout: str | None = None
    """How far the nodes have followed, where the cluster was read."""
    max_age: timedelta | None = None
    """The age above which the condition `age` holds."""

    def age_days(self, now: datetime) -> int | None:
        """Return the age of the oldest deployed image in whole days, or None if no date is known."""
        dates = [image.created for image in self.deployed.images.values() if image.created] if self.deployed else []
        return max(math.floor((now - min(dates)) / timedelta(days=1)), 0) if dates else None

    def deprecates(self) -> datetime | None:
        """Return when the first of the deployed images is deprecated, or None if none has such a date."""
        images = self.deployed.images.values() if self.deployed else ()
        return min((image.deprecates for image in images if image.deprecates), default=None)

    def was_too_old(self, moment: datetime, now: datetime) -> bool:
        """Return whether what was deployed at an earlier time was above `max_age` then, or may have been."""
        turn = turn_at(self.history, self.history_cut_at, moment, now)
        if self.max_age is None or not turn:
            return False
        return not turn.deployment or may_be_older(turn.deployment, self.max_age, moment)

    def conditions(self, now: datetime) -> list[str]:
        """Return the conditions of `--fail-on` that hold."""
        held, deprecates = self.deployed or self.pinned, self.deprecates()
        behind = held and self.available and direction(held, self.available) not in ("unchanged", "downgrade")
        applies = {
            "outdated": behind or self.is_excluded,
            "deprecated": "deprecated" in self.health.values() or (deprecates and deprecates <= now),
            # Also once the day has come: a gate must not turn green by being ignored for a month.
            "expiring": deprecates and deprecates - now <= EXPIRY_WARNING,
            "unavailable": set(self.health.values()) - {"available", "deprecated"},
            "diverged": self.diverged,
            "blocked": self.block or self.is_blocked_in_cluster,
            "age": self.max_age is not None and held and may_be_older(held, self.max_age, now),
        }
        return [condition for condition in CONDITIONS if applies[condition]]

    def state(self, now: datetime) -> list[str]:
        """Return the words of the state column: the conditions, and whether the class is current."""
        words = [*self.conditions(now), *(["excluded"] if self.is_excluded else [])]
        words = ["old" if word == "age" else word for word in words]
        if "deprecated" in words and "expiring" in words:
            words.remove("expiring")
        if self.problems:
            return words if "unavailable" in words else [*words, "error"]
        if self.is_removed:
            words.append("removed")
        elif not self.deployed or self.settings_differ or (self.pinned and self.pinned.ids != self.deployed.ids):
            words.append("pending")
        elif self.settings_unread:
            words.append("unknown")
        elif self.available and not words and direction(self.deployed, self.available) == "downgrade":
            words.append("ahead")
        return words or ["current" if self.available else "unknown"]


def may_be_older(images: ImageSet, max_age: timedelta, now: datetime) -> bool:
    """Return whether any of the images is older than this, or of unknown age."""
    return any(not image.created or now - image.created > max_age for image in images.images.values())


@dataclass(frozen=True)
class StackStatus:
    """The status of one environment's classes."""

    name: str
    classes: Sequence[ClassStatus]
    problems: Sequence[Finding] = ()
    notices: Sequence[Finding] = ()
    cluster: str | None = None
    deploy_command: str | None = None
    """The command that deploys it, or None where a merge does."""

    def awaits_update(self, now: datetime) -> bool:
        """Return whether an update has something to deploy.

        A floating class leaves a block with no change of pin, and a manifest that was rendered is ahead of state.
        Nodes that are still on a blocked image are no reason for one.
        """
        return any(
            each.block or "pending" in each.state(now) or "file-diverged" in {n.code for n in each.notices}
            for each in self.classes
        )

    @property
    def all_problems(self) -> list[Finding]:
        return placed(self.name, chain(self.problems, *(status.problems for status in self.classes)))

    @property
    def all_notices(self) -> list[Finding]:
        return placed(self.name, chain(self.notices, *(status.notices for status in self.classes)))


async def read_status(target: EnvironmentData) -> StackStatus:
    """Return the status of every class that is declared or deployed."""
    declared = target.declared
    # Without the program, a class in code that is not deployed yet shows only by its pin.
    names = target.deployed.keys() | declared.classes.keys()
    if not declared.is_complete:
        names |= target.pins.keys()
    classes = await gather_all(_status(target, name) for name in sorted(names))
    for file in declared.other_files:
        if block := block_on_any(file.images, target.info.blocks):
            classes.append(ClassStatus(str(file.place), file.images, None, None, is_removed=True, block=block))
    notices = []
    if unchecked := [name for name, found in declared.classes.items() if found.unchecked]:
        message = f"{', '.join(unchecked)}: these go by their settings as last deployed, as their code was not run."
        notices.append(Finding.note("", message, code="unchecked", facts={"classes": unchecked}))
    return StackStatus(target.name, classes, declared.problems, notices)


async def _status(target: EnvironmentData, name: str) -> ClassStatus:
    status = ClassStatus(name, None, target.pinned(name), None)
    if deployed := target.deployed.get(name):
        history, notice = with_file(deployed, target.now), disagreement(deployed)
        if not (deployed.file or deployed.is_merged) and (delivery := deployed.delivery) and delivery.file:
            notice = Finding.warning("", f"{delivery.file} is not in the working tree.", code="file-missing")
        notices = target.about(name, [notice] if notice else [])
        status = replace(status, deployed=history[0], history=history, diverged=bool(notice), notices=notices)
        status = replace(status, history_cut_at=deployed.history_cut_at)
    blocks = target.info.blocks
    held = (status.deployed, status.pinned, _images_in_file(target, name))
    status = replace(status, block=next(filter(None, (block_on_any(images, blocks) for images in held)), None))
    if name not in target.declared.classes:
        return replace(status, is_removed=bool(deployed) and not target.declared.problems)
    try:
        status = await _with_aws_facts(target, name, status)
    except NodeClassError as error:
        status = replace(status, problems=error.problems)
    problems = dict.fromkeys([*target.declared.classes[name].problems, *status.problems])
    # A value that could not be had is no mistake in the settings.
    unknown = [problem.as_warning() for problem in problems if problem.code == "value-unknown"]
    errors = [problem for problem in problems if problem.code != "value-unknown"]
    return replace(status, problems=target.about(name, errors), notices=[*status.notices, *placed(name, unknown)])


def _images_in_file(target: EnvironmentData, name: str) -> ImageSet | None:
    declared = target.declared.classes.get(name)
    return declared.file.images if declared and declared.file else None


def _unread_settings(target: EnvironmentData, declared: ClassDefinition, differs: str) -> list[Finding]:
    """Return a warning if some settings of a deployed class could not be compared with those that were deployed."""
    if declared.defaults_differ == "unknown":
        message = (
            "whether it has the spec that it inherits from the stack's config is unknown without its code. "
            f"Run `{target.info.command('review')}` to find out."
        )
    elif differs == "unknown" and not declared.unchecked:
        message = "a secret or a value from ESC could not be read, so whether its settings are deployed is unknown."
    else:
        return []
    return [Finding.warning("", message, code="value-unknown")]


async def _available(settings: SelectionSettings, scope: Scope, pinned: ImageSet | None) -> ImageSet:
    """Return what the selectors give, or the newest release if a pin has left their dated alias behind.

    Promotions move a pin and leave the alias. Such an alias no longer says which release the class should have.
    """
    kubernetes, alias = await scope.kubernetes(), settings.spec.alias
    given = await describe(await resolve(settings, kubernetes, scope.catalogue, scope.now), settings, scope)
    if not (alias and alias.release and pinned and pinned.release and pinned.named_family == given.named_family):
        return given
    if release_order(pinned.release) <= release_order(alias.release):
        return given
    newest = await alias_resolver(settings, kubernetes, scope.catalogue, scope.now).choose(None)
    images = await describe(newest, settings, scope)
    return given if direction(pinned, images) in ("unchanged", "downgrade") else images


async def _with_aws_facts(target: EnvironmentData, name: str, status: ClassStatus) -> ClassStatus:
    """Add what AWS and the settings tell to a status. A look-up that fails hides none of the others."""
    settings, scope = await target.prepared(name)
    current, catalogue = status.deployed, scope.catalogue
    await target.check_account(name, scope)
    region = await catalogue.region()
    problems: list[Finding] = []

    async def available() -> ImageSet | None:
        try:
            return await _available(settings, scope, status.pinned)
        except NodeClassError as error:
            problems.extend(error.problems)
            return None

    async def compared() -> str:
        """Return whether the settings differ. It plans the next update, so that what would stop it is an error."""
        try:
            new = (await target.evaluate(name)).state
        except NodeClassError as error:
            # Those are conditions. But a pin that was never deployed may name an image that never was.
            is_deployed = current and status.pinned and status.pinned.ids == current.ids
            shown = {"blocked", *(["image-unavailable"] if is_deployed else ())} if scope.pin else set()
            problems.extend(problem for problem in error.problems if problem.code not in shown)
            return "no"
        if not (old := target.deployed.get(name)):
            return "yes"
        return "yes" if old.alias != new.alias else compare(replace(old, images=None), new, same_images=True).differs

    ids = [image_id for images in (current, status.pinned) if images for image_id in images.ids.values()]
    in_file = _images_in_file(target, name)
    asked = [*ids, *(in_file.ids.values() if in_file else ())]
    (available_images, changes), found = await both(both(available(), compared()), catalogue.images(asked))
    declared = target.declared.classes[name]
    unread = _unread_settings(target, declared, changes)
    records = {image_id: ImageRecord.of(image) for image_id, image in found.items()}
    deployed = current and current.described_by(records).model_copy(update={"region": region})
    blocked = await find_bans(list(found.values()), block_bans(settings.blocks), catalogue, must_read=False)
    return replace(
        status,
        block=status.block or next((ban.block for ban in blocked.values()), None),
        deployed=deployed,
        pinned=status.pinned and status.pinned.described_by(records),
        available=available_images,
        health={image_id: health_of(found.get(image_id), scope.now) for image_id in ids},
        problems=problems,
        settings_differ="yes" in (changes, declared.defaults_differ),
        settings_unread=bool(unread),
        notices=[*status.notices, *placed(name, unread)],
        is_excluded=bool(ban_on_any(deployed, exclude_bans(settings.exclude, settings.waive))),
    )
