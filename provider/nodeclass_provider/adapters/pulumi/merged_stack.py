"""Reads a stack's classes from git alone: what the deploy branch holds, and what the owner files describe."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.files.owner_files import read_body
from nodeclass_provider.adapters.files.text import locate
from nodeclass_provider.adapters.git_branch import not_checked_out
from nodeclass_provider.adapters.pulumi.project import Project
from nodeclass_provider.adapters.pulumi.session import Session
from nodeclass_provider.findings import Finding, NodeClassError, placed
from nodeclass_provider.lifecycle.merged import SHORT_COMMIT, doubts_about_rollbacks, doubts_about_soak, with_pin
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.settings.classes import StackSettings
from nodeclass_provider.settings.scalars import ANNOTATION_PREFIX
from nodeclass_provider.settings.validation import dig, validate
from nodeclass_provider.stored.class_record import ClassRecord, Delivery
from nodeclass_provider.stored.owner_facts import OwnerFacts
from nodeclass_provider.stored.pins import read_pin

_WORD = r'"(?:[^"\\]|\\.)*"|[A-Za-z0-9_.:/@*?,-]+'
_SELECTOR = re.compile(rf"(?P<new_term>^| \| )?(?P<setting>; )?(?P<tag>tag:)?(?P<key>{_WORD})=(?P<value>{_WORD})")


@dataclass(frozen=True)
class MergedStack:
    """What a stack has on its deploy branch."""

    classes: Mapping[str, ClassState] = field(default_factory=dict)
    unpulled: frozenset[str] = frozenset()
    notices: Iterable[Finding] = ()


def read_merged(
    session: Session, project: Project, stack: StackSettings, owner: str, region: str | None
) -> MergedStack:
    """Return the stack's classes on its deploy branch, by name. `owner` is the stack as owner files name it."""
    folders = [locate(stack.manifest_dir, project.program_dir)] if stack.manifest_dir else []
    clone = session.branches.clone_at(project.program_dir)
    branch = session.branches.open(clone.repository, str(stack.deploy_branch).strip(), session.now)
    by_object = clone.deployed_on(branch, project, folders, owner, region)
    unpulled = not_checked_out(clone.repository, branch) if by_object and session.incident else []
    names = {str(dig(raw, "metadata", "name") or name): name for name, raw in stack.classes.items()}
    unclaimed = {name: pin for name, pin in stack.pins.items() if name not in (*stack.classes, *by_object)}
    classes, notices = {}, []
    for object_name, found in by_object.items():
        recorded = found.record.name if found.record else _pinned_as(found, unclaimed, stack)
        name = names.get(object_name) or recorded or object_name
        # Another class may have taken the name since.
        name = name if name not in classes else object_name
        classes[name] = with_pin(found, stack.pins.get(name))
        notices += placed(name, doubts_about_rollbacks(classes[name]))
        if not session.incident:
            notices += placed(name, doubts_about_soak(classes[name], branch.known_until))
    return MergedStack(classes, frozenset(commit[:SHORT_COMMIT] for commit in unpulled), notices)


def _pinned_as(merged: ClassState, unclaimed: Mapping[str, object], stack: StackSettings) -> str | None:
    """Return the name of the one pin that has this object's images, for a class whose owner file does not name it."""
    if merged.object_name in stack.pins:
        return None
    names = []
    for name, pin in unclaimed.items():
        with suppress(NodeClassError):
            if read_pin(pin, repair="").as_image_set().ids == merged.current.ids:
                names.append(name)
    return names[0] if len(names) == 1 else None


def record_beside(manifest: Path, path: str) -> ClassRecord | None:
    """Return the record in a manifest's owner file on disk, if any. `path` is the manifest as settings spell it."""
    with suppress(NodeClassError):
        if record := validate(OwnerFacts, read_body(manifest)).record:
            return record.model_copy(update={"delivery": Delivery(file=path)})
    return None


def record_from_manifest(name: str, merged: ClassState) -> ClassRecord | None:
    """Return a record for a class in code whose owner file has none, from the selectors that its manifest notes."""
    selectors = dig(merged.manifest, "metadata", "annotations", f"{ANNOTATION_PREFIX}selectors")
    if not isinstance(selectors, str):
        return None
    terms: list[dict[str, Any]] = []
    own: dict[str, Any] = {"spec": {"amiSelectorTerms": terms, "amiFamily": merged.current.ami_family}}
    for found in _SELECTOR.finditer(selectors):
        key, value = (json.loads(word) if word.startswith('"') else word for word in (found["key"], found["value"]))
        if found["new_term"] is not None or not terms:
            terms.append({})
        if found["setting"]:
            own[key] = value.split(",") if key == "architectures" else value
        elif found["tag"]:
            terms[-1].setdefault("tags", {})[key] = value
        else:
            terms[-1][key] = value
    return ClassRecord(
        name=name,
        object_name=merged.object_name,
        delivery=merged.delivery or Delivery(),
        in_code=own,
        secret_selectors=bool(merged.record and merged.record.secret_selectors),
    )
