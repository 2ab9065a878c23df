"""Says in v1 what a v1beta1 spec meant."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.settings.families import FAMILIES
from nodeclass_provider.settings.validation import dig

_HOP_LIMIT = "httpPutResponseHopLimit"
_LEFT_BEHIND = "kubelet-left-behind"


def upgrade_spec(old: Mapping[str, Any], overrides: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The v1 spec, and a sentence for each difference."""
    spec, differences = dict(old), []
    family = str(overrides.get("amiFamily") or spec.get("amiFamily"))
    if family == "Ubuntu":
        raise NodeClassError.of(
            "fromFile",
            "amiFamily is Ubuntu, which v1 does not have",
            "Set spec.amiFamily: AL2, amiSelectorTerms for your Ubuntu images, and a /dev/sda1 root volume. "
            "With a key or labels, set userDataFormat: ubuntu too.",
            code="v1beta1-ubuntu",
        )
    if not (spec.get("amiSelectorTerms") or overrides.get("amiSelectorTerms")) and family in FAMILIES:
        alias = f"{FAMILIES[family].alias}@latest"
        spec["amiSelectorTerms"] = [{"alias": alias}]
        differences.append(f"It has no amiSelectorTerms, which in v1beta1 meant {alias}; v1 spells that out.")

    options = spec.get("metadataOptions") or {}
    if isinstance(options, dict) and _HOP_LIMIT not in options:
        spec["metadataOptions"] = {**options, _HOP_LIMIT: 2}
        differences.append("The metadata hop limit is spelt out as 2, since v1 would lower it to 1.")

    return spec, differences


def kubelet_left_behind(
    spec: Mapping[str, Any], pools: Sequence[Mapping[str, Any]], path: str, *, is_beta: bool
) -> Iterator[Finding]:
    """v1beta1 kept kubelet settings on the NodePool, and v1 keeps them on the class."""
    if "kubelet" in spec:
        return
    for pool in pools:
        if kubelet := dig(pool, "spec", "template", "spec", "kubelet"):
            yield Finding(
                "spec.kubelet",
                f"the NodePool {dig(pool, 'metadata', 'name')} in {path} has kubelet settings, which v1 takes only "
                "from the class, so its nodes would lose them",
                f"Set `kubelet: {json.dumps(kubelet)}` in the class's spec. Pools that differ need a class each.",
                code=_LEFT_BEHIND,
                facts={"path": path, "kubelet": kubelet},
            )
    if is_beta and not pools:
        message = (
            f"{path} is v1beta1 and has no NodePool, so it is not known whether your pools have kubelet settings. Copy "
            f"them here, as v1 takes them only from the class. If there are none, add {_LEFT_BEHIND} to waive."
        )
        yield Finding.warning("spec.kubelet", message, code=_LEFT_BEHIND, facts={"path": path})
