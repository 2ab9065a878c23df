"""Every reason for which a promotion is refused, as one list of rules.

To add one, write a function that yields a `Finding`, list it in `RULES`, and add its code to codes.py. A code among the
refusals there can be lifted with `--allow`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Literal, TypeVar

from nodeclass_provider.cluster.evidence import RolloutEvidence, evidence
from nodeclass_provider.findings import Finding, NodeClassError, gather_all, or_raise
from nodeclass_provider.images.bans import ban_on, ban_on_any, block_on_any, exclude_bans
from nodeclass_provider.images.by_terms import unmet_terms
from nodeclass_provider.images.choice import Choice
from nodeclass_provider.images.details import is_described, records_for
from nodeclass_provider.images.selection import alias_resolver
from nodeclass_provider.lifecycle.counterparts import Counterparts
from nodeclass_provider.lifecycle.environment import EnvironmentData, matched
from nodeclass_provider.lifecycle.history import direction, is_same_build, ran_for, was_rolled_back
from nodeclass_provider.lifecycle.pin import (
    PinChange,
    old_pin_of,
    plan_pin_change,
    with_withdrawal,
    withdrawal_refusals,
)
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.packages.source import PackageSource
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.families import release_order
from nodeclass_provider.settings.fleet import ClassAllowance
from nodeclass_provider.settings.scalars import minor_of, show_duration, show_time
from nodeclass_provider.stored.images import Deployment, ImageSet
from nodeclass_provider.stored.snapshot import ClusterSnapshot

T = TypeVar("T")


@dataclass(frozen=True)
class PromotionSource:
    """An environment that images are promoted from. Reading it needs no program, no AWS credentials and no key."""

    name: str
    how_to_deploy: str
    deployed: Mapping[str, ClassState]
    pins: Mapping[str, object]
    exclusions: Mapping[str, Sequence[str]]
    cluster: ClusterSnapshot | NodeClassError | None = None
    """Its cluster, or the error of reading it. None where no cluster is linked."""
    named_releases: Mapping[str, str] = field(default_factory=dict)
    """The release that each class's alias names now."""

    @classmethod
    def of(cls, data: EnvironmentData, cluster: ClusterSnapshot | NodeClassError | None = None) -> PromotionSource:
        rules = or_raise(data.source_rules)
        step = data.how_to_deploy
        return cls(data.name, step, data.deployed, data.pins, rules.exclusions, cluster, rules.named_releases)

    def with_names(self, names: Mapping[str, str]) -> PromotionSource:
        """Return this source with some of its classes under other names. `names` has the new name of each."""

        def renamed(by_class: Mapping[str, T]) -> dict[str, T]:
            return {**by_class, **{new: by_class[old] for old, new in names.items() if old in by_class}}

        return replace(
            self,
            deployed={names.get(name, name): state for name, state in self.deployed.items()},
            pins=renamed(self.pins),
            exclusions=renamed(self.exclusions),
            named_releases=renamed(self.named_releases),
        )

    def matched_with(self, target: EnvironmentData) -> PromotionSource:
        """Return this source with the target's class names. Where only one side has a name, the object decides."""
        classes = target.declared.classes
        here = {name: state.object_name for name, state in self.deployed.items() if name not in classes}
        there = {name: found.record.object_name for name, found in classes.items() if name not in self.deployed}
        return self.with_names(matched(here, there))


@dataclass(frozen=True)
class PromotionOptions:
    """What the user, or a wave's settings, ask of a promotion."""

    min_soak: timedelta = timedelta(0)
    release: str | None = None
    only_soaked: bool = False
    """Whether to leave a class that is refused as it is, and promote the others."""
    allow: Collection[str] = ()
    allow_by_class: Sequence[ClassAllowance] = ()


@dataclass(frozen=True)
class SourceDeployment:
    """The candidate's images as one source has run them."""

    source: PromotionSource
    state: ClassState
    deployment: Deployment
    evidence: RolloutEvidence | None
    """What the source's cluster shows. None if no cluster was read, or the class has no object there."""
    soak: timedelta


@dataclass(frozen=True)
class PromotionCandidate:
    """A deployment of one class in the first source, which the target may take."""

    name: str
    deployment: Deployment
    runs: Sequence[SourceDeployment]
    """One for each source that has run the same release or build."""
    not_run_by: Sequence[PromotionSource]
    """The sources that have the class, and have not."""

    @property
    def soak(self) -> timedelta:
        return min(run.soak for run in self.runs)


