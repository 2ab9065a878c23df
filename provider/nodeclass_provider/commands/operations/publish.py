"""Brings a parameter to what its publisher wants.

Each step goes by what SSM holds, not by state, so a run that follows a kill does only what is left.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from nodeclass_provider.adapters.aws.parameter_store import ParameterStore, Stored, Version
from nodeclass_provider.commands.operations.publish_ownership import Writer, refuse_conflicts
from nodeclass_provider.stored.publication import IMAGE_DATA_TYPE, MOST_LABELS, OWNER_TAG, Publication

# SSM keeps 100 versions, and one update may push out one for each label and one more.
_SURE_TO_STAY = 100 - MOST_LABELS - 1


def publish(store: ParameterStore, wanted: Publication, writer: Writer, earlier_tags: Iterable[str] = ()) -> Version:
    """Gives the version that holds `image_id`. Of the tags that are not wanted, only `earlier_tags` are removed."""
    stored = store.read()
    refuse_conflicts(stored, wanted, writer)
    tags = {**wanted.tags, OWNER_TAG: writer.mark}

    versions = _versions_of_images(store, stored, wanted, tags)
    in_place = stored.labelled if stored else {}
    moves: dict[Version, list[str]] = {}
    for label, image_id in wanted.labelled.items():
        entry = in_place.get(label)
        if not entry or (
            entry.version != versions[image_id] if image_id == wanted.image_id else entry.value != image_id
        ):
            moves.setdefault(versions[image_id], []).append(label)
    for version, labels in moves.items():
        store.move_labels(labels, version)

    # Last, so that a renamed resource that fails above leaves the parameter to its old self. A new parameter is
    # tagged again: a killed run's write may have been stored just ahead of ours, with that run's mark.
    present = stored.tags if stored else {}
    if dropped := [key for key in earlier_tags if key in present and key not in tags]:
        store.remove_tags(dropped)
    if missing := {key: value for key, value in tags.items() if present.get(key) != value}:
        store.add_tags(missing)
    return versions[wanted.image_id]


def _versions_of_images(
    store: ParameterStore, stored: Stored | None, wanted: Publication, tags: Mapping[str, str]
) -> dict[str, Version]:
    """Writes one for each image that a label must move to and no version holds. `image_id` ends up the newest."""
    versions = {entry.value: entry.version for entry in stored.history[-_SURE_TO_STAY:]} if stored else {}
    held = {label: entry.value for label, entry in stored.labelled.items()} if stored else {}
    sought = {image_id for label, image_id in wanted.labelled.items() if held.get(label) != image_id}
    missing = sorted(sought - versions.keys() - {wanted.image_id})
    if stored and not missing and _holds(stored, wanted):
        return versions

    writes, tier = [*missing, wanted.image_id], wanted.tier or (stored.tier if stored else None)
    if stored is None:
        first = writes.pop(0)
        versions[first] = store.create(first, wanted, tags)
    for image_id in writes:
        versions[image_id] = store.add_version(image_id, wanted.description, tier)
    return versions


def _holds(stored: Stored, wanted: Publication) -> bool:
    """SSM changes none of these without a new version."""
    content = (wanted.image_id, IMAGE_DATA_TYPE, wanted.description, wanted.tier or stored.tier)
    return (stored.value, stored.data_type, stored.description, stored.tier) == content
