"""Finds keys of a spec that we do not know, which are typos or fields of a newer Karpenter.

A cluster that is not asked to be strict drops an unknown field silently, and the nodes then lack what it asked for. So
a likely typo stops the run. Anything else passes through with a warning.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import SequenceMatcher

from pydantic import BaseModel

from nodeclass_provider.findings import Finding, guess
from nodeclass_provider.settings.classes import ClassSettings
from nodeclass_provider.settings.spec import Kubelet, Spec
from nodeclass_provider.settings.validation import UNKNOWN, Location, field_path, inner_models, keys_of

_CODE = "unknown-field"
# One letter more, less, changed or moved.
_MOST_LETTERS_OFF = 2
_LEAST_LIKENESS = 0.75


# The fields of the kubelet's own configuration, as of Kubernetes 1.36. From Karpenter 1.15, AL2023 takes them.
_KUBELET_NAMES = """
    address allowedUnsafeSysctls authentication authorization cgroupDriver cgroupRoot cgroupsPerQOS clusterDNS
    clusterDomain configMapAndSecretChangeDetectionStrategy containerLogMaxFiles containerLogMaxSize
    containerLogMaxWorkers containerLogMonitorInterval containerRuntimeEndpoint contentType cpuCFSQuota
    cpuCFSQuotaPeriod cpuManagerPolicy cpuManagerPolicyOptions cpuManagerReconcilePeriod crashLoopBackOff
    defaultPodSysctls enableContentionProfiling enableControllerAttachDetach enableDebugFlagsHandler
    enableDebuggingHandlers enableProfilingHandler enableServer enableSystemLogHandler enableSystemLogQuery
    enforceNodeAllocatable eventBurst eventRecordQPS evictionHard evictionMaxPodGracePeriod evictionMinimumReclaim
    evictionPressureTransitionPeriod evictionSoft evictionSoftGracePeriod failCgroupV1 failSwapOn featureGates
    fileCheckFrequency hairpinMode healthzBindAddress healthzPort httpCheckFrequency imageGCHighThresholdPercent
    imageGCLowThresholdPercent imageMaximumGCAge imageMinimumGCAge imagePullCredentialsVerificationPolicy
    imageServiceEndpoint iptablesDropBit iptablesMasqueradeBit kernelMemcgNotification kubeAPIBurst kubeAPIQPS
    kubeReserved kubeReservedCgroup kubeletCgroups localStorageCapacityIsolation logging makeIPTablesUtilChains
    maxOpenFiles maxParallelImagePulls maxPods memoryManagerPolicy memoryReservationPolicy memorySwap
    memoryThrottlingFactor mergeDefaultEvictionSettings nodeLeaseDurationSeconds nodeStatusMaxImages
    nodeStatusReportFrequency nodeStatusUpdateFrequency oomScoreAdj podCIDR podLogsDir podPidsLimit podsPerCore port
    preloadedImagesVerificationAllowlist protectKernelDefaults providerID qosReserved readOnlyPort registerNode
    registerWithTaints registryBurst registryPullQPS reservedMemory reservedSystemCPUs resolvConf rotateCertificates
    runOnce runtimeRequestTimeout seccompDefault serializeImagePulls serverTLSBootstrap showHiddenMetricsForVersion
    shutdownGracePeriod shutdownGracePeriodByPodPriority shutdownGracePeriodCriticalPods singleProcessOOMKill
    staticPodPath staticPodURL staticPodURLHeader streamingConnectionIdleTimeout syncFrequency systemCgroups
    systemReserved systemReservedCgroup tlsCertFile tlsCipherSuites tlsCurvePreferences tlsMinVersion
    tlsPrivateKeyFile topologyManagerPolicy topologyManagerPolicyOptions topologyManagerScope tracing userNamespaces
    volumePluginDir volumeStatsAggPeriod
"""

KUBELET_FIELDS = frozenset(_KUBELET_NAMES.split())


def unknown_fields(spec: object, family: str | None) -> Iterator[Finding]:
    """Yield a finding for each key in the spec that Karpenter is not known to have."""
    return _walk(spec, Spec, ClassSettings, ("spec",), family)


def _walk(
    value: object, model: type[BaseModel], parent: type[BaseModel], at: Location, family: str | None
) -> Iterator[Finding]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _walk(item, model, parent, (*at, index), family)
    elif isinstance(value, Mapping) and model.model_config.get("extra") == "allow":
        known, inner = keys_of(model), inner_models(model)
        for key, item in value.items():
            if key in inner:
                yield from _walk(item, inner[key], model, (*at, key), family)
            elif key == "tags" and isinstance(item, Mapping) and "\n" in str(item.get("userData")):
                # Tags take any key, so they swallow the field that follows them when it is indented too far.
                field, message = field_path((*at, key, "userData")), "is a tag here, so no node would run it"
                yield Finding(field, message, "Move it out, directly under spec.", code=_CODE)
            elif key not in known and item is not None and item is not UNKNOWN:
                yield from _check_unknown_key(str(key), model, parent, at, family)


def _check_unknown_key(
    key: str, model: type[BaseModel], parent: type[BaseModel], at: Location, family: str | None
) -> Iterator[Finding]:
    """Yield an error for a key that is misspelt or misplaced, and a warning for any other unknown key."""
    field = field_path((*at, key))
    if model is Kubelet and key in KUBELET_FIELDS:
        if family not in (None, "AL2023", "Custom"):
            message = f"Karpenter takes this kubelet setting only for AL2023, and launches no {family} node with it"
            yield Finding(field, message, "Set it in the user data.", code=_CODE)
        return

    known = [*keys_of(model), *(sorted(KUBELET_FIELDS) if model is Kubelet else ())]
    below = [name for name, inner in inner_models(model).items() if key in keys_of(inner)]
    if meant := _nearest(key, known):
        hint = f"Did you mean {meant!r}?" if key.isascii() else f"Retype the line, with plain spaces, as {meant!r}."
        yield Finding(field, f"{key!r} is not a field of Karpenter's", hint, code=_CODE, facts={"meant": meant})
    elif key in keys_of(parent):
        outer = next(step for step in reversed(at) if isinstance(step, str))
        yield Finding(field, f"Karpenter has no {key} here", f"Move it out, beside {outer}.", code=_CODE)
    elif len(below) == 1:
        yield Finding(field, f"Karpenter has no {key} here", f"Move it under {below[0]}.", code=_CODE)
    else:
        advice = guess(key, known) or f"If your Karpenter has it, add {_CODE} to waive."
        yield Finding.warning(field, f"not a Karpenter field that we know; passed on as it is. {advice}", code=_CODE)


def _nearest(key: str, known: Iterable[str]) -> str | None:
    """Return the known name that `key` is a typo of, or None."""
    typed = re.sub(r"[\W_]", "", key.lower())
    likeness = {name: SequenceMatcher(None, typed, name.lower()).ratio() for name in known}
    best = max(likeness, key=likeness.__getitem__)
    letters_off = round((1 - likeness[best]) * (len(typed) + len(best)))
    return best if letters_off <= _MOST_LETTERS_OFF and likeness[best] >= _LEAST_LIKENESS else None
