"""What one environment has proved, and whether another may take it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

from nodeclass_provider.codes import LIFTABLE
from nodeclass_provider.findings import Finding, NodeClassError, gather_all, or_raise, raise_if_any, suggest
from nodeclass_provider.images.bans import ban_on, ban_on_any, block_on_any, exclude_bans
from nodeclass_provider.images.selection import Scope
from nodeclass_provider.lifecycle.counterparts import Counterparts
from nodeclass_provider.lifecycle.environment import EnvironmentData
from nodeclass_provider.lifecycle.history import direction, is_same_build, ran_for, was_rolled_back
from nodeclass_provider.lifecycle.pin import (
    PinChange,
    PinPlan,
    left_alone,
    loose_ends,
    move_to,
    named_classes,
    old_pin_of,
)
from nodeclass_provider.lifecycle.target_rules import against_target
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.settings.families import release_order
from nodeclass_provider.settings.scalars import show_duration, show_time
from nodeclass_provider.stored.images import Deployment, ImageRecord, ImageSet


@dataclass(frozen=True)
class Testimony:
    """What a cluster shows of a deployment."""

    objections: Sequence[Finding] = ()
    notices: Sequence[Finding] = ()
    soak: timedelta | None = None
    """How long Ready nodes have run its images, where there are any."""


Witness = Callable[[ClassState, Deployment], Testimony]


@dataclass(frozen=True)
class PromotionSource:
    """Reading it needs no program, no AWS credentials and no key."""

    name: str
    deploy_command: str
    deployed: Mapping[str, ClassState]
    pins: Mapping[str, object]
    exclusions: Mapping[str, Sequence[str]]
    witness: Witness | None = None
    named_releases: Mapping[str, str] = field(default_factory=dict)
    """By class: the release that its alias names now."""

    @classmethod
    def of(cls, data: EnvironmentData, witness: Witness | None = None) -> PromotionSource:
        rules = or_raise(data.source_rules)
        return cls(
            data.name,
            data.info.deploy_command,
            data.deployed,
            data.pins,
            rules.exclusions,
            witness,
            rules.named_releases,
        )


@dataclass(frozen=True)
class PromotionOptions:
    min_soak: timedelta = timedelta(0)
    release: str | None = None
    only_soaked: bool = False
    """Leave a class that is refused as it is, and move the others."""
    allow: Collection[str] = ()


@dataclass(frozen=True)
class _Offer:
    images: Deployment
    soak: timedelta
    objections: Sequence[Finding]
    notices: Sequence[Finding]
    twins: Sequence[Deployment] = ()
    """The same release or build, as the other sources ran it."""


@dataclass(frozen=True)
class Step:
    move: PinChange | None
    waits: Sequence[Finding] = ()
    """Why the class does not move, or not to the newest images."""


async def plan_promotion(
    source: PromotionSource,
    target: EnvironmentData,
    names: Sequence[str],
    rules: PromotionOptions,
    earlier: Sequence[PromotionSource] = (),
) -> PinPlan:
    """Plan the target's pins. The `earlier` environments need not have run the images, but may have left them."""
    if not source.deployed:
        hint = f"Run `{source.deploy_command}` first."
        raise NodeClassError.of("", f"{source.name} has not deployed any images", hint, code="not-deployed")
    classes = named_classes(target, names)
    raise_if_any(
        Finding("", f"is not deployed in {source.name}", suggest(n, source.deployed), code="not-deployed", place=n)
        for n in (classes if names else ())
        if n not in source.deployed
    )
    if not (shared := [name for name in classes if name in source.deployed]):
        message = f"{target.name} has none of the classes that {source.name} has deployed: {', '.join(source.deployed)}"
        raise NodeClassError.of("", message, "Classes are matched by name.", code="no-such-class")
    notices = left_alone([n for n in classes if n not in shared], f"since {source.name} has not deployed them")
    if rules.release and not names and (ran := [n for n in shared if _of_release(source.deployed[n], rules.release)]):
        notices += left_alone([n for n in shared if n not in ran], f"since they never ran {rules.release} there")
        shared = ran

    if not source.witness:
        message = f"{source.name} is linked to no cluster, so nothing shows that nodes have run its images."
        notices.append(Finding.note("", message, code="cluster-not-read"))
    outcomes = await gather_all(_outcome(source, target, name, rules, earlier) for name in shared)
    moves = [outcome for outcome in outcomes if isinstance(outcome, PinChange)]
    notices += [notice for outcome in outcomes if isinstance(outcome, list) for notice in outcome]
    return PinPlan(target, moves, [*loose_ends(target, shared), *notices])


