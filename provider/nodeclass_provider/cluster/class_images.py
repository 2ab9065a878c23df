"""Reads which images a live EC2NodeClass launches. Its spec holds at once, whereas its status lags behind."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from nodeclass_provider.cluster.link import Resource
from nodeclass_provider.settings.families import parse_any_release
from nodeclass_provider.settings.image_names import read_name

CLASS_GROUP, CLASS_KIND = "karpenter.k8s.aws", "EC2NodeClass"


def class_named(reference: Resource) -> str | None:
    """Return the name of the EC2NodeClass that a `nodeClassRef` points to, or None for another kind.

    EKS Auto Mode's claims name a class of another kind, which may share its name with an EC2NodeClass.
    """
    is_ours = (reference.get("group", CLASS_GROUP), reference.get("kind")) == (CLASS_GROUP, CLASS_KIND)
    return reference.get("name") if is_ours else None


def conditions_of(resource: Resource) -> dict[str, Resource]:
    """Return an object's status conditions, by type."""
    return {each["type"]: each for each in resource.get("status", {}).get("conditions") or ()}


def spec_ids(node_class: Resource) -> tuple[str, ...]:
    """Return the ids in a class's selector terms, or none unless every term is an id."""
    ids = [term.get("id") for term in node_class.get("spec", {}).get("amiSelectorTerms") or ()]
    return tuple(sorted(set(ids))) if all(ids) else ()


def alias_release(node_class: Resource) -> str | None:
    """Return the release that a class's alias names, or None if it has no alias or follows `latest`."""
    terms = node_class.get("spec", {}).get("amiSelectorTerms") or [{}]
    return parse_any_release(terms[0].get("alias", "").partition("@")[2])


def resolved(node_class: Resource) -> Sequence[Resource]:
    """Return the entries of a class's `status.amis`."""
    return node_class.get("status", {}).get("amis") or ()


def status_is_behind(node_class: Resource) -> bool:
    """Return whether a class's status is about an earlier spec.

    Only conditions tell their generation, and those of early Karpenter releases do not. A failed look-up also keeps the
    old images. So the images are compared with the spec too.
    """
    observed = conditions_of(node_class).get("Ready", {}).get("observedGeneration")
    metadata = node_class["metadata"]
    # Asking for its deletion raises an object's generation, and Karpenter writes no status after that.
    generation_of_spec = metadata.get("generation", 1) - ("deletionTimestamp" in metadata)
    if observed and observed not in (metadata.get("generation"), generation_of_spec):
        return True
    if ids := spec_ids(node_class):
        return any(image["id"] not in ids for image in resolved(node_class))
    release = alias_release(node_class)
    named = {read_name(image.get("name", "")).release for image in resolved(node_class)} - {None}
    return bool(release and named and release not in named)


def is_outranked(image_id: str, images: Sequence[Resource], labels: Mapping[str, str]) -> bool:
    """Return whether an earlier image in the list fits an instance with these labels.

    Karpenter wants the first image that fits, so a node can drift although its image is listed.
    """
    described = [image for image in images if image.get("requirements")]
    fitting = [image["id"] for image in described if _fits(image["requirements"], labels)]
    if image_id in fitting:
        return fitting.index(image_id) > 0
    # The labels do not tell, but an earlier image with the same requirements wins on any instance.
    own = [image["requirements"] for image in described if image["id"] == image_id]
    winners = [next(image["id"] for image in described if image["requirements"] == each) for each in own]
    return bool(winners) and image_id not in winners


def meets(expression: Resource, labels: Mapping[str, str]) -> bool:
    """Return whether labels meet one requirement of an image, or one expression of a label selector."""
    value = labels.get(expression["key"])
    listed = value in (expression.get("values") or ())
    answers = {"In": listed, "NotIn": not listed, "Exists": value is not None, "DoesNotExist": value is None}
    return answers.get(expression["operator"], False)


def _fits(requirements: Sequence[Resource], labels: Mapping[str, str]) -> bool:
    return all(meets(requirement, labels) for requirement in requirements)
