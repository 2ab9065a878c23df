"""Says in v1 what a v1beta1 spec meant."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from nodeclass_provider.model.families import FAMILIES
from nodeclass_provider.model.findings import NodeClassError
from nodeclass_provider.model.validation import dig

_HOP_LIMIT = "httpPutResponseHopLimit"


def upgrade_spec(
    old: Mapping[str, Any], overrides: Mapping[str, Any], node_pools: Sequence[Mapping[str, Any]]
) -> tuple[dict[str, Any], list[str]]:
    """The v1 spec, and a sentence for each difference."""
    spec, differences = dict(old), []
    family = str(overrides.get("amiFamily") or spec.get("amiFamily"))
    if family == "Ubuntu":
        raise NodeClassError.of(
            "fromFile",
            "amiFamily is Ubuntu, which v1 does not have",
            "Set spec.amiFamily: AL2, amiSelectorTerms for your Ubuntu images, and a /dev/sda1 root volume.",
        )
    if not (spec.get("amiSelectorTerms") or overrides.get("amiSelectorTerms")) and family in FAMILIES:
        alias = f"{FAMILIES[family].alias}@latest"
        spec["amiSelectorTerms"] = [{"alias": alias}]
        differences.append(f"It has no amiSelectorTerms, which in v1beta1 meant {alias}; v1 spells that out.")

    options = spec.get("metadataOptions") or {}
    if isinstance(options, dict) and _HOP_LIMIT not in options:
        spec["metadataOptions"] = {**options, _HOP_LIMIT: 2}
        differences.append("The metadata hop limit is spelt out as 2, since v1 would lower it to 1.")

    if "kubelet" not in overrides:
        pools = [pool for pool in node_pools if dig(pool, "spec", "template", "spec", "kubelet")]
        names = ", ".join(str(dig(pool, "metadata", "name")) for pool in pools)
        whose = f"those of the NodePool {names}" if pools else "any that your NodePools have"
        differences.append(f"v1 keeps kubelet settings on the class: copy {whose} to spec.kubelet.")
    return spec, differences
