"""What changes between two revisions of a stack's files, with no program and no AWS."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from nodeclass_provider.core.lifecycle.changes import Change
from nodeclass_provider.core.lifecycle.reading import matched
from nodeclass_provider.core.nodeclass.drift import node_settings
from nodeclass_provider.core.nodeclass.manifest import KEY_NAME_TAG
from nodeclass_provider.model.environment import DeclaredClass, Side
from nodeclass_provider.model.findings import Notice
from nodeclass_provider.model.pins import Pin
from nodeclass_provider.model.settings import ClassSettings

IN_CODE = "(classes in code)"


@dataclass(frozen=True)
class WrittenClass:
    declared: DeclaredClass | None = None
    """None for a class that shows only by its pin or its manifest."""
    pin: Pin | None = None
    file: Side | None = None
    layers: object = None
    """All that it is made from, the files included, for telling that it is the same where it cannot be read."""
    sealed: Mapping[object, object] = field(default_factory=dict)
    """Its ciphertexts."""

    def object_name(self) -> str | None:
        return self.declared.record.object_name if self.declared else self.file.object_name if self.file else None


@dataclass(frozen=True)
class Written:
    """A stack as the files of one revision have it."""

    classes: Mapping[str, WrittenClass] = field(default_factory=dict)
    account: Mapping[str, object] = field(default_factory=dict)
    """The config that says where images are looked up."""
    others: Mapping[str, object] = field(default_factory=dict)
    """The config that a class in code may depend on."""


def compare(stack: str, old: Written, new: Written, *, program_changed: bool, has_code: bool) -> Iterator[Change]:
    """`has_code` is whether the program declares classes of its own."""
    objects = [{name: found.object_name() for name, found in side.classes.items()} for side in (old, new)]
    before = {name: old.classes[was] for was, name in matched(*objects).items()}
    for name in sorted(before.keys() | new.classes.keys()):
        yield _change(stack, name, before.get(name), new.classes.get(name), old.account == new.account, has_code)

    if old.others and new.others and (program_changed or (has_code and old.others != new.others)):
        what = "the program has changed" if program_changed else "config that the program may read has changed"
        unread = Side(None)
        yield Change(
            stack,
            IN_CODE,
            unread,
            unread,
            doubts=[f"{what}, and only a preview can tell its effect"],
            floats_unchanged=True,
        )


def _change(
    stack: str, name: str, old: WrittenClass | None, new: WrittenClass | None, same_account: bool, has_code: bool
) -> Change:
    # A pin that comes or goes says nothing of whether its class in code does.
    if has_code or not any(each and (each.declared or each.file) for each in (old, new)):
        old, new = (
            each or (None if other and other.declared else WrittenClass()) for each, other in ((old, new), (new, old))
        )
    if not (old and new):
        note = Notice(
            "",
            "an object of this name that the cluster may have already was not compared.",
            "note",
            code="not-compared",
        )
        return Change(stack, name, _side(old) if old else None, _side(new) if new else None, [note] if new else [])

    was, now, doubts = _side(old), _side(new), []
    selects_alike = same_account and _selection(old) == _selection(new)
    if new.pin and new.pin == old.pin and not selects_alike and _is_stale(new, same_account):
        now, doubts = (
            replace(now, images=None),
            ["its pin was made for other settings, so the images are still to be chosen"],
        )
    if not new.pin and (old.pin or not selects_alike) and _ids(old.file) == _ids(new.file):
        now = replace(now, images=None)
    if old.sealed != new.sealed:
        doubts.append("a secret of the class has changed")
    if not (was.node_settings and now.node_settings) and old.layers == new.layers:
        was, now = (replace(side, node_settings=None, object_name=None) for side in (was, now))

    others, notices = [], []
    if old.file and new.file:
        others = [(old.file, new.file)] if old.file != replace(new.file, place=old.file.place) else []
    elif old.file:
        doubts.append(f"{old.file.place} is deleted")
    if new.pin and new.file and _ids(new.file) != new.pin.as_image_set().ids:
        notices.append(
            Notice("", f"{new.file.place} does not have the pinned images yet.", "note", code="file-diverged")
        )
        # That update is still to come, whether or not this change is what brings it.
        others += (
            [(new.file, replace(new.file, images=new.pin.as_image_set()))] if _ids(old.file) != _ids(new.file) else []
        )
    floats_alike = selects_alike and not (old.pin or new.pin)
    return Change(stack, name, was, now, notices, others, doubts, floats_unchanged=floats_alike)


def _ids(side: Side | None) -> Mapping[str, str] | None:
    return side.images.ids if side and side.images else None


def _selection(found: WrittenClass) -> object:
    if not (declared := found.declared) or not (settings := declared.settings):
        return found.layers
    rules = (settings.minimum_age, set(settings.exclude), settings.include_deprecated, settings.waive)
    deprecation = [term.include_deprecated for term in settings.spec.ami_selector_terms]
    return settings.selectors, rules, deprecation, declared.kubernetes_version, declared.cluster_name


def _is_stale(found: WrittenClass, same_account: bool) -> bool:
    if not (found.pin and found.declared and found.declared.settings and same_account):
        return True
    made_for, declared = found.pin.made_for, found.declared
    version = declared.kubernetes_version
    selectors = found.declared.settings.selectors.replace("{region}", made_for.region).replace(
        "{kubernetesVersion}", version or ""
    )
    return made_for.kubernetes_version != version or made_for.selectors.replace('"', "") != selectors.replace('"', "")


def _side(found: WrittenClass) -> Side:
    images = found.pin.as_image_set() if found.pin else found.file.images if found.file else None
    side = Side(images, pinned=bool(found.pin), alias=bool(images and any("-" in slot for slot in images.images)))
    if not (declared := found.declared):
        return replace(
            side, object_name=found.object_name(), node_settings=found.file.node_settings if found.file else None
        )
    settings, record = declared.settings, declared.record
    digests = (
        _digests(str(record.object_name), settings)
        if declared.is_whole and isinstance(settings, ClassSettings)
        else None
    )
    alias = settings.emit == "alias" if settings else side.alias
    return replace(side, node_settings=digests, object_name=record.object_name, delivery=record.delivery, alias=alias)


def _digests(name: str, settings: ClassSettings) -> Mapping[str, str]:
    """The key itself is in AWS, so what the user data is made from stands for it."""
    spec: dict[str, Any] = settings.spec.passed_through() | {"amiFamily": settings.spec.family}
    if settings.key_name:
        spec["tags"] = {**spec.get("tags", {}), KEY_NAME_TAG: settings.key_name}
    if (labels := settings.identity_labels.to_plain()) or settings.key_name:
        spec["userData"] = json.dumps([spec.get("userData"), settings.key_name, labels, settings.user_data_format])
    return node_settings({"metadata": {"name": name}, "spec": spec})
