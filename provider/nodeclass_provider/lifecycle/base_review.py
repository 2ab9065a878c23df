"""Finds what changes between two revisions of a stack's files, with no program and no AWS.

Classes in config, pins and manifests are compared. Any other input that changes has an unknown effect, unless it is
known to be harmless.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from nodeclass_provider.findings import Finding
from nodeclass_provider.lifecycle.changes import Change
from nodeclass_provider.lifecycle.environment import matched
from nodeclass_provider.manifest.build import KEY_NAME_TAG
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.compare import compare
from nodeclass_provider.manifest.drift import node_settings
from nodeclass_provider.manifest.evaluate import ClassDefinition
from nodeclass_provider.manifest.patched import patch_annotations
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.classes import ClassSettings
from nodeclass_provider.stored.pins import Pin

IN_CODE = "(classes in code)"
_NAMES_LISTED = 5
_NOT_COMPARED = Finding.note(
    "", "an object of this name that the cluster may have already was not compared.", code="not-compared"
)


@dataclass(frozen=True)
class ClassInputs:
    """What the files of one revision say of a class."""

    declared: ClassDefinition | None = None
    """Its definition, or None for a class that shows only by its pin or its manifest."""
    pin: Pin | None = None
    file: ClassState | None = None
    layers: object = None
    """All that it is made from, files included. This shows that a class which cannot be read is unchanged."""
    sealed: Mapping[object, object] = field(default_factory=dict)
    """The ciphertexts of its secrets."""
    file_text: str | None = None
    """Its manifest's text, by which two manifests that cannot be parsed are told apart."""
    code_may_add_settings: bool = False
    """Whether the program may put settings under and over these, with `from_config(defaults=…, overrides=…)`."""

    def object_name(self) -> str | None:
        if self.declared:
            return self.declared.record.object_name
        return self.file.object_name if self.file else None


@dataclass(frozen=True)
class StackInputs:
    """A stack as the files of one revision have it."""

    classes: Mapping[str, ClassInputs] = field(default_factory=dict)
    inputs: Mapping[str, object] = field(default_factory=dict)
    """What else any class may depend on, by the name that a report gives it."""
    code_inputs: Mapping[str, object] = field(default_factory=dict)
    """What else the classes that these files do not show may depend on."""
    has_unseen_classes: bool = False
    """Whether code, an ESC environment or a secret may declare classes that these files do not show."""
    blocks: Sequence[Block] = ()
    unread: Sequence[str] = ()
    """A sentence for each of the stack's files that could not be read."""


def changes_between(
    stack: str, old: StackInputs | None, new: StackInputs | None, changed_files: Sequence[str]
) -> Iterator[Change]:
    """Yield each class's change. None is a stack that does not exist, and the files are those that it may read."""
    has_unseen_classes = any(stack_inputs.has_unseen_classes for stack_inputs in (old, new) if stack_inputs)
    if old and new:
        yield from _changes(stack, old, new, changed_files, has_unseen_classes)
    elif new:
        for name, found in sorted(new.classes.items()):
            yield Change(stack, name, None, _next_state(found), [_NOT_COMPARED])
        if has_unseen_classes:
            yield Change(stack, IN_CODE, None, ClassState(None), [_NOT_COMPARED])
    elif old:
        for name, found in sorted(old.classes.items()):
            yield Change(stack, name, _next_state(found), None)
        if has_unseen_classes or old.unread:
            yield Change(stack, IN_CODE, ClassState(None), None, doubts=["the stack's file is deleted", *old.unread])


def _changes(
    stack: str, old: StackInputs, new: StackInputs, changed_files: Sequence[str], has_unseen_classes: bool
) -> Iterator[Change]:
    # Beside a file that could not be read, every input would seem to have changed.
    doubts = list(old.unread) or _doubts_about([*_differing(old.inputs, new.inputs), *changed_files])
    code_doubts = doubts or _doubts_about(_differing(old.code_inputs, new.code_inputs))
    same_blocks = _without_reasons(old.blocks) == _without_reasons(new.blocks)

    objects = [{name: found.object_name() for name, found in inputs.classes.items()} for inputs in (old, new)]
    before = {name: old.classes[was] for was, name in matched(*objects).items()}
    for name in sorted(before.keys() | new.classes.keys()):
        was, now = before.get(name), new.classes.get(name)
        in_config = any(each and each.declared for each in (was, now))
        if now and not was and old.unread:
            state = _next_state(now)
            yield Change(stack, name, ClassState(None, pinned=state.pinned), state, doubts=doubts)
            continue
        # A pin or a manifest that comes or goes says nothing of whether its class in code does.
        if not in_config and (has_unseen_classes or not any(each and each.file for each in (was, now))):
            was, now = was or ClassInputs(), now or ClassInputs()
        if was and now:
            yield _change(stack, name, was, now, doubts if in_config else code_doubts, same_blocks)
        elif now:
            yield Change(stack, name, None, _next_state(now), [_NOT_COMPARED])
        elif was:
            yield Change(stack, name, _next_state(was), None)

    if not same_blocks:
        code_doubts = [*code_doubts, "the blocks have changed"]
    if code_doubts and (has_unseen_classes or (old.unread and not new.classes)):
        yield Change(stack, IN_CODE, ClassState(None), ClassState(None), doubts=code_doubts)


def _differing(old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    return sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))


def _doubts_about(names: Sequence[str]) -> list[str]:
    doubts = [f"{name} has changed" for name in names[:_NAMES_LISTED]]
    if len(names) > _NAMES_LISTED:
        doubts.append(f"{len(names) - _NAMES_LISTED} more of its inputs changed")
    return doubts


