"""Finds the EC2NodeClasses in manifests that are applied as they were written, and loads each as a class."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any
from nodeclass_provider.settings.classes import ClassSettings
from nodeclass_provider.settings.families import FAMILIES
from nodeclass_provider.settings.from_file import class_of, objects_in, upgrade_spec
from nodeclass_provider.settings.layers import Loaded, load_class
from nodeclass_provider.settings.spec import Spec
from nodeclass_provider.settings.terms import Term
from nodeclass_provider.settings.validation import dig, field_path, leaves

CLASS_KIND = "EC2NodeClass"
_V1, _V1BETA1 = "karpenter.k8s.aws/v1", "karpenter.k8s.aws/v1beta1"


@dataclass(frozen=True)
class PlainManifest:
    """An EC2NodeClass in a file."""

    path: str
    name: str
    manifest: dict[str, Any]
    pools: Sequence[dict[str, Any]]
    """The NodePools in the file's folder that use it."""
    fragments: Sequence[dict[str, Any]]
    """The file's documents that have no kind. They may be parts of the class that a stray `---` cut off."""

    @property
    def place(self) -> str:
        return class_in_file(self.name, self.path)

    @property
    def is_beta(self) -> bool:
        return self.manifest.get("apiVersion") == _V1BETA1

    @property
    def as_v1(self) -> dict[str, Any]:
        """The manifest, converted if it is v1beta1. One that cannot be converted stays, and fails to load."""
        if not (self.is_beta and isinstance(spec := self.manifest.get("spec"), dict)):
            return self.manifest
        try:
            return {**self.manifest, "apiVersion": _V1, "spec": upgrade_spec(spec, {})[0]}
        except NodeClassError:
            return self.manifest


def class_in_file(name: str, path: str) -> str:
    """Return how messages and reports name a class that only its file tells from others."""
    return f"{name} in {path}"


def classes_in(documents: Mapping[str, Sequence[object]]) -> list[PlainManifest]:
    """Return the classes in these documents, which are given by file. Raises an error if one cannot be named."""
    objects = {path: list(objects_in(found)) for path, found in documents.items()}
    raise_if_any(problem for path, found in objects.items() for problem in _naming_problems(path, found))
    pools: dict[tuple[PurePosixPath, str], list[dict[str, Any]]] = {}
    for path, found in objects.items():
        for pool in (item for item in found if item.get("kind") == "NodePool"):
            pools.setdefault((PurePosixPath(path).parent, str(class_of(pool))), []).append(pool)
    classes = []
    for path, found in objects.items():
        fragments = [item for item in found if "kind" not in item]
        for item in (item for item in found if item.get("kind") == CLASS_KIND):
            name = item["metadata"]["name"]
            classes.append(
                PlainManifest(path, name, item, pools.get((PurePosixPath(path).parent, name), []), fragments)
            )
    return classes


def _naming_problems(path: str, objects: Sequence[Mapping[str, Any]]) -> Iterator[Finding]:
    """Yield an error for each object that would be overlooked, or taken for another."""
    seen = set()
    for item in objects:
        kind, name = item.get("kind"), dig(item, "metadata", "name")
        if kind != CLASS_KIND:
            if str(kind).lower() == CLASS_KIND.lower() or item.get("apiVersion") in (_V1, _V1BETA1):
                message = f"is {kind!r}" if kind else "is missing"
                yield Finding("kind", message, f"Write `kind: {CLASS_KIND}`.", code="invalid-value", place=path)
        elif not (name and isinstance(name, str)):
            hint = "Give every EC2NodeClass a name, in quotes if it looks like a number."
            yield Finding("metadata.name", "is missing, or is not text", hint, code="missing-setting", place=path)
        elif name in seen:
            hint = "Rename or remove one: the later would overwrite the earlier."
            yield Finding("metadata.name", f"two classes are named {name!r}", hint, code="duplicate-key", place=path)
        else:
            seen.add(name)


@dataclass(frozen=True)
class _OneFile:
    """Implements the files protocol on documents that are read already."""

    held: list[object]

    def text(self, path: str, *, field: str) -> str:
        return json.dumps(self.held)

    def documents(self, path: str, *, field: str) -> list[object]:
        return self.held


def load_written(written: PlainManifest, waive: Sequence[str]) -> Loaded[ClassSettings]:
    """Load a class as `fromFile` would, with its images left to Karpenter."""
    manifest = written.as_v1
    own: dict[str, object] = {"fromFile": written.path, "waive": list(waive)}
    if _has_alias_with_variants(manifest):
        own["emit"] = "alias"
    # Under v1beta1 the kubelet's settings belong on the pools.
    pools = () if written.is_beta else written.pools
    loaded = load_class(written.name, own, {}, _OneFile([manifest, *pools, *written.fragments]))
    raise_if_any(_not_karpenters_spelling(manifest["spec"], loaded.settings.spec))
    notices = loaded.notices
    if written.is_beta:
        message = "is v1beta1, which Karpenter serves only up to 1.0. It was checked as v1."
        notices = (Finding.warning("apiVersion", message, code="v1beta1"), *notices)
    return replace(loaded, settings=loaded.settings.left_to_karpenter(), notices=notices)


def _has_alias_with_variants(manifest: Mapping[str, Any]) -> bool:
    terms = dig(manifest, "spec", "amiSelectorTerms")
    aliases = [str(dig(term, "alias")) for term in terms] if isinstance(terms, list) else []
    named = {alias.partition("@")[0].strip().lower() for alias in aliases}
    return any(family.alias in named and family.in_karpenter_alias for family in FAMILIES.values())


def _not_karpenters_spelling(written: Mapping[str, Any], spec: Spec) -> Iterator[Finding]:
    """Yield an error for each value that our settings accept and correct, as nothing corrects it on this way."""
    terms = [_as_karpenter_takes(term) for term in spec.ami_selector_terms]
    corrected = dict(leaves({**spec.passed_through(), "amiFamily": spec.ami_family, "amiSelectorTerms": terms}))
    for at, value in leaves(written):
        meant = corrected.get(at)
        # Karpenter takes a Bottlerocket release with or without its v, and from 1.15 maxPods as text.
        is_free = at == ("kubelet", "maxPods") or meant == str(value).replace("bottlerocket@", "bottlerocket@v")
        if meant is not None and meant != value and not (is_free and isinstance(value, str)):
            message, hint = f"Karpenter does not take {json.dumps(value)}", f"Write {json.dumps(meant)}."
            yield Finding(field_path(("spec", *at)), message, hint, code="invalid-value")
    for index, term in enumerate(spec.ami_selector_terms):
        field = f"spec.amiSelectorTerms[{index}]"
        if term.templates:
            message = f"Karpenter fills in no placeholder of {term.templates[0]!r}"
            yield Finding(field, message, "Write its value.", code="unknown-placeholder")
        if term.include_deprecated is not None:
            message = "is a setting of pulumi-nodeclass, which Karpenter does not have"
            yield Finding(f"{field}.includeDeprecated", message, "Remove it.", code="unknown-key")
        if (alias := term.alias) and alias.release and not alias.family.in_karpenter_alias:
            message = f"Karpenter takes no release for {alias.family.name}"
            hint = f"Write {alias.family.alias}@latest, or select that release by name."
            yield Finding(f"{field}.alias", message, hint, code="invalid-value")


def _as_karpenter_takes(term: Term) -> dict[str, object]:
    parsed = {"alias": term.alias, "ssmParameter": term.ssm_parameter}
    plain = {"id": term.id, "name": term.name, "owner": term.owner, "tags": term.tags}
    return {**plain, **{key: str(value) for key, value in parsed.items() if value}}
