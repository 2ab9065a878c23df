"""Makes the text of each manifest, for the commands that write them without an update."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from nodeclass_provider.findings import Finding, NodeClassError, gather_all, raise_if_any
from nodeclass_provider.images.by_terms import unmet_terms
from nodeclass_provider.images.policy import rejection_of
from nodeclass_provider.images.selection import Scope
from nodeclass_provider.lifecycle.environment import DeclaredFile, EnvironmentData
from nodeclass_provider.lifecycle.pin import PinChange, has_only_exact_terms
from nodeclass_provider.manifest.render import render_yaml
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.families import release_order
from nodeclass_provider.settings.image_names import read_name
from nodeclass_provider.stored.images import Image, ImageRecord, ImageSet
from nodeclass_provider.stored.owner_facts import facts_of, is_secret
from nodeclass_provider.stored.pins import Pin


async def rendered(target: EnvironmentData, *, keep_floating: bool) -> Mapping[str, DeclaredFile]:
    """Return each manifest by path.

    With `keep_floating`, a class without a pin keeps its file's images while it may.
    """
    classes, files = target.declared.classes, dict(target.declared.files)
    raise_if_any(problem for name, found in classes.items() for problem in target.about(name, found.problems))
    raise_if_any(target.declared.problems)
    raise_if_any(_unknown(path) for path, file in files.items() if file.text is None)
    floating = {
        name: path
        for name, found in classes.items()
        if keep_floating and name not in target.pins and (path := found.record.delivery.file)
    }
    kept = await gather_all(_with_its_files_images(target, name, path) for name, path in floating.items())
    return files | {path: file for path, file in zip(floating.values(), kept, strict=True) if file}


async def _with_its_files_images(target: EnvironmentData, name: str, path: str) -> DeclaredFile | None:
    """Return the manifest with the images that its file holds, or None if the class may not keep those."""
    declared = target.declared.classes[name]
    held, planned = declared.file and declared.file.images, declared.planned and declared.planned.images
    if not (held and planned) or held.ids == planned.ids or held.images.keys() != planned.images.keys():
        return None
    settings, scope = await target.prepared(name)
    found = await scope.catalogue.images(list(held.ids.values()))
    if len(found) < len(held.ids) or not await _still_allowed(list(found.values()), planned, settings, scope):
        return None
    records = {image_id: ImageRecord.of(image) for image_id, image in found.items()}
    images = held.described_by(records).model_copy(
        update={"region": planned.region, "kubernetes_version": planned.kubernetes_version}
    )
    try:
        kept = (await target.evaluate(name, Pin.of(images, settings.selectors))).state
    except NodeClassError:
        return None
    return target.declared.files[path].with_images(render_yaml(kept.manifest), images) if kept.manifest else None


async def _still_allowed(
    images: Sequence[Image], resolved: ImageSet, settings: SelectionSettings, scope: Scope
) -> bool:
    """Return whether a floating class could have taken these images before its selectors moved on to `resolved`."""
    terms, alias = settings.spec.ami_selector_terms, settings.spec.alias
    if has_only_exact_terms(settings):
        return False
    for image in images:
        if alias and not _is_same_or_earlier_build(image, alias.family.name, resolved):
            return False
        if all(rejection_of(image, term, settings, scope.now) for term in terms):
            return False
    return not any(await gather_all(unmet_terms(image, settings, scope.catalogue) for image in images))


def _is_same_or_earlier_build(image: Image, family: str, resolved: ImageSet) -> bool:
    """Return whether the image is of this family and like `resolved`, but for a release that may be older."""
    facts, owner = read_name(image.name), next(iter(resolved.images.values())).owner
    if (facts.family, facts.kubernetes, image.owner) != (family, resolved.kubelet_version, owner):
        return False
    return not (facts.release and resolved.release and release_order(facts.release) > release_order(resolved.release))


def with_new_pin(target: EnvironmentData, change: PinChange, path: str) -> DeclaredFile:
    """Return a class's manifest as it is with the new pin. The program must have been asked."""
    declared = target.declared.classes[change.name]
    raise_if_any(target.about(change.name, (p for p in declared.problems if p.code == "plaintext-secret")))
    if not (change.planned and change.planned.manifest and change.images and path in target.declared.files):
        raise NodeClassError(*target.declared.problems, _unknown(path))
    file = target.declared.files[path].with_images(render_yaml(change.planned.manifest), change.images)
    if target.deploy_branch and not file.facts:
        # The program could not evaluate the class with its old pin, or without one.
        hidden = is_secret(declared.record, declared.secrets)
        facts = facts_of(declared.record, change.images, record_is_secret=hidden, folder=_folder_of(target))
        file = replace(file, facts=facts)
    return replace(file, private=bool(declared.secrets))


def _folder_of(target: EnvironmentData) -> Path:
    return target.files.root if target.files else target.info.folder


def _unknown(path: str) -> Finding:
    message = f"{path} cannot be written, as a value that goes into it is not known until the update"
    return Finding("", message, "Deploy what it comes from first, with `pulumi up --target`.", code="value-unknown")


@dataclass(frozen=True)
class Rendered:
    """What `nodeclass render` found in one environment."""

    environment: str
    found: Mapping[str, str]
    """The state of each file by path: `current`, `missing`, `different`, `unmarked` or `stale`."""
    notices: Sequence[Finding] = ()
    moves: Mapping[str, str] = field(default_factory=dict)
    """For each file whose images change, the change in words."""

    @property
    def changed(self) -> dict[str, str]:
        return {path: found for path, found in self.found.items() if found != "current"}