@dataclass(frozen=True)
class ChosenImages:
    """The images that stand for the candidate in the target's account and region, and what AWS says of them."""

    change: PinChange
    images: ImageSet
    choice: Choice
    settings: SelectionSettings
    region: str
    before: ImageSet | None
    """What the target holds now, with the dates of its images."""
    recommended_release: str | None
    """None for a class without an alias."""
    unmet_terms: Mapping[str, Sequence[str]]
    """Why the target's terms do not select an image, by its id."""


@dataclass(frozen=True)
class Promotion:
    """All that a rule may ask. Planning adds the candidate, and then the chosen images."""

    target: EnvironmentData
    sources: Sequence[PromotionSource]
    """Each of these must have run the images, if it has the class."""
    options: PromotionOptions
    packages: PackageSource
    """Tells which releases AWS has withdrawn."""
    earlier: Sequence[PromotionSource] = ()
    """The environments of earlier waves. They need not have run the images, but a rollback there refuses them."""
    unread_earlier: Mapping[str, NodeClassError] = field(default_factory=dict)
    """Why an environment of an earlier wave could not be read, by its name."""
    holds: Sequence[Finding] = ()
    """The holds of the waves that the target is in."""
    _candidate: PromotionCandidate | None = None
    _chosen: ChosenImages | None = None

    @property
    def candidate(self) -> PromotionCandidate:
        assert self._candidate, "a rule of the stage `environment` has no candidate"
        return self._candidate

    @property
    def chosen(self) -> ChosenImages:
        assert self._chosen, "only a rule of the stage `images` has chosen images"
        return self._chosen

    def with_matched_classes(self) -> Promotion:
        """Give the classes of every other environment the names that they have in the target."""
        sources = [source.matched_with(self.target) for source in self.sources]
        return replace(self, sources=sources, earlier=[source.matched_with(self.target) for source in self.earlier])

    def for_class(self, name: str) -> Promotion:
        """Keep the sources that have this class, and lift the refusals that are allowed for it."""
        region = self.target.deployed[name].current.region if name in self.target.deployed else None
        sources = [source for source in self.sources if name in source.deployed]
        # The candidates come from the first source. One in the target's own region has the very same images.
        sources.sort(key=lambda source: source.deployed[name].current.region != region)
        allow = [*self.options.allow, *(each.code for each in self.options.allow_by_class if name in each.classes)]
        return replace(self, sources=sources, options=replace(self.options, allow=allow))

    async def with_image_details(self, name: str) -> Promotion:
        """Add the owners and originals of the private images that other environments know only from a manifest."""

        async def with_details(source: PromotionSource) -> PromotionSource:
            state = source.deployed.get(name)
            bare = [turn for turn in state.history if not (turn.release or is_described(turn))] if state else []
            if not (state and bare):
                return source
            catalogue = await self.target.environment.catalogue(self.target.declared.classes[name].record)
            known = await records_for(bare, catalogue)
            state = state.with_history([turn.described_by(known) for turn in state.history])
            return replace(source, deployed={**source.deployed, name: state})

        sources = await gather_all(map(with_details, self.sources))
        return replace(self, sources=sources, earlier=await gather_all(map(with_details, self.earlier)))

    def refusals(self, stage: Stage) -> list[Finding]:
        """Return what the rules of this stage refuse, whether or not it is allowed."""
        return [refusal for rule_stage, rule in RULES if rule_stage == stage for refusal in rule(self)]

    def not_allowed(self, refusals: Iterable[Finding]) -> list[Finding]:
        return [refusal for refusal in refusals if refusal.code not in self.options.allow]

    def deployments_of(self, state: ClassState) -> Sequence[Deployment]:
        """Return the deployments of a source's class that count, newest first. Earlier ones count only with a soak."""
        return state.latest_turns if self.options.min_soak else state.history[:1]

    def with_candidate(self, name: str, deployment: Deployment) -> Promotion:
        """Add a deployment of the first source as the candidate, with how every source has run it."""
        first, *others = self.sources
        runs, not_run_by = [self._run_of(first, name, deployment)], []
        for source in others:
            if same := _same_build_in(self.deployments_of(source.deployed[name]), deployment):
                runs.append(self._run_of(source, name, same))
            else:
                not_run_by.append(source)
        return replace(self, _candidate=PromotionCandidate(name, deployment, runs, not_run_by))

    async def with_chosen_images(self) -> Promotion:
        """Look the candidate up in the target's account and region, and add the images that stand for it."""
        target, name = self.target, self.candidate.name
        settings, scope = await target.prepared(name)
        kubernetes, running = await scope.kubernetes(), target.deployed.get(name)
        counterparts = Counterparts(self.candidate.deployment, settings, kubernetes, scope.catalogue, scope.now)
        choice = await counterparts.choose(running=running.current if running else None)
        change = await with_withdrawal(await plan_pin_change(target, name, choice, settings, scope), self.packages)
        assert change.images, "it was planned"

        recommended = None
        if settings.spec.alias:
            recommended = await alias_resolver(settings, kubernetes, scope.catalogue, scope.now).recommended_release()
        unmet = await gather_all(unmet_terms(image, settings, scope.catalogue) for image in choice.images)
        chosen = ChosenImages(
            replace(change, soak=self.candidate.soak),
            change.images,
            choice,
            settings,
            region=await scope.catalogue.region(),
            before=change.before,
            recommended_release=recommended,
            unmet_terms={image.id: reasons for image, reasons in zip(choice.images, unmet, strict=True)},
        )
        return replace(self, _chosen=chosen)

    def _run_of(self, source: PromotionSource, name: str, deployment: Deployment) -> SourceDeployment:
        state, found = source.deployed[name], None
        soak = ran_for(state.history, deployment, self.target.now)
        if isinstance(source.cluster, ClusterSnapshot) and state.object_name:
            found = evidence(source.cluster, state, deployment)
            if found.since:
                # Only the time for which Ready nodes have run the images counts.
                soak = min(soak, max(found.until - found.since, timedelta(0)))
        return SourceDeployment(source, state, deployment, found, soak)