def _of_release(deployed: ClassState, release: str) -> list[Deployment]:
    wanted = release.strip().lower().removeprefix("v")
    return [
        entry
        for entry in deployed.history
        for names in [(entry.release or "", *entry.ids.values(), *(image.name for image in entry.images.values()))]
        if wanted in {name.lower().removeprefix("v") for name in names}
    ]


async def next_step(
    sources: Sequence[PromotionSource],
    target: EnvironmentData,
    name: str,
    rules: PromotionOptions,
    earlier: Sequence[PromotionSource],
) -> Step:
    """To images that every source which has the class has proved."""
    here = target.deployed[name].current.region if name in target.deployed else None
    having = [source for source in sources if name in source.deployed]
    nearest, *others = sorted(having, key=lambda source: source.deployed[name].current.region != here)
    return await _Promotion(nearest, target, name, rules, others, earlier).step()


async def _outcome(
    source: PromotionSource,
    target: EnvironmentData,
    name: str,
    rules: PromotionOptions,
    earlier: Sequence[PromotionSource],
) -> PinChange | list[Finding]:
    """The move, or why the class is left as it is."""
    step = await next_step([source], target, name, rules, earlier)
    if step.move:
        return step.move
    refusals = [with_way_out(problem) for problem in step.waits]
    if not rules.only_soaked:
        raise NodeClassError(*refusals)
    notices = [problem.as_warning("left as it is: ") for problem in refusals]
    # Waiting is the normal course of things.
    return [replace(n, severity="note") if n.code in ("not-soaked", "too-young") else n for n in notices]


