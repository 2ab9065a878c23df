"""Compares the next update with every place that holds a class now: its deployment, its file and its cluster."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from nodeclass_provider.cluster.disruption import impact
from nodeclass_provider.cluster.sync import state_in_cluster, without_patched
from nodeclass_provider.findings import Finding, NodeClassError, gather_all, raise_if_any
from nodeclass_provider.images.copies import is_same_image
from nodeclass_provider.lifecycle.changes import Change, Review, SourceRun, with_block_left
from nodeclass_provider.lifecycle.environment import EnvironmentData
from nodeclass_provider.lifecycle.history import ran_for, was_rolled_back
from nodeclass_provider.lifecycle.package_changes import package_changes
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.compare import compare
from nodeclass_provider.manifest.evaluate import ClassDefinition
from nodeclass_provider.manifest.reading import state_of_manifest
from nodeclass_provider.packages.source import PackageSource
from nodeclass_provider.stored.images import ImageRecord, ImageSet
from nodeclass_provider.stored.snapshot import ClusterSnapshot


async def review(target: EnvironmentData, cluster: ClusterSnapshot | NodeClassError | None = None) -> list[Change]:
    """Return each class's change. `cluster` is None where none is linked, and the error where it was not read."""
    classes = target.declared.classes
    raise_if_any(problem for name, found in classes.items() for problem in target.about(name, found.problems))
    raise_if_any(target.declared.problems)
    snapshot = cluster if isinstance(cluster, ClusterSnapshot) else None
    changes = await gather_all(
        _change(target, name, snapshot) for name in sorted(target.deployed.keys() | classes.keys())
    )
    changes = [with_block_left(change, target.info.blocks) for change in changes]
    if isinstance(cluster, NodeClassError):
        doubt = f"the cluster was not read: {cluster.problems[0].message}"
        return [replace(change, doubts=[doubt]) if _has_object(change) else change for change in changes]
    return [with_impact(change, snapshot) for change in changes] if snapshot else changes


async def _change(target: EnvironmentData, name: str, snapshot: ClusterSnapshot | None) -> Change:
    deployed, declared = target.deployed.get(name), target.declared.classes.get(name)
    if not declared:
        return Change(target.name, name, deployed, None)
    record = declared.record
    new = declared.planned or ClassState(None, None, record.object_name, delivery=record.delivery)
    new = replace(new, unknown=declared.unknown)
    notices = [declared.secrets.conceal(notice) for notice in declared.notices]
    live = state_in_cluster(snapshot, record.object_name) if snapshot and record.object_name else None
    live, patched = without_patched(live, new) if live else (None, [])
    if live:
        # The cluster tells how its Karpenter hashes, which holds for the comparison with the deployment too.
        new = replace(new, hash_version=live.hash_version)
    in_file = declared.file.images if declared.file and target.deploy_branch else None
    is_in_file = bool(in_file and new.images and in_file.ids == new.images.ids)

    if deployed:
        differences = disagreement(deployed)
        if differences:
            notices.append(differences)
        # What was merged came from the file, so whether it went to the cluster too cannot have changed there.
        old = replace(deployed, delivery=None) if deployed.is_merged and record.delivery.file else deployed
        held = [old, deployed.file if differences else None, live]
    else:
        # A manifest that agrees may just have been rendered, which shows nothing of the cluster.
        is_rendered = record.delivery.file and declared.file and compare(declared.file, new).replaces == "no"
        file = None if target.is_merged or is_rendered else declared.file
        # Only what state holds can tell that the delivery which the object came from is deleted.
        delivered = live and replace(live, delivery=declared.file.delivery if declared.file else None)
        held = [delivered] if snapshot else [_state_of_from_file(declared), file]
    states = [await _with_image_details(target, declared, state, new) for state in held if state]
    if not states:
        if record.object_name and not snapshot:
            message = f"an object named {record.object_name} that the cluster may have already was not compared."
            notices.append(Finding.note("", message, code="not-compared"))
        return Change(target.name, name, None, new, notices, is_rendered=is_in_file)

    old, others = states[0], [(state, new) for state in states[1:]]
    if deployed and deployed.is_merged and (file := declared.file) and compare(file, new).replaces != "no":
        # Merging deploys the file, whatever the settings say.
        others.append((old, await _with_image_details(target, declared, file, new)))
        notices.append(
            Finding.warning(
                "",
                f"{file.place} is not what the settings give. Run `{target.info.command('render')}`.",
                code="file-diverged",
            )
        )
    changes_images = new.images and old.images and old.images.ids != new.images.ids
    is_a_return = bool(changes_images and deployed and new.images and was_rolled_back(new.images, deployed, None))
    change = Change(target.name, name, old, new, notices, others, was_rolled_back=is_a_return)
    return replace(change, is_rendered=is_in_file, patched=patched, is_only_live=not deployed)


def _has_object(change: Change) -> bool:
    return any(state and state.object_name for state in (change.old, change.new))


