"""Builds the user data of a class or a launch template: validates, merges by family, and checks the size."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from nodeclass_provider.findings import Finding, NodeClassError, suggest
from nodeclass_provider.settings.families import FAMILY_FORMATS, format_of
from nodeclass_provider.settings.waivers import apply_waivers
from nodeclass_provider.userdata import al2, al2023, bottlerocket, limits, mime, toml_text, windows
from nodeclass_provider.userdata.cluster import ClusterBootstrap, cluster_problems
from nodeclass_provider.userdata.kinds import UserDataKind, kind_of
from nodeclass_provider.userdata.labels import identity_labels, label_key_problem
from nodeclass_provider.userdata.public_key import authorized_key
from nodeclass_provider.userdata.request import Additions, MergedUserData, UserData, UserDataRequest, user_data_error

FORMATS: Mapping[str, Callable[[UserDataRequest], MergedUserData]] = {
    "al2023": al2023.merge,
    "al2": al2.merge,
    "ubuntu": al2.merge_ubuntu,
    "bottlerocket": bottlerocket.merge,
    "windows": windows.merge,
}
_CUSTOM = "Custom"


def build_user_data(
    family: str,
    user_data: str | None,
    additions: Additions,
    *,
    custom_format: str | None = None,
    metadata_options: Mapping[str, object] | None = None,
    kubelet: Mapping[str, object] | None = None,
    waive: Collection[str] = (),
) -> UserData:
    """Return an EC2NodeClass's `spec.userData`. With no additions, that is `user_data` itself, checked."""
    request = replace(_request(user_data, additions, family != _CUSTOM, None), kubelet=kubelet or {})
    # Only a Custom image can join without reading any user data.
    needs_endpoint = request.via_karpenter or request.text or request.adds
    problems = limits.endpoint_problems(metadata_options) if needs_endpoint else ()
    merged = _merge(family, custom_format, request, additions, problems, waive)
    findings = list(merged.findings)
    if request.via_karpenter and len(merged.text.encode()) <= limits.MAX_BYTES:
        findings += limits.headroom_findings(len(_as_karpenter_keeps(family, merged.text).encode()))
    return UserData(merged.text if request.adds else user_data, tuple(apply_waivers(findings, waive)))


def build_launch_user_data(
    family: str,
    user_data: str | None,
    additions: Additions,
    *,
    cluster: ClusterBootstrap | None,
    custom_format: str | None = None,
    waive: Collection[str] = (),
) -> UserData:
    """Return a launch template's whole user data, before base64. EKS adds nothing to a template that names its image.

    With `cluster` it holds the family's bootstrap. Without, the user's text must join the cluster.
    """
    request = _request(user_data, additions, False, cluster)
    merged = _merge(family, custom_format, request, additions, cluster_problems(cluster) if cluster else (), waive)
    findings = list(merged.findings)
    if cluster is None and not request.text.strip() and family != _CUSTOM:
        message = "is empty and no cluster is given, so nothing joins the instances to a cluster"
        findings.append(user_data_error("never-joins", message, "Write the bootstrap, or remove own_bootstrap."))
    return UserData(merged.text if request.adds else user_data, tuple(apply_waivers(findings, waive)))


def _request(
    text: str | None, additions: Additions, via_karpenter: bool, cluster: ClusterBootstrap | None
) -> UserDataRequest:
    return UserDataRequest(
        text=text or "",
        authorized_key=authorized_key(additions.public_key or ""),
        labels=identity_labels(additions.ami_id_label, additions.instance_id_label),
        via_karpenter=via_karpenter,
        cluster=cluster,
    )


def _merge(
    family: str,
    custom_format: str | None,
    request: UserDataRequest,
    additions: Additions,
    other: Iterable[Finding],
    waive: Collection[str],
) -> MergedUserData:
    problems = [*other, *_addition_problems(additions, request)]
    blocking = [*_format_problems(family, custom_format, request), *limits.text_problems(request.text)]
    blocking += (problem for problem in limits.damaged_file_problems(request.text) if problem.code not in waive)
    if blocking:
        apply_waivers([*problems, *blocking], waive)
    merge = FORMATS.get(format_of(family, custom_format) or "", _pass_through)
    try:
        # The text is checked even beside other mistakes, so that one run reports them all.
        merged = merge(replace(request, cluster=None) if problems else request)
    except NodeClassError as error:
        raise NodeClassError(*problems, *error.problems) from None
    return MergedUserData(
        merged.text, (*problems, *limits.merged_size_problems(merged.text, request.text), *merged.findings)
    )


def _as_karpenter_keeps(family: str, text: str) -> str:
    """Return the text as Karpenter passes it on: TOML without comments, and MIME without carriage returns."""
    if family == "Bottlerocket":
        return toml_text.write(toml_text.read(text))
    return text.replace("\r", "") if family in ("AL2", "AL2023") else text


def _pass_through(request: UserDataRequest) -> MergedUserData:
    """Return the text for an unknown kind of image unchanged, and check only that any MIME is readable."""
    if kind_of(request.text) is UserDataKind.MIME:
        mime.read(request.text, strict=False)
    return MergedUserData(request.text, ())


def _addition_problems(additions: Additions, request: UserDataRequest) -> Iterator[Finding]:
    if additions.public_key is not None and request.authorized_key is None:
        yield Finding(
            "keyName",
            "the key pair's public key is not one line in OpenSSH format",
            "Convert it with `ssh-keygen -i` and import it again, or name another key pair.",
            code="invalid-public-key",
        )
    for label in request.labels:
        if problem := label_key_problem(label.key):
            hint = "Use a key under your own domain, such as example.com/ami-id, or set identityLabels: true."
            yield Finding("identityLabels", problem, hint, code="invalid-label-key", facts={"key": label.key})
    if len({label.key for label in request.labels}) < len(request.labels):
        yield Finding(
            "identityLabels",
            f"amiId and instanceId both use the key {additions.ami_id_label!r}",
            "Give each a key of its own, or leave one out.",
            code="invalid-label-key",
        )


def _format_problems(family: str, custom_format: str | None, request: UserDataRequest) -> Iterator[Finding]:
    if custom_format is not None and custom_format not in FORMATS:
        yield Finding(
            "userDataFormat",
            f"{custom_format!r} is not a format",
            suggest(custom_format, FORMATS),
            code="user-data-format",
        )
    elif family in FAMILY_FORMATS:
        if custom_format not in (None, format_of(family, custom_format)):
            yield Finding(
                "userDataFormat",
                f"is {custom_format!r}, but the family is {family}",
                "Remove it: it is for amiFamily Custom, and for ubuntu under AL2.",
                code="user-data-format",
            )
    # A family that Karpenter adds later is as unknown to us as Custom is.
    elif custom_format is None and request.adds:
        yield Finding(
            "userDataFormat",
            f"is needed to add to the user data of amiFamily {family}",
            f"Set it to the one that the image boots like: {', '.join(FORMATS)}.",
            code="user-data-format",
        )
