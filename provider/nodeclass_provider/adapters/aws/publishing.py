"""Publishes images under an SSM parameter, and decides whether a resource may write or delete that parameter.

Each step goes by what SSM holds, not by state, so a run that follows a kill does only what is left. If a
reply is lost and the write is retried, two versions may hold the same image.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from nodeclass_provider.adapters.aws.parameter_store import ParameterStore, ParameterVersion, StoredParameter
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.stored.owners import same_stack, stack_of
from nodeclass_provider.stored.publication import IMAGE_DATA_TYPE, MOST_LABELS, OWNER_TAG, Publication

# SSM keeps 100 versions, and one update may push out one for each label and one more.
_SURE_TO_STAY = 100 - MOST_LABELS - 1


@dataclass(frozen=True)
class Publisher:
    """Stands for the resource, in a stack's state, that wants to write a parameter."""

    mark: str
    """The value that it writes in the owner tag."""
    published: str | None = None
    """The image that state says it has put under this parameter."""

    def may_write(self, stored: StoredParameter) -> bool:
        """Return whether the parameter belongs to this resource's stack."""
        if stored.mark and stack_of(stored.mark) == stack_of(self.mark):
            return True
        # A mark without an organisation could be that of a namesake stack in another.
        if stored.mark and not same_stack(stored.mark, self.mark):
            return False
        # Our parameter with its tag removed still has our version. One that somebody made anew does not.
        return self.published in stored.values

    def may_delete(self, stored: StoredParameter) -> bool:
        """Return whether the parameter is still this resource's. A renamed or replacing one may have taken it over."""
        return stored.mark == self.mark if stored.mark else self.may_write(stored)


def refuse_conflicts(stored: StoredParameter | None, wanted: Publication, writer: Publisher) -> None:
    """Raise if the existing parameter has another type or owner, or a tier that cannot be changed.

    The messages leave its name out, as that may be a secret and Pulumi says which resource they are about.
    """
    if stored is None:
        return
    if stored.type != "String":
        message = f"the parameter exists as a {stored.type}, which cannot hold an image"
        raise NodeClassError.of(
            "parameterName", message, "Choose another name.", code="parameter-type", facts={"type": stored.type}
        )
    if not (wanted.overwrite or writer.may_write(stored)):
        whose = f"the stack {stack_of(stored.mark)} publishes it" if stored.mark else "this stack did not create it"
        hint = "Choose another name, or take it over with overwrite=True."
        raise NodeClassError.of(
            "parameterName",
            f"the parameter exists, and {whose}",
            hint,
            code="parameter-foreign",
            facts={"stack": stored.mark and stack_of(stored.mark)},
        )
    if (stored.tier, wanted.tier) == ("Advanced", "Standard"):
        message = "the parameter is in the advanced tier, and SSM cannot move it back"
        raise NodeClassError.of(
            "tier", message, "Leave tier out, or publish under another name.", code="parameter-tier"
        )


def publish(
    store: ParameterStore, wanted: Publication, writer: Publisher, earlier_tags: Iterable[str] = ()
) -> ParameterVersion:
    """Write the versions, labels and tags that are missing, and return the version that holds `image_id`.

    Of the tags that are not wanted, only `earlier_tags` are removed.
    """
    stored = store.read()
    refuse_conflicts(stored, wanted, writer)
    tags = {**wanted.tags, OWNER_TAG: writer.mark}

    versions = _versions_of_images(store, stored, wanted, tags)
    in_place = stored.labelled if stored else {}
    moves: dict[ParameterVersion, list[str]] = {}
    for label, image_id in wanted.labelled.items():
        entry = in_place.get(label)
        if entry is None:
            is_in_place = False
        elif image_id == wanted.image_id:
            is_in_place = entry.version == versions[image_id]
        else:
            is_in_place = entry.value == image_id
        if not is_in_place:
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
    store: ParameterStore, stored: StoredParameter | None, wanted: Publication, tags: Mapping[str, str]
) -> dict[str, ParameterVersion]:
    """Return a version for each image, after writing those that a label needs. `image_id` ends up the newest."""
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


def _holds(stored: StoredParameter, wanted: Publication) -> bool:
    """Return whether the newest version already has everything that SSM changes only with a new version."""
    content = (wanted.image_id, IMAGE_DATA_TYPE, wanted.description, wanted.tier or stored.tier)
    return (stored.value, stored.data_type, stored.description, stored.tier) == content
