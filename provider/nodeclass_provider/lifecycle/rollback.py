"""Plans a rollback: which classes go back, and to which images."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

from nodeclass_provider.findings import Finding, NodeClassError, gather_all, raise_if_any, suggest
from nodeclass_provider.images.bans import ban_on_any, bans_of
from nodeclass_provider.images.for_karpenter import selector_terms
from nodeclass_provider.images.selection import Scope, alias_resolver
from nodeclass_provider.lifecycle.counterparts import choose_again
from nodeclass_provider.lifecycle.environment import EnvironmentData
from nodeclass_provider.lifecycle.history import (
    UNRECORDED,
    bans_from_history,
    deployments_called,
    kubernetes_move,
    with_file,
)
from nodeclass_provider.lifecycle.pin import (
    PinChange,
    PinPlan,
    left_alone,
    named_classes,
    names_for_option,
    notices_beside_pins,
    plan_pin_change,
)
from nodeclass_provider.lifecycle.recorded_catalogue import with_way_round_aws
from nodeclass_provider.lifecycle.unchecked import plan_unchecked
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.scalars import show_time
from nodeclass_provider.stored.images import Deployment, ImageSet


async def plan_rollback(
    target: EnvironmentData, names: Sequence[str], to: str | None, *, renders: bool = False
) -> PinPlan:
    """Plan pins to earlier images for these classes. With no names, plan to undo the last update."""
    running = {
        name: replace(found, history=with_file(found, target.now), file=None) for name, found in target.deployed.items()
    }
    if not running:
        hint = f"There is nothing to roll back. To deploy it, {target.how_to_deploy}."
        raise NodeClassError.of("", f"{target.name} has not deployed any images", hint, code="not-deployed")
    raise_if_any(
        Finding("", f"is not deployed in {target.name}", suggest(name, running), code="not-deployed", place=name)
        for name in names
        if name not in running
    )
    if not names:
        # The checkout may not even declare the class that the last update changed.
        for name in _last_changed(running):
            with target.concerning(name):
                require_pulled(target, name)
    if target.declared.is_complete and not names:
        running = {name: found for name, found in running.items() if name in target.declared.classes}
    chosen = named_classes(target, names or _classes_to_undo(target, running, to))
    problems: list[Finding] = []

    async def roll_back(name: str) -> PinChange | None:
        """Return the class's change, or keep its problems, so that it does not hold the others on bad images."""
        try:
            return await _roll_back(target, name, running[name], to)
        except NodeClassError as error:
            problems.extend(map(with_way_round_aws, error.problems))
            return None

    changes = [change for change in await gather_all(map(roll_back, chosen)) if change]
    if not changes:
        raise_if_any(problems)
    others = [name for name, found in running.items() if found.latest_turns[1:] and name not in chosen]
    notices = [*notices_beside_pins(target, chosen), *await update_failure_warnings(target, changes, renders)]
    return PinPlan(target, changes, [*notices, *left_alone(others, "unless you name them")], problems)


def _last_changed(running: Mapping[str, ClassState]) -> list[str]:
    latest = max(found.current.deployed_at for found in running.values())
    return [name for name, found in running.items() if found.current.deployed_at == latest]


def require_pulled(target: EnvironmentData, name: str) -> None:
    """Raise an error if the checkout is from before a class's images were merged. A change to it would undo nothing."""
    deployed, declared = target.deployed[name], target.declared.classes.get(name)
    current, held = deployed.current, declared.file.images if declared and declared.file else None
    if current.deployed_in in target.unpulled and not (held and held.ids == current.ids):
        message = (
            f"runs {current.label} since commit {current.deployed_in} of {deployed.place}, which this checkout lacks"
        )
        hint = f"Run `git merge {deployed.place}`, or start a branch from there, and run this again."
        raise NodeClassError.of("", message, hint, code="file-diverged", facts={"commit": current.deployed_in})


def _classes_to_undo(target: EnvironmentData, running: Mapping[str, ClassState], to: str | None) -> list[str]:
    """Return the classes whose images the last update changed, or with `to` all that have run those images.

    A class that has been steady for months is not what went wrong, so only the last update is undone.
    """
    moved = {name: found.current for name, found in running.items() if _earlier_deployments(found, to)}
    if not moved:
        pin_instead = _how_to_pin_instead(target, list(running))
        if gap := next(filter(None, (found.history_gap for found in running.values())), None):
            raise _history_unknown(f"what {target.name} deployed before", gap, pin_instead)
        message = f"{target.name} has deployed no earlier {to or 'images'}"
        raise NodeClassError.of("", message, pin_instead, code="no-earlier-images")
    if to:
        return list(moved)

    latest = max(moved.values(), key=lambda deployment: deployment.deployed_at)
    if unfinished := [deployment for deployment in moved.values() if deployment.deployed_in == UNRECORDED]:
        # The update that was cut short may have finished for some of its classes.
        began, labels = min(each.deployed_at for each in unfinished), {each.label for each in unfinished}
        updates = {each.deployed_in for each in moved.values() if each.deployed_at >= began or each.label in labels}
        return [name for name, deployment in moved.items() if deployment.deployed_in in updates]
    chosen = [name for name, deployment in moved.items() if deployment.deployed_in == latest.deployed_in]
    if len(chosen) > 1 and (gap := running[chosen[0]].history_gap) and _begins_the_log(running[chosen[0]]):
        question = f"which of {', '.join(chosen)} changed last"
        raise _history_unknown(question, gap, "Name the classes to roll back, if you know them.")
    if since := _changed_since(running, latest):
        raise NodeClassError.of(
            "",
            f"the last update of {target.name} moved no image that was there before: {'; '.join(since)}",
            f"Revert that in your settings. To undo the older change of images, to {latest.label} on "
            f"{show_time(latest.deployed_at)}, name its classes: {' '.join(chosen)}",
            code="last-update-moved-no-image",
            facts={"classes": chosen},
        )
    return chosen


