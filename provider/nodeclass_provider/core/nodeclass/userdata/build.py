"""The two ways in: validate the settings, let the family's module merge, and check the size of the result."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from nodeclass_provider.core.nodeclass.userdata import al2, al2023, bottlerocket, limits, mime, windows
from nodeclass_provider.core.nodeclass.userdata.cluster import ClusterBootstrap, cluster_problems
from nodeclass_provider.core.nodeclass.userdata.kinds import Kind, kind_of
from nodeclass_provider.core.nodeclass.userdata.labels import identity_labels, label_key_problem
from nodeclass_provider.core.nodeclass.userdata.public_key import authorized_key
from nodeclass_provider.core.nodeclass.userdata.request import FIELD, Additions, Request, UserData, marker
from nodeclass_provider.model.findings import NodeClassError, Notice, Problem, raise_if_any, suggest

_FORMATS: Mapping[str, Callable[[Request], UserData]] = {
    "al2023": al2023.merge,
    "al2": al2.merge,
    "bottlerocket": bottlerocket.merge,
    "windows": windows.merge,
}
_FAMILY_FORMATS = {
    "AL2023": "al2023",
    "AL2": "al2",
    "Bottlerocket": "bottlerocket",
    "Windows2019": "windows",
    "Windows2022": "windows",
    "Windows2025": "windows",
}
_CUSTOM = "Custom"
_CALLS_BOOTSTRAP = re.compile(r"^[^#\n]*(/etc/eks/bootstrap\.sh|-EKSClusterName)\s", re.MULTILINE)


def build_user_data(
    family: str,
    user_data: str | None,
    additions: Additions,
    *,
    custom_format: str | None = None,
    bottlerocket_release: str | None = None,
    metadata_options: Mapping[str, object] | None = None,
) -> UserData:
    """An EC2NodeClass's `spec.userData`. With no additions it is `user_data` itself, checked."""
    request = _request(user_data, additions, family != _CUSTOM, None, bottlerocket_release)
    # Only a Custom image can join without reading any user data.
    needs_endpoint = request.via_karpenter or request.text or request.adds
    problems = limits.endpoint_problems(metadata_options) if needs_endpoint else ()
    merged = _merge(family, custom_format, request, additions, problems)
    notices = limits.headroom_notices(merged.text or "") if request.via_karpenter else ()
    return UserData(merged.text if request.adds else user_data, (*merged.notices, *notices))


def build_launch_user_data(
    family: str,
    user_data: str | None,
    additions: Additions,
    *,
    cluster: ClusterBootstrap | None,
    custom_format: str | None = None,
    bottlerocket_release: str | None = None,
) -> UserData:
    """The whole user data, before base64, of a launch template that names its image, to which EKS adds nothing.

    With `cluster` it holds the family's bootstrap. Without, the user's text must join the cluster.
    """
    request = _request(user_data, additions, False, cluster, bottlerocket_release)
    merged = _merge(family, custom_format, request, additions, cluster_problems(cluster) if cluster else ())
    notices = _joining_notices(family, request)
    return UserData(merged.text if request.adds else user_data, (*merged.notices, *notices))


def _request(
    text: str | None, additions: Additions, via_karpenter: bool, cluster: ClusterBootstrap | None, release: str | None
) -> Request:
    return Request(
        text=text or "",
        authorized_key=authorized_key(additions.public_key or ""),
        labels=identity_labels(additions.ami_id_label, additions.instance_id_label),
        via_karpenter=via_karpenter,
        cluster=cluster,
        bottlerocket_release=release,
    )


def _merge(
    family: str, custom_format: str | None, request: Request, additions: Additions, other: Iterable[Problem]
) -> UserData:
    problems = [*other, *_addition_problems(additions, request)]
    blocking = [*_format_problems(family, custom_format, request), *limits.text_problems(request.text)]
    if blocking:
        raise NodeClassError(*problems, *blocking)
    merge = _FORMATS.get(_FAMILY_FORMATS.get(family) or custom_format or "", _pass_through)
    try:
        # The text is checked even beside other mistakes, so that one run reports them all.
        merged = merge(replace(request, cluster=None) if problems else request)
    except NodeClassError as error:
        raise NodeClassError(*problems, *error.problems) from None
    raise_if_any([*problems, *limits.merged_size_problems(merged.text or "", request.text)])
    return merged


def _pass_through(request: Request) -> UserData:
    """Of text for an image we know nothing about, all that can be said is that MIME must be readable."""
    if kind_of(request.text) is Kind.MIME:
        mime.read(request.text, strict=False)
    return UserData(request.text, ())


def _addition_problems(additions: Additions, request: Request) -> Iterator[Problem]:
    if additions.public_key is not None and request.authorized_key is None:
        yield Problem("keyName", "the key pair's public key is not one line in OpenSSH format")
    for label in request.labels:
        if problem := label_key_problem(label.key):
            yield Problem("identityLabels", problem)
    if len({label.key for label in request.labels}) < len(request.labels):
        yield Problem("identityLabels", f"amiId and instanceId both use the key {additions.ami_id_label!r}")


def _format_problems(family: str, custom_format: str | None, request: Request) -> Iterator[Problem]:
    if custom_format is not None and custom_format not in _FORMATS:
        yield Problem("userDataFormat", f"{custom_format!r} is not a format", suggest(custom_format, _FORMATS))
    elif family in _FAMILY_FORMATS:
        if custom_format not in (None, _FAMILY_FORMATS[family]):
            yield Problem(
                "userDataFormat",
                f"is {custom_format!r}, but the family is {family}",
                "Remove it: it is for amiFamily Custom.",
            )
    # A family that Karpenter adds later is as unknown to us as Custom is.
    elif custom_format is None and request.adds:
        yield Problem(
            "userDataFormat",
            f"is needed to add to the user data of amiFamily {family}",
            f"Set it to the one that the image boots like: {', '.join(_FORMATS)}.",
        )


def _joining_notices(family: str, request: Request) -> Iterator[Notice]:
    if request.cluster is None and not request.text.strip() and family != _CUSTOM:
        yield Notice(FIELD, "is empty and no cluster is given, so nothing joins the instances to a cluster")
    if request.cluster and marker("bootstrap") not in request.text and (call := _CALLS_BOOTSTRAP.search(request.text)):
        line = limits.line_at(request.text, call.start())
        yield Notice(FIELD, f"calls the bootstrap script at line {line}, and giving a cluster adds a second call")
