"""From chosen images to what a launch template holds."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pydantic import Field

from nodeclass_provider.core.images.references import launchable_images
from nodeclass_provider.core.images.selection import Scope, Selection
from nodeclass_provider.core.nodeclass.userdata import (
    Additions,
    ClusterBootstrap,
    UserData,
    build_launch_user_data,
    toml_text,
)
from nodeclass_provider.core.nodeclass.userdata.request import FIELD
from nodeclass_provider.model.catalogue import Cluster, Image
from nodeclass_provider.model.choice import architecture_of
from nodeclass_provider.model.findings import NodeClassError, Notice, Problem, gather_all, guess
from nodeclass_provider.model.scalars import Architecture, Text, kind_of
from nodeclass_provider.model.settings import IdentityLabels, IdentityLabelsSetting, UserDataFormatSetting
from nodeclass_provider.model.validation import Model

RESERVED_ARGUMENTS = {
    "image_id": "Choose the image with images= or the selector arguments.",
    "key_name": "Use the key_name argument, which checks that the key pair exists.",
    "user_data": "Use the user_data argument, as plain text.",
    "tags": "Use the tags argument.",
    "region": "Give the component an aws.Provider for that region.",
}
USER_DATA_SETTINGS = ("userData", "userDataFormat", "identityLabels", "clusterName", "ownBootstrap")
_IMDS_V2 = {"http_endpoint": "enabled", "http_tokens": "required"}
_TAGGED = ("instance", "volume")
_ADMIN_IS_OFF = Notice(
    "keyName",
    "does not turn on Bottlerocket's admin container, where the SSH server runs, so nobody can log in with it. "
    "For that, set `enabled = true` under [settings.host-containers.admin] in the user data.",
)


class TemplateSettings(Model):
    architecture: Architecture | None = None
    key_name: Text | None = None
    identity_labels: IdentityLabelsSetting = IdentityLabels()
    user_data: str | None = None
    user_data_format: UserDataFormatSetting | None = None
    cluster_name: Text | None = None
    own_bootstrap: bool = False
    """The user's own user data joins the cluster."""
    tags: dict[Text, str] = Field(default_factory=dict)


@dataclass(frozen=True)
class TemplatePlan:
    image: Image
    user_data: str | None
    """Before base64."""
    notices: tuple[Notice, ...]


async def plan_template(
    settings: TemplateSettings, selection: Selection, scope: Scope, *, with_user_data: bool = True
) -> TemplatePlan:
    """`scope` is the template's own account, which need not be the one that chose the images."""
    work = [_image(settings, selection, scope), _user_data(settings, selection, scope) if with_user_data else _none()]
    results: list[Any] = await gather_all(
        [*work, *([scope.public_key(settings.key_name)] if settings.key_name else [])]
    )
    image, user_data = results[:2]
    notices = list(user_data.notices)
    if any(slot != architecture_of(slot) for slot in selection.choice.chosen):
        message = f"a launch template has one image, so of the alias's variants it takes the standard {image}."
        notices.append(Notice("images", message, "note"))
    is_bottlerocket = selection.images.ami_family == "Bottlerocket" or settings.user_data_format == "bottlerocket"
    if settings.key_name and is_bottlerocket and with_user_data and not _admin_is_on(user_data.text):
        notices.append(_ADMIN_IS_OFF)
    return TemplatePlan(image, user_data.text, tuple(notices))


async def _none() -> UserData:
    return UserData(None, ())


async def _image(settings: TemplateSettings, selection: Selection, scope: Scope) -> Image:
    chosen = selection.choice.chosen
    offered = sorted(slot for slot in chosen if slot == architecture_of(slot))
    architecture = settings.architecture or (offered[0] if len(offered) == 1 else None)
    if architecture is None or architecture not in offered:
        found = f"is {architecture}, but the images are for" if architecture else "is needed, as there are images for"
        raise NodeClassError.of("architecture", f"{found} {' and '.join(offered)}", f"Set {' or '.join(offered)}.")
    try:
        return (await launchable_images([chosen[architecture].image.id], scope.catalogue))[0]
    except NodeClassError as error:
        raise error.under("images") from None