def _how_to_pin_instead(target: EnvironmentData, names: Sequence[str]) -> str:
    """Return how a class that cannot go back leaves its images. Without its name, `pin` would move every class."""
    name = names[0] if len(names) == 1 else "CLASS"
    known = [found.settings for each in names if (found := target.declared.classes.get(each))]
    if any(settings and settings.spec.alias for settings in known):
        return f"To take another release, run `{target.info.command('pin', name, '--release', 'RELEASE')}`."
    return f"To take other images, select them in the terms, and run `{target.info.command('pin', name)}`."


def _begins_the_log(deployed: ClassState) -> bool:
    return deployed.current.deployed_at == deployed.history_cut_at


def _changed_since(running: Mapping[str, ClassState], latest: Deployment) -> list[str]:
    """Describe what updates did after the last one that changed images."""
    changes = []
    for name, found in running.items():
        change, current = found.settings_change, found.current
        if change and change.update != latest.deployed_in and change.at >= latest.deployed_at:
            changes.append(f"it changed {', '.join(change.fields)} of {name} on {show_time(change.at)}")
        elif current.deployed_in != latest.deployed_in and current.deployed_at > latest.deployed_at:
            changes.append(f"it added {name} on {show_time(current.deployed_at)}")
    return changes


async def _roll_back(target: EnvironmentData, name: str, deployed: ClassState, to: str | None) -> PinChange:
    with target.concerning(name):
        require_pulled(target, name)
        settings, scope = await target.prepared(name)
        earlier, notices = rollback_target(target.name, deployed, to, settings, _how_to_pin_instead(target, [name]))
        change = await plan_return_to(target, name, earlier, settings, scope)

    if deployed.current.deployed_in == UNRECORDED:
        message = f"no finished update recorded {deployed.current.label}, so the history will forget this rollback."
        notices.append(Finding.warning("", f"{message} Add those images to exclude.", code="unrecorded-delivery"))
    return change.with_notices(target.about(name, notices))


async def plan_return_to(
    target: EnvironmentData, name: str, earlier: ImageSet, settings: SelectionSettings, scope: Scope
) -> PinChange:
    """Return the change that pins a class to images that it has deployed."""
    _refuse_another_family(target.deployed.get(name), earlier, settings)
    kubernetes = await scope.kubernetes()
    if settings.emit == "alias" and earlier.release and earlier.kubelet_version not in (None, kubernetes):
        # Karpenter resolves an alias for the cluster's own version, so only the release can go back.
        choice = await alias_resolver(settings, kubernetes, scope.catalogue, scope.now).for_pin(earlier.release)
        change = await plan_pin_change(target, name, choice, settings, scope)
    elif target.skips_aws:
        change = await plan_unchecked(target, name, earlier, settings, scope)
    else:
        choice = await choose_again(earlier, settings, scope.catalogue)
        change = await plan_pin_change(target, name, choice, settings, scope)
    notices = doubts_about_target(earlier)
    if unchecked := target.declared.classes[name].unchecked:
        message = (
            f"{unchecked} were not read, so the pin is made for what was last deployed. If its selectors have "
            f"changed since, the next update refuses the pin: then run `{target.info.command('pin', name)}` "
            f"with {f'--release {earlier.release}' if settings.spec.alias else 'those images selected'}."
        )
        notices.append(Finding.note("", message, code="unchecked"))
    return change.with_notices(target.about(name, notices))


def _refuse_another_family(deployed: ClassState | None, earlier: ImageSet, settings: SelectionSettings) -> None:
    """Raise an error for images of another family, whose nodes would get the wrong user data and never join."""
    families = (earlier.ami_family, settings.spec.family)
    if not deployed or not all(families) or "Custom" in families or families[0] == families[1]:
        return
    since = list(takewhile(lambda entry: entry.ami_family != earlier.ami_family, deployed.history))
    hint, facts = f"Put its settings back to {earlier.ami_family}, and run this again.", {}
    if deployed.is_merged and since and (commit := since[-1].deployed_in):
        # git needs --mainline for a merge commit, and accepts it for any other.
        hint = f"Revert the commit that changed the family: `git revert --mainline 1 {commit}`."
        facts = {"commit": commit}
    message = f"is {families[1]} now, and {earlier.label} is {families[0]}, so the images cannot go back alone"
    raise NodeClassError.of("spec.amiFamily", message, hint, code="family", facts=facts)


