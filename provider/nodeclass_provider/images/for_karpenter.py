"""Expresses chosen images in Karpenter's terms: a class's selector terms, and a NodePool's requirements."""

from __future__ import annotations

from typing import Any

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.choice import architecture_of
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.families import FAMILIES, STANDARD
from nodeclass_provider.settings.terms import Alias
from nodeclass_provider.stored.images import ImageSet

_GPUS = "karpenter.k8s.aws/instance-gpu-count"
_GPU_MAKER = "karpenter.k8s.aws/instance-gpu-manufacturer"
_ACCELERATORS = "karpenter.k8s.aws/instance-accelerator-count"


def selector_terms(settings: SelectionSettings, images: ImageSet) -> list[dict[str, str]]:
    """Return the manifest's `amiSelectorTerms`: the images' ids, or with `emit: alias` the dated alias."""
    if settings.karpenter_chooses and settings.spec.alias:
        return [{"alias": str(settings.spec.alias)}]
    if settings.emit == "ids" or not settings.spec.alias:
        # With `instanceStorePolicy: RAID0` on Bottlerocket, Karpenter then reads the release from the image's name.
        # A renamed copy gets the fixed list of directories of releases before 1.46.
        return [{"id": image_id} for image_id in images.ids.values()]
    if not images.release:
        message = "is alias, but the images' names tell no release to write"
        raise NodeClassError.of("emit", message, "Use emit: ids.", code="release-unknown")
    return [{"alias": str(Alias(settings.spec.alias.family, images.release))}]


def node_pool_requirements(images: ImageSet) -> list[dict[str, Any]]:
    """Return the requirements that limit a NodePool to the instance types that these images fit."""
    windows = (images.ami_family or "").startswith("Windows")
    requirements: list[dict[str, Any]] = [
        {"key": "kubernetes.io/arch", "operator": "In", "values": sorted(set(map(architecture_of, images.images)))},
        {"key": "kubernetes.io/os", "operator": "In", "values": ["windows" if windows else "linux"]},
    ]
    if images.variant in ("nvidia", "nvidia-fips"):
        requirements.append({"key": _GPU_MAKER, "operator": "In", "values": ["nvidia"]})
    elif images.variant == "neuron":
        requirements.append({"key": _ACCELERATORS, "operator": "Exists"})
    elif images.variant in (STANDARD, "fips") and not windows:
        requirements.append({"key": _GPUS, "operator": "DoesNotExist"})
        family = FAMILIES.get(images.ami_family or "")
        if not (family and family.image_variant("neuron") == STANDARD):
            requirements.append({"key": _ACCELERATORS, "operator": "DoesNotExist"})
    return requirements