# Rules on the environments.


def on_hold(promotion: Promotion) -> Iterator[Finding]:
    yield from promotion.holds


def earlier_wave_unread(promotion: Promotion) -> Iterator[Finding]:
    for name, error in sorted(promotion.unread_earlier.items()):
        problem = error.problems[0]
        message = f"whether {name}, of an earlier wave, has rolled back is unknown: {problem.message}"
        yield Finding("", message, problem.hint, code="history-unknown")


# Rules on the candidate.


def blocked(promotion: Promotion) -> Iterator[Finding]:
    for run in promotion.candidate.runs:
        if block := block_on_any(run.deployment, promotion.target.info.blocks):
            message, hint = f"{run.deployment.label} {block.verdict}", _wait_for_other_images(run.source, promotion)
            yield Finding("", message, hint, code="blocked", facts={"block": block.to_plain()})


def source_diverged(promotion: Promotion) -> Iterator[Finding]:
    for run in promotion.candidate.runs:
        file, deployment = run.state.file, run.deployment
        if deployment is not run.state.current or not file or not file.images or file.images.ids == deployment.ids:
            continue
        # A block or a rollback explains the difference, and has a refusal of its own.
        if _is_blocked(promotion, deployment) or _rollback_in(run.source, promotion.candidate.name, deployment, True):
            continue
        message = f"the state of {run.source.name} has {deployment.label}, but {file.place} has {file.images.label}"
        hint = f"Run `git pull` if your checkout is behind. Otherwise, {run.source.how_to_deploy}."
        yield Finding("", message, hint, code="source-diverged")


def source_rolled_back(promotion: Promotion) -> Iterator[Finding]:
    for source, images, has_run in _sources_and_earlier_waves(promotion):
        # A block is reason enough, and going back from one says nothing more.
        if _is_blocked(promotion, images):
            continue
        if message := _rollback_in(source, promotion.candidate.name, images, has_run):
            yield Finding("", message, _wait_for_other_images(source, promotion), code="source-rolled-back")


def source_excluded(promotion: Promotion) -> Iterator[Finding]:
    for source, images, _ in _sources_and_earlier_waves(promotion):
        if ban_on_any(images, exclude_bans(source.exclusions.get(promotion.candidate.name, ()))):
            hint = _wait_for_other_images(source, promotion)
            yield Finding("", f"{source.name} excludes {images.label}", hint, code="source-excluded")


def source_history_unknown(promotion: Promotion) -> Iterator[Finding]:
    name = promotion.candidate.name
    for source, images, has_run in _sources_and_earlier_waves(promotion):
        _, pin_is_damaged = old_pin_of(name, source.pins)
        if pin_is_damaged and has_run:
            question = f"whether {source.name} is about to go back from {images.label}"
            hint = "Restore that pin from git, or pin it again."
            yield Finding("", f"{question} is unknown, as its pin cannot be read", hint, code="history-unknown")
        if gap := source.deployed[name].history_gap:
            yield _rollback_unknown(source.name, images, gap)


def cluster_unread(promotion: Promotion) -> Iterator[Finding]:
    for run in promotion.candidate.runs:
        if isinstance(run.source.cluster, NodeClassError) and run.state.object_name:
            for problem in run.source.cluster.problems:
                message = f"its cluster was not read: {problem.message} [{problem.code}]"
                yield replace(problem, message=message, code="cluster-unread")