@dataclass(frozen=True)
class _Promotion:
    source: PromotionSource
    target: EnvironmentData
    name: str
    rules: PromotionOptions
    others: Sequence[PromotionSource] = ()
    earlier: Sequence[PromotionSource] = ()
    """The environments of earlier waves. They prove nothing, but a rollback there holds the images."""

    async def step(self) -> Step:
        with self.target.concerning(self.name):
            offers = self._offers()
            first = offers[0]
            offer = next((each for each in offers if not self._held(each.objections)), first)
            waits = self.target.about(self.name, self._held(first.objections))
            if waits and (held := await self._already_held(first)):
                return Step(held)
            if self.rules.only_soaked and self._held(offer.objections):
                return Step(None, waits)

            move, objections = await self._move(offer)
            if not move.changes_images:
                objections = []
            if refusals := self.target.about(self.name, self._held(objections)):
                # Older images are no answer to "the newest have not soaked".
                is_moot = waits and self.rules.only_soaked and any(p.code == "downgrade" for p in refusals)
                return Step(None, waits if is_moot else list(dict.fromkeys([*waits, *refusals])))

        said = [replace(problem, hint="").as_warning("allowed: ") for problem in objections]
        if offer is not first:
            why = "; ".join(problem.message for problem in self._held(first.objections))
            said.append(Finding.note("", f"taking {offer.images.label}, since {why}.", code="passed-over"))
        return Step(replace(move, notices=[*move.notices, *self.target.about(self.name, said)]), waits)

    async def _already_held(self, offer: _Offer) -> PinChange | None:
        """What the target already holds needs no more proof."""
        held = self._held_by_target()
        same = held and (held.ids == offer.images.ids or (held.release and held.release == offer.images.release))
        move = (await self._move(offer))[0] if same else None
        return move if move and not move.changes_images else None

    def _held_by_target(self) -> ImageSet | None:
        running = self.target.deployed.get(self.name)
        return self.target.pinned(self.name) or (running.current if running else None)

    def _held(self, objections: Sequence[Finding]) -> list[Finding]:
        return [problem for problem in objections if problem.code not in self.rules.allow]

    def _offers(self) -> list[_Offer]:
        """Best first. Only a soak or a name reaches behind what the source runs now."""
        deployed, rules = self.source.deployed[self.name], self.rules
        entries = deployed.history if rules.min_soak else deployed.history[:1]
        if rules.release and not (entries := _of_release(deployed, rules.release)):
            known = ", ".join(entry.label for entry in deployed.history)
            message = f"{self.source.name} is not known to have run {rules.release}"
            raise NodeClassError.of(
                "--release",
                message,
                f"It ran: {known}. {gap.hint if (gap := deployed.history_gap) else ''}".strip(),
                code="never-ran",
            )
        return [self._with_earlier(self._with_others(self._offer(deployed, entry))) for entry in entries]

    def _with_earlier(self, offer: _Offer) -> _Offer:
        objections = list(offer.objections)
        for source in self.earlier:
            if deployed := source.deployed.get(self.name):
                twin = next((entry for entry in deployed.history if is_same_build(entry, offer.images)), None)
                # A release is the same everywhere. Other images are known there by their copies.
                entry = twin if twin and not offer.images.release else offer.images
                objections += self._left_by(source, entry, has_run=twin is not None)
        return replace(offer, objections=objections)

    def _with_others(self, offer: _Offer) -> _Offer:
        for other in self.others:
            deployed = other.deployed[self.name]
            entries = deployed.history if self.rules.min_soak else deployed.history[:1]
            if twin := next((entry for entry in entries if is_same_build(entry, offer.images)), None):
                theirs = replace(self, source=other)._offer(deployed, twin)
                objections, notices = [*offer.objections, *theirs.objections], [*offer.notices, *theirs.notices]
                offer = _Offer(offer.images, min(offer.soak, theirs.soak), objections, notices, [*offer.twins, twin])
            else:
                lacking = Finding("", f"{other.name} does not run {offer.images.label}", code="never-ran")
                offer = replace(offer, objections=[*offer.objections, lacking])
        return offer

    def _offer(self, deployed: ClassState, entry: Deployment) -> _Offer:
        now, name, min_soak = self.target.now, self.source.name, self.rules.min_soak
        soak, objections = ran_for(deployed.history, entry, now), list(self._against_source(deployed, entry))
        seen = self.source.witness(deployed, entry) if self.source.witness else Testimony()
        objections += seen.objections
        soak = soak if seen.soak is None else min(soak, max(seen.soak, timedelta(0)))
        if soak < min_soak:
            running = entry is deployed.current
            message = f"{name} {'has run' if running else 'ran'} {entry.label} for less than {show_duration(min_soak)}"
            due = now + min_soak - soak
            hint = f"It can be promoted from {show_time(due)}." if running else "Lower --min-soak."
            facts = {"until": due.isoformat()} if running else {}
            objections.append(Finding("", message, hint, code="not-soaked", facts=facts))
        return _Offer(entry, soak, objections, seen.notices)

    def _against_source(self, deployed: ClassState, entry: Deployment) -> Iterator[Finding]:
        name, left = self.source.name, list(self._left_by(self.source, entry, has_run=True))
        has_gone_back = any(problem.code == "source-rolled-back" for problem in left)
        file = deployed.file if entry is deployed.current and not has_gone_back else None
        if block := block_on_any(entry, self.target.info.blocks):
            hint = f"Promote once {name} runs other images."
            yield Finding("", f"{entry.label} {block.verdict}", hint, code="blocked", facts={"block": block.to_plain()})
        elif file and file.images and file.images.ids != entry.ids:
            message = f"the state of {name} has {entry.label}, but {file.place} has {file.images.label}"
            yield Finding("", message, f"Run `{self.source.deploy_command}`, or pull.", code="source-diverged")
        yield from left

    def _left_by(self, source: PromotionSource, entry: Deployment, *, has_run: bool) -> Iterator[Finding]:
        """Yield the signs that this environment has gone back from the images, is about to, or may have."""
        name, deployed, named = source.name, source.deployed[self.name], source.named_releases.get(self.name)
        pin, is_damaged = old_pin_of(self.name, source.pins)
        hint = f"Promote once {self.source.name} runs other images."
        # A block is reason enough, and going back from one says nothing more.
        if not block_on_any(entry, self.target.info.blocks):
            is_alias_older = named and entry.release and release_order(named) < release_order(entry.release)
            if was_rolled_back(entry, deployed, pin.as_image_set() if pin else None):
                yield Finding("", f"{name} has rolled back from {entry.label}", hint, code="source-rolled-back")
            elif has_run and not pin and is_alias_older:
                message = f"{name} is about to go back from {entry.label}, as its alias names {named}"
                yield Finding("", message, hint, code="source-rolled-back")
        excluded = source.exclusions.get(self.name, ())
        if ban_on_any(entry, exclude_bans(excluded)):
            yield Finding("", f"{name} excludes {entry.label}", hint, code="source-excluded")
        if is_damaged and has_run:
            message = f"whether {name} is about to go back from {entry.label} is unknown, as its pin cannot be read"
            yield Finding("", message, "Restore that pin from git, or pin it again.", code="history-unknown")
        if gap := deployed.history_gap:
            message = f"whether {name} once rolled back from {entry.label} is unknown: {gap.message}"
            yield replace(gap, message=message)

    async def _move(self, offer: _Offer) -> tuple[PinChange, list[Finding]]:
        target, name = self.target, self.name
        settings, scope = await target.prepared(name)
        running = target.deployed.get(name)
        finder = Counterparts(offer.images, settings, await scope.kubernetes(), scope.catalogue, scope.now)
        choice, objections = await finder.choose(running=running.current if running else None)
        move = replace(await move_to(target, name, choice, settings, scope), soak=offer.soak)
        assert move.images, "it was planned"

        refusals, notices = await against_target(
            choice, [offer.images, *offer.twins], settings, scope, soaked=bool(self.rules.min_soak)
        )
        objections = [*offer.objections, *objections, *refusals]
        # The target may be unable to see the very image that it excludes, and so to tell its counterpart.
        proved = [image for slot, image in offer.images.images.items() if slot in move.images.images]
        if "excluded-copy" not in settings.waive and any(
            ban_on(image, exclude_bans(settings.exclude), offer.images.region) for image in proved
        ):
            message = f"{target.name} excludes {offer.images.label}, which these images stand for"
            objections.append(Finding("", message, "Take it out of exclude, or promote others.", code="excluded"))
        if running and was_rolled_back(move.images, running, target.pinned(name)):
            message = f"{target.name} has rolled back from {move.images.label}"
            objections.append(Finding("", message, "Add it to exclude.", code="rolled-back"))
        elif running and (gap := running.history_gap):
            message = f"whether {target.name} once rolled back from {move.images.label} is unknown: {gap.message}"
            objections.append(replace(gap, message=message))
        if (before := move.before) and direction(await _with_dates(before, scope), move.images) == "downgrade":
            message = f"{move.images.label} is older than {before.label}, which {target.name} has"
            objections.append(Finding("", message, f"Bring {self.source.name} up to date first.", code="downgrade"))
        said = target.about(name, [*notices, *offer.notices] if move.changes_images else ())
        return replace(move, notices=[*move.notices, *said]), objections


async def _with_dates(images: ImageSet, scope: Scope) -> ImageSet:
    """A pin has none, and a private image has nothing else to tell its age by."""
    if images.release or all(image.created for image in images.images.values()):
        return images
    found = await scope.catalogue.images(list(images.ids.values()))
    return images.described_by({image_id: ImageRecord.of(image) for image_id, image in found.items()})


def with_way_out(problem: Finding) -> Finding:
    is_said = problem.code == "no-ready-node"
    lift = (
        f" To promote it anyway, add --allow {problem.code}, or --force."
        if problem.code in LIFTABLE and not is_said
        else ""
    )
    return replace(problem, hint=f"{problem.hint}{lift}".strip())
