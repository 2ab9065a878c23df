"""Brings a parameter to what its publisher wants.

Each step goes by what SSM holds, not by state, so a run that follows a kill does only what is left.
"""

from __future__ import annotations

from collections.abc import Iterable

from nodeclass_provider.adapters.aws.parameter_store import ParameterStore, Stored, Version
from nodeclass_provider.model.publication import IMAGE_DATA_TYPE, OWNER_TAG, Publication
from nodeclass_provider.operations.publish_ownership import Writer, refuse_conflicts


def publish(store: ParameterStore, wanted: Publication, writer: Writer, earlier_tags: Iterable[str] = ()) -> Version:
    """Gives the version that holds the image. Of the tags that are not wanted, only `earlier_tags` are removed."""
    stored = store.read()
    refuse_conflicts(stored, wanted, writer)
    tags = {**wanted.tags, OWNER_TAG: writer.mark}

    if stored is None:
        version = store.create(wanted, tags)
    elif _holds(stored, wanted):
        version = stored.version
    else:
        version = store.add_version(wanted, wanted.tier or stored.tier)

    in_place = stored.labels if stored and stored.version == version else frozenset()
    if labels := [label for label in wanted.labels if label not in in_place]:
        store.move_labels(labels, version)

    # Last, so that a renamed resource that fails above leaves the parameter to its old self. A new parameter is
    # tagged again: a killed run's write may have been stored just ahead of ours, with that run's mark.
    present = stored.tags if stored else {}
    if dropped := [key for key in earlier_tags if key in present and key not in tags]:
        store.remove_tags(dropped)
    if missing := {key: value for key, value in tags.items() if present.get(key) != value}:
        store.add_tags(missing)
    return version


def _holds(stored: Stored, wanted: Publication) -> bool:
    """SSM changes none of these without a new version."""
    content = (wanted.image_id, IMAGE_DATA_TYPE, wanted.description, wanted.tier or stored.tier)
    return (stored.value, stored.data_type, stored.description, stored.tier) == content
