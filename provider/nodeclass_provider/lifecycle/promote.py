"""Plans a promotion: picks what each class takes from the source, and asks the rules in promotion_rules.py."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from nodeclass_provider.codes import LIFTABLE
from nodeclass_provider.findings import Finding, NodeClassError, gather_all, raise_if_any, suggest
from nodeclass_provider.lifecycle.history import deployments_called
from nodeclass_provider.lifecycle.pin import (
    WITHDRAWN_RELEASE,
    PinChange,
    PinPlan,
    left_alone,
    named_classes,
    names_for_option,
    notices_beside_pins,
)
from nodeclass_provider.lifecycle.promotion_rules import Promotion, untried_builds
from nodeclass_provider.stored.images import Deployment

_LEFT = "left as it is: "
_ENDED_BY_TIME = ("not-soaked", "too-young")


async def plan_promotion(promotion: Promotion, names: Sequence[str]) -> PinPlan:
    """Plan the target's pins for these classes, or for all that the one source has deployed."""
    promotion = promotion.with_matched_classes()
    target, (source,) = promotion.target, promotion.sources
    found = promotion.refusals("environment")
    if refusals := [_with_allow_hint(refusal) for refusal in promotion.not_allowed(found)]:
        if not promotion.options.only_soaked:
            raise NodeClassError(*refusals)
        return PinPlan(target, notices=[refusal.as_warning(_LEFT) for refusal in refusals])

    classes, notices = _classes_to_promote(promotion, names)
    if source.cluster is None:
        message = f"{source.name} is linked to no cluster, so nothing shows that nodes have run its images."
        notices.append(Finding.note("", message, code="cluster-not-read"))
    plans = await gather_all(_promote_or_refuse(promotion, name) for name in classes)
    notices += [notice for plan in plans for notice in plan.notices]
    changes = [change for plan in plans for change in plan.changes]
    return PinPlan(target, changes, [*notices_beside_pins(target, classes), *notices, *_as_allowed(found)])


def _classes_to_promote(promotion: Promotion, names: Sequence[str]) -> tuple[list[str], list[Finding]]:
    """Return the classes to promote, and notes on those that are left out."""
    target, (source,), release = promotion.target, promotion.sources, promotion.options.release
    if not source.deployed:
        hint = f"First {source.how_to_deploy}."
        raise NodeClassError.of("", f"{source.name} has not deployed any images", hint, code="not-deployed")
    classes = named_classes(target, names)
    shared = [name for name in classes if name in source.deployed]
    missing = [name for name in classes if name not in source.deployed]
    if names:
        message = f"is not deployed in {source.name}"
        raise_if_any(
            Finding("", message, suggest(name, source.deployed), code="not-deployed", place=name) for name in missing
        )
    if not shared:
        message = f"{target.name} has none of the classes that {source.name} has deployed: {', '.join(source.deployed)}"
        raise NodeClassError.of(
            "", message, "Classes are matched by name, or else by metadata.name.", code="no-such-class"
        )
    notices = left_alone(missing, f"since {source.name} has not deployed them")
    if release and not names:
        ran = [name for name in shared if deployments_called(source.deployed[name].history, release)]
        if ran:
            others = [name for name in shared if name not in ran]
            return ran, [*notices, *left_alone(others, f"since they never ran {release} there")]
    return shared, notices


async def _promote_or_refuse(promotion: Promotion, name: str) -> PinPlan:
    """Plan one class. A refusal is raised, or with --only-soaked becomes a notice."""
    plan = await plan_class_promotion(promotion, name)
    if plan.changes:
        return plan
    refusals = [_with_allow_hint(refusal) for refusal in plan.waits[name]]
    if not promotion.options.only_soaked:
        raise NodeClassError(*refusals)
    notices = []
    for refusal in refusals:
        notice = refusal.as_warning(_LEFT)
        # Waiting is the normal course of things.
        notices.append(replace(notice, severity="note") if notice.code in _ENDED_BY_TIME else notice)
    return PinPlan(promotion.target, notices=notices)


async def plan_class_promotion(promotion: Promotion, name: str) -> PinPlan:
    """Plan one class's change to the newest images that every source which has the class has run, and no rule refuses.

    The plan's `waits` say why the class does not change, or does not take the newest images.
    """
    target = promotion.target
    with target.concerning(name):
        change, waits = await _change_and_waits(await promotion.for_class(name).with_image_details(name), name)
    return PinPlan(target, [change] if change else [], waits={name: target.about(name, waits)} if waits else {})