def with_impact(change: Change, snapshot: ClusterSnapshot) -> Change:
    """Add which of the cluster's nodes the change replaces."""
    object_name = change.old.object_name if change.old else None
    if not object_name or change.replaces == "no":
        return change
    every_node = not change.after or not set(change.comparison.fields) <= {"amiSelectorTerms", "emit"}
    if _keeps_every_image(change, snapshot, object_name):
        message = (
            f"no node in {snapshot.context} runs an image that only the alias gave. "
            "An accelerated instance that launches later needs a class with its variant."
        )
        note = Finding.note("emit", message, code="may-replace-nodes")
        change = replace(change, keeps_every_image=True, notices=[*change.notices, note])
        if change.replaces == "no":
            return change
    ids = change.after.ids if change.after else {}
    return replace(change, impact=impact(snapshot, object_name, ids, every_node=every_node))


def _keeps_every_image(change: Change, snapshot: ClusterSnapshot, object_name: str) -> bool:
    """Return whether an alias becomes ids, and every node of the class is known to be on one of those.

    The other way round cannot be told from the nodes' images, as an accelerated instance may be on a standard one.
    """
    if not (change.new and change.after and snapshot.live_class(object_name)):
        return False
    if change.new.alias or "emit" not in change.comparison.fields:
        return False
    ids = change.after.ids.values()
    return all(claim.deleting or claim.image_id in ids for claim in snapshot.claims_of(object_name))


def _state_of_from_file(declared: ClassDefinition) -> ClassState | None:
    """Return the object that a new class starts from by `fromFile`, as it is the best evidence of what runs."""
    source = state_of_manifest(declared.source, place="its fromFile") if declared.source else None
    return source if source and source.object_name == declared.record.object_name else None


async def _with_image_details(
    target: EnvironmentData, declared: ClassDefinition, state: ClassState, new: ClassState
) -> ClassState:
    """Add the images' owners and dates, which a manifest lacks. Without them, no gate could be ruled out."""
    images = state.images
    if not images or not new.images or all(image.created for image in images.images.values()):
        return state
    known: dict[str, ImageRecord] = {image.id: image for image in new.images.images.values()}
    if missing := [image_id for image_id in images.ids.values() if image_id not in known]:
        found = await (await target.environment.catalogue(declared.record)).images(missing)
        known |= {image_id: ImageRecord.of(image) for image_id, image in found.items()}
    return replace(
        state, images=images.described_by(known).model_copy(update={"region": images.region or new.images.region})
    )


def disagreement(deployed: ClassState) -> Finding | None:
    """Return how a class's file differs from its deployment, or None if nothing shows that it does."""
    if not (file := deployed.file):
        return None
    there = replace(deployed, delivery=None)
    differences = [each for each in (compare(there, file), compare(file, there)) if each.differs == "yes"]
    if not file.images:
        what = "it does not name exact images"
    elif file.images.ids != deployed.current.ids:
        what = f"it has {file.images.label}, and not {deployed.current.label}"
    elif differences:
        what = differences[0].reason
    else:
        return None
    return Finding.warning("", f"{file.place} disagrees with {deployed.place}: {what}.", code="file-diverged")


async def with_packages(found: Review, source: PackageSource) -> Review:
    """Add what happens to the packages. Where no image changes, the source is asked nothing."""
    packages = await gather_all(package_changes(change.image_pairs, source) for change in found.changes)
    return replace(found, changes=[replace(c, packages=each) for c, each in zip(found.changes, packages, strict=True)])


def with_sources(
    changes: Sequence[Change], sources: Mapping[str, Mapping[str, ClassState]], now: datetime
) -> list[Change]:
    """Add to each change of images the environment that has run those very builds longest."""

    def has_run(entry: ImageSet, images: ImageSet) -> bool:
        """Return whether the entry has each of the images, or a copy of it."""
        # A release has a build for each Kubernetes version and variant, whose name is the same in every region.
        names = {other.name for other in entry.images.values()} if entry.release else set()
        return all(
            image.name in names
            or any(is_same_image(image, images.region, other, entry.region) for other in entry.images.values())
            for image in images.images.values()
        )

    def same_class(change: Change, deployed: Mapping[str, ClassState]) -> ClassState | None:
        """Return the class with the change's name, or else the one that delivers the same object."""
        object_name = change.new.object_name if change.new else None
        namesakes = (state for state in deployed.values() if object_name and state.object_name == object_name)
        return deployed.get(change.name) or next(namesakes, None)

    def longest_run(change: Change, images: ImageSet) -> SourceRun | None:
        runs = [
            SourceRun(source, ran_for(state.history, entry, now))
            for source, deployed in sources.items()
            if (state := same_class(change, deployed))
            for entry in state.latest_turns
            if has_run(entry, images) and not was_rolled_back(entry, state, None)
        ]
        return max(runs, key=lambda each: each.soak, default=None)

    return [replace(c, source=longest_run(c, c.after)) if c.after and c.kind != "unchanged" else c for c in changes]