def not_rolled_out(promotion: Promotion) -> Iterator[Finding]:
    """Refuse images whose source's cluster is unsynced or failing, or has no Ready node that runs them."""
    for run in promotion.candidate.runs:
        if run.evidence:
            yield from run.evidence.refusals


def not_soaked(promotion: Promotion) -> Iterator[Finding]:
    min_soak = promotion.options.min_soak
    for run in promotion.candidate.runs:
        if run.soak >= min_soak:
            continue
        too_briefly = f"{run.deployment.label} for less than {show_duration(min_soak)}"
        if run.deployment is run.state.current:
            due = promotion.target.now + min_soak - run.soak
            hint, facts = f"It can be promoted from {show_time(due)}.", {"until": due.isoformat()}
            message = f"{run.source.name} has run {too_briefly}"
            if run.evidence and run.evidence.since and run.evidence.since > run.deployment.deployed_at:
                # Earlier nodes may have run them and left no trace.
                message = f"the cluster of {run.source.name} shows nodes on {too_briefly}"
            yield Finding("", message, hint, code="not-soaked", facts=facts)
        else:
            hint = "It has other images now, so waiting does not help. Promote those, or ask for a shorter soak."
            yield Finding("", f"{run.source.name} ran {too_briefly}", hint, code="not-soaked")


def never_ran(promotion: Promotion) -> Iterator[Finding]:
    for source in promotion.candidate.not_run_by:
        yield Finding("", f"{source.name} does not run {promotion.candidate.deployment.label}", code="never-ran")


# Rules on the chosen images. A pin overrides the target's settings, so some of these check them in its place.


def not_recommended(promotion: Promotion) -> Iterator[Finding]:
    release, recommended = promotion.candidate.deployment.release, promotion.chosen.recommended_release
    if release and recommended and release_order(release) > release_order(recommended):
        message = f"AWS recommends {recommended} in {promotion.chosen.region}, not the newer {release}"
        yield Finding("", message, "The release may have been withdrawn: read its notes.", code="not-recommended")


def too_young(promotion: Promotion) -> Iterator[Finding]:
    minimum_age = promotion.chosen.settings.minimum_age
    youngest = max(promotion.chosen.choice.images, key=lambda image: image.created)
    qualifies = youngest.created + minimum_age
    if minimum_age and qualifies > promotion.target.now:
        message = f"{youngest} is younger than {show_duration(minimum_age)}"
        hint, facts = f"It qualifies on {show_time(qualifies)}.", {"until": qualifies.isoformat()}
        yield Finding("minimumAge", message, hint, code="too-young", facts=facts)


def terms_not_met(promotion: Promotion) -> Iterator[Finding]:
    for image in promotion.chosen.choice.images:
        if reasons := promotion.chosen.unmet_terms[image.id]:
            message, hint = f"do not select {image}: {'; '.join(reasons)}", "Tag the image, or change the terms."
            yield Finding("spec.amiSelectorTerms", message, hint, code="terms-not-met")


def untried_build(promotion: Promotion) -> Iterator[Finding]:
    if promotion.options.min_soak and promotion.chosen.settings.spec.alias:
        yield from untried_builds(promotion, promotion.chosen.images)


def target_excluded(promotion: Promotion) -> Iterator[Finding]:
    """Check the source's own images against the target's `exclude`, as the target may be unable to see them."""
    settings, deployment = promotion.chosen.settings, promotion.candidate.deployment
    if "excluded-copy" in settings.waive:
        return
    originals = [image for slot, image in deployment.images.items() if slot in promotion.chosen.images.images]
    if any(ban_on(image, exclude_bans(settings.exclude), deployment.region) for image in originals):
        message = f"{promotion.target.name} excludes {deployment.label}, of which these images are copies"
        yield Finding("", message, "Take it out of exclude, or promote others.", code="excluded")


def target_rolled_back(promotion: Promotion) -> Iterator[Finding]:
    target, name, images = promotion.target, promotion.candidate.name, promotion.chosen.images
    if not (running := target.deployed.get(name)):
        return
    if was_rolled_back(images, running, target.pinned(name)):
        hint = _wait_for_other_images(promotion.sources[0], promotion)
        yield Finding("", f"{target.name} has rolled back from {images.label}", hint, code="rolled-back")
    elif running.history_gap:
        yield _rollback_unknown(target.name, images, running.history_gap)


def downgrade(promotion: Promotion) -> Iterator[Finding]:
    before, images = promotion.chosen.before, promotion.chosen.images
    if before and direction(before, images) == "downgrade":
        message = f"{images.label} is older than {before.label}, which {promotion.target.name} has"
        yield Finding("", message, f"Bring {promotion.sources[0].name} up to date first.", code="downgrade")