async def _change_and_waits(promotion: Promotion, name: str) -> tuple[PinChange | None, list[Finding]]:
    only_soaked = promotion.options.only_soaked
    candidates = [promotion.with_candidate(name, deployment) for deployment in _candidates(promotion, name)]
    newest = candidates[0]
    waits = promotion.not_allowed(newest.refusals("candidate"))
    if waits and (unchanged := await _change_if_already_held(newest)):
        return unchanged, []
    passing = next((each for each in candidates if not promotion.not_allowed(each.refusals("candidate"))), None)
    if only_soaked and not passing:
        return None, waits

    picked = await (passing or newest).with_chosen_images()
    change = picked.chosen.change
    found, notices = [], []
    if change.changes_images:
        found = [*picked.refusals("candidate"), *picked.refusals("images")]
        if refusals := promotion.not_allowed(found):
            # Older images are no answer to "the newest have not soaked".
            if waits and only_soaked and any(refusal.code == "downgrade" for refusal in refusals):
                return None, waits
            return None, list(dict.fromkeys([*waits, *refusals]))
        notices = await _notices_on_new_images(picked)

    # The change has a warning of its own about a withdrawn release.
    notices += _as_allowed(refusal for refusal in found if refusal.code != WITHDRAWN_RELEASE)
    if waits and passing:
        message = f"taking {picked.candidate.deployment.label}, since {'; '.join(wait.message for wait in waits)}."
        notices.append(Finding.note("", message, code="passed-over"))
    return change.with_notices(promotion.target.about(name, notices)), waits


def _candidates(promotion: Promotion, name: str) -> Sequence[Deployment]:
    """List candidates, newest first. Earlier deployments count only with --min-soak or --release."""
    source, release = promotion.sources[0], promotion.options.release
    state = source.deployed[name]
    if not release:
        return promotion.deployments_of(state)
    if named := deployments_called(state.latest_turns, release):
        return named
    hint = f"It ran: {names_for_option(state.latest_turns)}."
    if state.history_gap:
        hint += f" {state.history_gap.hint}"
    raise NodeClassError.of("--release", f"{source.name} is not known to have run {release}", hint, code="never-ran")


async def _change_if_already_held(promotion: Promotion) -> PinChange | None:
    """Return the change that pins the candidate, if the target holds its images already. No rule applies to those."""
    target, name, deployment = promotion.target, promotion.candidate.name, promotion.candidate.deployment
    running = target.deployed.get(name)
    held = target.pinned(name) or (running.current if running else None)
    if not held or not (held.ids == deployment.ids or (held.release and held.release == deployment.release)):
        return None
    change = (await promotion.with_chosen_images()).chosen.change
    return None if change.changes_images else change


async def _notices_on_new_images(promotion: Promotion) -> list[Finding]:
    """Return what is worth saying about the chosen images, and refuses nothing."""
    notices = []
    if not promotion.options.min_soak and promotion.chosen.settings.spec.alias:
        notices += [replace(each, hint="").as_warning() for each in untried_builds(promotion, promotion.chosen.images)]
    if terms := await _terms_naming_other_images(promotion):
        message = f"{' | '.join(terms)} names other images than these. The pin wins over it."
        notices.append(Finding.note("spec.amiSelectorTerms", message, code="pin-overrides-terms"))
    for run in promotion.candidate.runs:
        if run.evidence:
            notices += run.evidence.notices
    return notices


async def _terms_naming_other_images(promotion: Promotion) -> list[str]:
    """Return the target's exact terms that name other images. Moving past those is what a promotion is for."""
    settings, scope = await promotion.target.prepared(promotion.candidate.name)
    choice, terms = promotion.chosen.choice, settings.spec.ami_selector_terms
    ids = [image.id for image in choice.images]
    parameters = await scope.catalogue.parameters([term.ssm_parameter for term in terms if term.ssm_parameter])
    found = []
    for term in terms:
        if term.alias:
            names_others = term.alias.release not in (None, choice.release)
        elif term.ssm_parameter:
            parameter = parameters.get(term.ssm_parameter)
            names_others = not (parameter and any(image_id in parameter.value for image_id in ids))
        else:
            names_others = bool(term.id) and term.id not in ids
        if names_others:
            found.append(str(term))
    return found


def _as_allowed(refusals: Iterable[Finding]) -> list[Finding]:
    return [replace(refusal, hint="").as_warning("allowed: ") for refusal in refusals]


def _with_allow_hint(refusal: Finding) -> Finding:
    """Add to a refusal's hint how to lift it. The hint of `no-ready-node` says so already."""
    if refusal.code not in LIFTABLE or refusal.code == "no-ready-node":
        return refusal
    hint = f"{refusal.hint} To promote it anyway, add --allow {refusal.code}."
    return replace(refusal, hint=hint.strip())