def doubts_about_target(earlier: ImageSet) -> list[Finding]:
    """Return a warning if git cannot show that these are the images to go back to."""
    if not isinstance(earlier, Deployment) or (earlier.is_certain and earlier.deployed_in):
        return []
    if earlier.is_certain:
        message = (
            f"only its owner file tells that it ran {earlier.label}, as the log lacks those commits. "
            "Whether a revert among them went back from those images is unknown."
        )
    else:
        message = (
            f"whether it ever ran {earlier.label} is unknown: a fast-forward may have passed over commit "
            f"{earlier.deployed_in}. To go further back, add --to."
        )
    return [Finding.warning("", message, code="history-unknown")]


def why_no_rollback_target(entry: Deployment, deployed: ClassState, settings: SelectionSettings) -> str | None:
    """Return why this deployment is no rollback target, as words that follow its label, or None if it is one."""
    current = deployed.current
    rolled_back = bans_from_history(deployed) if entry is not current else []
    if ban := ban_on_any(entry, [*rolled_back, *bans_of(settings)]):
        return ban.finding.message
    if settings.emit == "alias" and entry.release == current.release and kubernetes_move(entry, current):
        return "is the release that it runs, and an alias cannot choose an earlier Kubernetes version"
    return None


def passed_over(taken: Deployment, reasons: Sequence[str]) -> Finding:
    """Return a note on why newer deployments were skipped. A release on two Kubernetes versions is named once."""
    message = f"going back to {taken.label}, since {'; '.join(dict.fromkeys(reasons))}."
    return Finding.note("", message, code="passed-over")


def rollback_target(
    environment: str, deployed: ClassState, to: str | None, settings: SelectionSettings, other_way: str = ""
) -> tuple[Deployment, list[Finding]]:
    """Return the deployment to go back to, with a note on any that were skipped.

    Images that were rolled back from are taken again only if `to` names them. `other_way` ends the error's hint.
    """
    skipped = []
    for entry in _earlier_deployments(deployed, to):
        if not to and (why := why_no_rollback_target(entry, deployed, settings)):
            skipped.append(f"{entry.label} {why}")
        else:
            return entry, [passed_over(entry, skipped)] if skipped else []

    if deployed.history_gap:
        raise _history_unknown("what it ran before", deployed.history_gap, other_way)
    known = names_for_option(entry for entry in deployed.latest_turns[1:] if not ban_on_any(entry, bans_of(settings)))
    message = f"has no earlier deployment{f' of {to}' if to else ''} to go back to in {environment}"
    hint = f"It ran {known}: name one with --to. {other_way}" if known else other_way
    raise NodeClassError.of("", "; ".join([message, *skipped]), hint, code="no-earlier-images")


def _earlier_deployments(deployed: ClassState, to: str | None) -> Sequence[Deployment]:
    """Return the deployments before the current one, newest first. With `to`, return only those of that name."""
    earlier = deployed.latest_turns[1:]
    return earlier if to is None else deployments_called(earlier, to)


async def update_failure_warnings(
    target: EnvironmentData, changes: Sequence[PinChange], renders: bool
) -> list[Finding]:
    """Return warnings if a mistake in another class would fail the next update, with other ways to deploy."""
    moved = {change.name for change in changes}

    async def problems_of(name: str) -> list[Finding]:
        found = target.declared.classes[name]
        try:
            if (
                found.settings
                and name not in moved
                and not (found.problems or found.record.follows or target.skips_aws)
            ):
                await target.evaluate(name)
        except NodeClassError as error:
            return target.about(name, error.problems)
        return target.about(name, found.problems)

    problems = [problem for each in await gather_all(map(problems_of, target.declared.classes)) for problem in each]
    if not (problems or target.declared.problems):
        return []
    workarounds = []
    for change in changes:
        record = target.declared.classes[change.name].record
        if record.delivery.file and not renders:
            workarounds.append("run this again with --render, which writes the manifests itself, and commit them")
        if record.delivery.cluster and change.settings and change.images:
            patch = json.dumps({"spec": {"amiSelectorTerms": selector_terms(change.settings, change.images)}})
            workarounds.append(
                f"run `kubectl patch ec2nodeclass {record.object_name} --type merge --patch {shlex.quote(patch)}` "
                "on its cluster"
            )
            # kubectl then owns the field. Pulumi takes it back by itself.
            if target.info.tool == "terraform":
                workarounds.append("set force_conflicts for the next apply that changes these images")
    message = f"`{target.info.deploy_command}` fails until that is fixed, with --target too."
    if workarounds:
        message += f" To deploy the rollback without it, {', and '.join(dict.fromkeys(workarounds))}."
    return [*map(Finding.as_warning, problems), Finding.warning("", message, code="update-will-fail")]


def _history_unknown(what: str, gap: Finding, other_way: str) -> NodeClassError:
    return NodeClassError(replace(gap, message=f"{what} is unknown: {gap.message}", hint=f"{gap.hint} {other_way}"))