def withdrawn_release(promotion: Promotion) -> Iterator[Finding]:
    yield from withdrawal_refusals(promotion.chosen.change, _wait_for_other_images(promotion.sources[0], promotion))


Stage = Literal["environment", "candidate", "images"]
"""When a rule is asked, and so what it may read.

- `environment` is asked once, and refuses every class.
- `candidate` is asked for each deployment that a class could take, and needs no call to AWS.
- `images` is asked for the one that was picked, unless the target holds its images already.
"""

RULES: Sequence[tuple[Stage, Callable[[Promotion], Iterable[Finding]]]] = (
    ("environment", on_hold),
    ("environment", earlier_wave_unread),
    ("candidate", blocked),
    ("candidate", source_diverged),
    ("candidate", source_rolled_back),
    ("candidate", source_excluded),
    ("candidate", source_history_unknown),
    ("candidate", cluster_unread),
    ("candidate", not_rolled_out),
    ("candidate", not_soaked),
    ("candidate", never_ran),
    ("images", not_recommended),
    ("images", too_young),
    ("images", terms_not_met),
    ("images", untried_build),
    ("images", target_excluded),
    ("images", target_rolled_back),
    ("images", downgrade),
    ("images", withdrawn_release),
)


def untried_builds(promotion: Promotion, images: ImageSet) -> list[Finding]:
    """Return a refusal if these images of the candidate's release include a build that no source ran."""
    runs = promotion.candidate.runs
    ran = {image.name for run in runs for image in run.deployment.images.values()}
    untried = {slot: image.name for slot, image in images.images.items() if image.name not in ran}
    if not untried:
        return []
    source, target = runs[0].source.name, promotion.target.name
    theirs, ours = runs[0].deployment.kubelet_version, images.kubelet_version
    if theirs and ours and theirs != ours:
        message = f"{source} ran {images.label} on Kubernetes {theirs}, and {target} is on {ours}"
        # A control plane cannot go back, so only the one that is behind can close the gap.
        behind, version = (target, theirs) if minor_of(ours) < minor_of(theirs) else (source, ours)
        hint = f"Upgrade {behind} to Kubernetes {version} first."
    else:
        message = f"{source} ran {images.label}, but not the images that {target} needs: {', '.join(untried.values())}"
        hint = f"Give the class in {source} the same variant and architectures."
    return [Finding("", message, hint, code="untried-build", facts={"images": list(untried.values())})]


def _sources_and_earlier_waves(promotion: Promotion) -> Iterator[tuple[PromotionSource, ImageSet, bool]]:
    """Yield each environment that could have left the candidate, the images as it knows them, and if it ran them."""
    candidate = promotion.candidate
    for run in candidate.runs:
        yield run.source, run.deployment, True
    for source in promotion.earlier:
        if state := source.deployed.get(candidate.name):
            same = _same_build_in(state.history, candidate.deployment)
            # A release is the same everywhere. Other images are known there by their copies.
            images = same if same and not candidate.deployment.release else candidate.deployment
            yield source, images, same is not None


def _rollback_in(source: PromotionSource, name: str, images: ImageSet, has_run: bool) -> str | None:
    """Return a sentence on how the environment has gone back from the images or is about to, or None if it has not."""
    pin, _ = old_pin_of(name, source.pins)
    if was_rolled_back(images, source.deployed[name], pin.as_image_set() if pin else None):
        return f"{source.name} has rolled back from {images.label}"
    named = source.named_releases.get(name)
    if has_run and not pin and named and images.release and release_order(named) < release_order(images.release):
        return f"{source.name} is about to go back from {images.label}, as its alias names {named}"
    return None


def _rollback_unknown(environment: str, images: ImageSet, gap: Finding) -> Finding:
    return replace(gap, message=f"whether {environment} once rolled back from {images.label} is unknown: {gap.message}")


def _is_blocked(promotion: Promotion, images: ImageSet) -> bool:
    return block_on_any(images, promotion.target.info.blocks) is not None


def _wait_for_other_images(source: PromotionSource, promotion: Promotion) -> str:
    """Return the hint to wait. An earlier wave supplies no images, so for one of those it names the first source."""
    is_earlier = any(source is each for each in promotion.earlier)
    return f"Promote once {(promotion.sources[0] if is_earlier else source).name} runs other images."


def _same_build_in(history: Iterable[Deployment], images: ImageSet) -> Deployment | None:
    return next((deployment for deployment in history if is_same_build(deployment, images)), None)