def _without_reasons(blocks: Sequence[Block]) -> set[Block]:
    return {block.model_copy(update={"reason": None}) for block in blocks}


def _change(
    stack: str, name: str, old: ClassInputs, new: ClassInputs, stack_doubts: Sequence[str], same_blocks: bool
) -> Change:
    was, now, doubts = _next_state(old), _next_state(new), list(stack_doubts)
    same_selection = _selection(old) == _selection(new)
    if new.pin and new.pin == old.pin and not same_selection and _is_stale(new):
        now = replace(now, images=None)
        doubts.append("its pin was made for other settings, so the images are still to be chosen")
    selects_alike = same_selection and same_blocks and not stack_doubts
    if not new.pin and (old.pin or not selects_alike) and _ids(old.file) == _ids(new.file):
        now = replace(now, images=None)
    if same_selection and not same_blocks and not new.pin and not now.images:
        doubts.append("the blocks have changed")
    if old.sealed != new.sealed:
        doubts.append("a secret of the class has changed")
    # A `null`, a `false` or a spelt-out default changes nothing by itself, but replaces a default of the program's.
    seems_the_same = was.node_settings and was.node_settings == now.node_settings
    if new.code_may_add_settings and old.layers != new.layers and seems_the_same:
        doubts.append("its settings have changed, and may replace defaults that the program gives")
    if not (was.node_settings and now.node_settings) and old.layers == new.layers:
        was, now = (replace(state, node_settings=None, object_name=None) for state in (was, now))

    others, notices = [], []
    if old.file and new.file:
        is_parsed = old.file.node_settings and new.file.node_settings
        if not is_parsed and old.file_text != new.file_text:
            doubts.append(f"{new.file.place} has changed, and cannot be read as one EC2NodeClass")
        others = [(old.file, new.file)] if old.file != replace(new.file, place=old.file.place) else []
    elif old.file:
        doubts.append(f"{old.file.place} is deleted")
    elif new.file and not _has_its_settings(new.file, _next_state(new) if new.declared else None):
        doubts.append(f"{new.file.place} is new, and may not be what the settings give")
    if new.pin and new.file and _ids(new.file) != new.pin.as_image_set().ids:
        notices.append(Finding.note("", f"{new.file.place} does not have the pinned images yet.", code="file-diverged"))
        # That update is still to come, whether or not this change is what brings it.
        if _ids(old.file) != _ids(new.file):
            others.append((new.file, replace(new.file, images=new.pin.as_image_set())))
    floats_alike = selects_alike and not (old.pin or new.pin)
    return Change(stack, name, was, now, notices, others, doubts, floats_unchanged=floats_alike)


def _ids(state: ClassState | None) -> Mapping[str, str] | None:
    return state.images.ids if state and state.images else None


def _has_its_settings(file: ClassState, declared: ClassState | None) -> bool:
    """Return whether a manifest agrees with its class, but for the user data, which takes AWS to build."""
    if not (file.node_settings and declared and declared.node_settings):
        return False
    settings_only = (replace(state, images=None, delivery=None) for state in (declared, file))
    return compare(*settings_only, same_images=True).fields in ([], ["userData"])


def _selection(found: ClassInputs) -> object:
    """Return all that decides the class's images, as a value that is only compared for equality."""
    if not (declared := found.declared):
        return None
    cluster = declared.kubernetes_version, declared.cluster_name
    if not (settings := declared.settings):
        return found.layers, cluster
    rules = (settings.minimum_age, set(settings.exclude), settings.include_deprecated, settings.waive)
    deprecation = [term.include_deprecated for term in settings.spec.ami_selector_terms]
    return settings.selectors, rules, deprecation, cluster


def _is_stale(found: ClassInputs) -> bool:
    """Return whether the pin was made for other selectors or another Kubernetes version, or may have been."""
    if not (found.pin and found.declared and found.declared.settings):
        return True
    made_for, declared = found.pin.made_for, found.declared
    version = declared.kubernetes_version
    selectors = found.declared.settings.selectors.replace("{region}", made_for.region).replace(
        "{kubernetesVersion}", version or ""
    )
    return made_for.kubernetes_version != version or made_for.selectors.replace('"', "") != selectors.replace('"', "")


def _next_state(found: ClassInputs) -> ClassState:
    """Return the class as the next update would deliver it, as far as the files tell."""
    in_file = found.file.images if found.file else None
    images = found.pin.as_image_set() if found.pin else in_file
    state = ClassState(
        images, pinned=bool(found.pin), alias=bool(images and any("-" in slot for slot in images.images))
    )
    if not (declared := found.declared):
        return replace(
            state, object_name=found.object_name(), node_settings=found.file.node_settings if found.file else None
        )
    settings, record = declared.settings, declared.record
    digests = (
        _digests(str(record.object_name), settings)
        if declared.is_whole and isinstance(settings, ClassSettings)
        else None
    )
    alias = settings.emit == "alias" if settings else state.alias
    return replace(state, node_settings=digests, object_name=record.object_name, delivery=record.delivery, alias=alias)


def _digests(name: str, settings: ClassSettings) -> Mapping[str, str]:
    """Return digests of the node settings. The SSH key is in AWS, so the inputs of the user data stand for it."""
    spec: dict[str, Any] = settings.spec.passed_through() | {"amiFamily": settings.spec.family}
    if settings.key_name:
        spec["tags"] = {**spec.get("tags", {}), KEY_NAME_TAG: settings.key_name}
    if (labels := settings.identity_labels.to_plain()) or settings.key_name:
        spec["userData"] = json.dumps([spec.get("userData"), settings.key_name, labels, settings.user_data_format])
    return node_settings({"metadata": {"name": name, "annotations": patch_annotations(settings)}, "spec": spec})