async def _user_data(settings: TemplateSettings, selection: Selection, scope: Scope) -> UserData:
    cluster = None
    problems: list[Problem] = []
    try:
        cluster = None if settings.own_bootstrap else await _cluster(settings, scope)
    except NodeClassError as error:
        problems += error.problems
    try:
        built = build_launch_user_data(
            selection.images.ami_family or "Custom",
            settings.user_data,
            Additions(None, settings.identity_labels.ami_id, settings.identity_labels.instance_id),
            cluster=_bootstrap(cluster) if cluster else None,
            custom_format=settings.user_data_format,
            bottlerocket_release=selection.bottlerocket_release,
        )
    except NodeClassError as error:
        problems += [replace(problem, field=_own_field(problem.field)) for problem in error.problems]
    if problems:
        raise NodeClassError(*problems)

    notices = [replace(notice, field=_own_field(notice.field)) for notice in built.notices]
    if cluster and (version := selection.images.kubernetes_version) not in (None, cluster.version):
        message = f"{cluster.name} runs Kubernetes {cluster.version}, but the images were chosen for {version}."
        notices.append(Notice("clusterName", message))
    return UserData(built.text, tuple(notices))


def _own_field(field: str) -> str:
    """A launch template has no `spec`."""
    return "userData" if field == FIELD else field


async def _cluster(settings: TemplateSettings, scope: Scope) -> Cluster:
    if not (name := settings.cluster_name or scope.cluster_name):
        raise NodeClassError.of(
            "clusterName",
            "is not set, and EKS adds no bootstrap to a template that names its image",
            "Set cluster_name or nodeclass:clusterName. If your user data joins the cluster, set own_bootstrap=True.",
        )
    not_yet = "For a cluster that this program creates, pass its `id`, which waits for it."
    cluster = await scope.cluster(name, not_yet=not_yet)
    if not (cluster.endpoint and cluster.certificate_authority and cluster.service_cidr):
        message = f"EKS does not yet give the endpoint, certificate and service range of {name!r}"
        raise NodeClassError.of("clusterName", message, "Wait until the cluster is active.")
    return cluster


def _bootstrap(cluster: Cluster) -> ClusterBootstrap:
    return ClusterBootstrap(
        cluster.name, cluster.endpoint or "", cluster.certificate_authority or "", cluster.service_cidr or ""
    )


def _admin_is_on(text: str | None) -> bool:
    found: object = toml_text.read(text or "")
    for key in ("settings", "host-containers", "admin", "enabled"):
        found = found.get(key) if isinstance(found, dict) else None
    return found is True


def argument_problems(arguments: object, accepted: Collection[str]) -> Iterator[Problem]:
    """Of the further arguments for pulumi-aws. One that would undo ours is refused, never dropped or obeyed."""
    if not isinstance(arguments, Mapping):
        yield Problem("templateArgs", f"expected a map, got {kind_of(arguments)}", 'Give {"instance_type": ...}.')
        return
    for key in arguments:
        if key in RESERVED_ARGUMENTS:
            yield Problem(f"templateArgs.{key}", "is set by NodeLaunchTemplate", RESERVED_ARGUMENTS[key])
        elif key not in accepted:
            yield Problem(
                f"templateArgs.{key}", "is not an argument of aws.ec2.LaunchTemplate", guess(str(key), accepted)
            )
    for key, value in _fields(arguments.get("metadata_options")).items():
        if value != _IMDS_V2.get(key, value):
            message = f"is {value!r}, but nodes need IMDSv2 and read their user data from it"
            yield Problem(f"templateArgs.metadata_options.{key}", message, "Remove it.")
    if not isinstance(entries := arguments.get("tag_specifications") or [], list):
        yield Problem("templateArgs.tag_specifications", f"expected a list, got {kind_of(entries)}")
        return
    for entry in entries:
        if (kind := _fields(entry).get("resource_type")) in _TAGGED:
            hint = "Use the tags argument, which reaches instances and volumes."
            yield Problem("templateArgs.tag_specifications", f"has an entry for {kind}", hint)


def metadata_options(own: object) -> dict[str, Any]:
    # One hop keeps pods from the node's credentials, and is Karpenter's default too.
    return {"http_put_response_hop_limit": 1, **_fields(own), **_IMDS_V2}


def tag_specifications(tags: Mapping[str, str], own: Collection[object] | None) -> list[object]:
    """EC2 refuses an entry without tags."""
    return [*({"resource_type": kind, "tags": dict(tags)} for kind in _TAGGED if tags), *(own or ())]


def _fields(value: object) -> dict[str, Any]:
    """pulumi-aws takes a nested argument as an `...Args` object, or as a dict in snake_case or camelCase."""
    fields = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    return {re.sub("(?=[A-Z])", "_", str(key)).lower(): item for key, item in fields.items() if item is not None}
