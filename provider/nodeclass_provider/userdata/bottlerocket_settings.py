"""Checks Bottlerocket's settings. Karpenter decodes two of their tables into its own types, and writes them anew."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import partial

from nodeclass_provider.findings import Finding
from nodeclass_provider.settings.validation import dig
from nodeclass_provider.userdata import request
from nodeclass_provider.userdata.request import UserDataRequest
from nodeclass_provider.userdata.shapes import ANY_KEY, Shape, WrongType, mismatches
from nodeclass_provider.userdata.toml_text import Table

user_data_error = partial(request.user_data_error, code="bottlerocket-settings")
user_data_warning = partial(request.user_data_warning, code="bottlerocket-settings")


def _each(shape: Shape, names: str) -> dict[str, Shape]:
    return dict.fromkeys(names.split(), shape)


_STRINGS: Shape = {ANY_KEY: str}
_KUBERNETES: Mapping[str, Shape] = {
    **_each(
        str,
        """api-server cloud-provider cluster-certificate cluster-dns-ip cluster-domain cluster-name
        container-log-max-size container-log-monitor-interval cpu-manager-policy cpu-manager-reconcile-period
        hostname-override-source image-gc-high-threshold-percent image-gc-low-threshold-percent memory-manager-policy
        shutdown-grace-period shutdown-grace-period-for-critical-pods topology-manager-policy topology-manager-scope""",
    ),
    **_each(
        int,
        """container-log-max-files container-log-max-workers event-burst event-qps eviction-max-pod-grace-period
        ids-per-pod kube-api-burst kube-api-qps log-level max-pods pod-pids-limit registry-burst registry-qps""",
    ),
    **_each(
        bool,
        """cpu-cfs-quota-enforced device-ownership-from-security-context seccomp-default server-tls-bootstrap
        single-process-oom-kill""",
    ),
    **_each([str], "allowed-unsafe-sysctls cpu-manager-policy-options"),
    **_each(
        _STRINGS, "eviction-hard eviction-soft eviction-soft-grace-period kube-reserved node-labels system-reserved"
    ),
    "credential-providers": {
        ANY_KEY: {"enabled": bool, "cache-duration": str, "image-patterns": [str], "environment": _STRINGS}
    },
    "memory-manager-reserved-memory": {ANY_KEY: {"enabled": bool, **_each(str, "memory hugepages-2Mi hugepages-1Gi")}},
    "node-taints": {ANY_KEY: [str]},
    "static-pods": {ANY_KEY: {"enabled": bool, "manifest": str}},
    "topology-manager-policy-options": {"prefer-closest-numa-nodes": bool, "max-allowable-numa-nodes": int},
}
_AS_KARPENTER_READS: Shape = {
    "kubernetes": _KUBERNETES,
    "bootstrap-commands": {ANY_KEY: {"commands": [[str]], "mode": str, "essential": bool}},
    ANY_KEY: object,
}
# Bottlerocket itself has more keys, and takes a list or a number for some of Karpenter's strings.
_AS_BOTTLEROCKET_READS: Shape = {
    "kubernetes": {**{key: shape for key, shape in _KUBERNETES.items() if shape in (int, bool)}, ANY_KEY: object},
    ANY_KEY: object,
}
_TABLES = _each(
    object,
    """autoscaling aws boot bootstrap-commands bootstrap-containers cloudformation container-registry container-runtime
    container-runtime-plugins dns host-containers image-verifier-plugins kernel kubelet-device-plugins kubernetes
    metrics motd network ntp nvidia-container-runtime oci-defaults oci-hooks pki updates""",
)
_FROM_KUBELET = {
    "cpu-cfs-quota-enforced": "cpuCFSQuota",
    "eviction-hard": "evictionHard",
    "eviction-max-pod-grace-period": "evictionMaxPodGracePeriod",
    "eviction-soft": "evictionSoft",
    "image-gc-high-threshold-percent": "imageGCHighThresholdPercent",
    "image-gc-low-threshold-percent": "imageGCLowThresholdPercent",
    "kube-reserved": "kubeReserved",
    "max-pods": "maxPods",
    "system-reserved": "systemReserved",
}


def check(document: Table, request: UserDataRequest) -> Iterator[Finding]:
    """Yield a finding for each setting that is misplaced, unknown, of the wrong type or overwritten by Karpenter."""
    for key in document:
        if key != "settings":
            message = f"{key} is outside the settings table, so it never takes effect"
            yield user_data_error("outside-settings", message, "Put it under [settings], or remove it.", key=key)
    settings = document.get("settings", {})
    for key in settings:
        if key not in _TABLES and (near := get_close_matches(key, _TABLES, n=1, cutoff=0.85)):
            message = f"settings.{key} is not a setting that we know, and Bottlerocket does not boot with one that it "
            yield user_data_warning(
                "unknown-key", f"{message}does not. Did you mean {near[0]!r}?", key=f"settings.{key}"
            )
    yield from _types(settings, request.via_karpenter)
    if request.via_karpenter:
        yield from _overwritten(settings.get("kubernetes", {}), request.kubelet)


def _types(settings: Table, via_karpenter: bool) -> Iterator[Finding]:
    shape = _AS_KARPENTER_READS if via_karpenter else _AS_BOTTLEROCKET_READS
    reader, result = ("Karpenter", "launch no node") if via_karpenter else ("Bottlerocket", "not boot")
    for found in mismatches(settings, shape, "settings", any_case=via_karpenter):
        if isinstance(found, WrongType):
            message = f"{found.key} is {found.found}, but {reader} reads {found.wanted} there, and would {result}"
            yield user_data_error(
                "wrong-type", message, f"Write it as {found.wanted}.", key=found.key, wanted=found.wanted
            )
        else:
            message = f"Karpenter drops {found.key}, unless it is newer than 1.14 and knows that key. {found.hint}"
            yield user_data_warning("unknown-key", message.strip(), key=found.key)


def _overwritten(kubernetes: Table, kubelet: Mapping[str, object]) -> Iterator[Finding]:
    if kubernetes.get("node-taints"):
        key = "settings.kubernetes.node-taints"
        yield user_data_warning(
            "overwritten", f"Karpenter replaces {key} with the NodePool's taints. Set them there.", key=key
        )
    for name, field in _FROM_KUBELET.items():
        own, from_spec, key = kubernetes.get(name), dig(kubelet, field), f"settings.kubernetes.{name}"
        if own is None or own in (from_spec, str(from_spec)):
            continue
        if from_spec is not None:
            yield user_data_warning(
                "overwritten", f"Karpenter replaces {key} with spec.kubelet.{field}, which differs.", key=key
            )
        elif name == "max-pods":
            message = f"Karpenter replaces {key} with the number that it schedules by. Set spec.kubelet.maxPods."
            yield user_data_warning("overwritten", message, level="note", key=key)
