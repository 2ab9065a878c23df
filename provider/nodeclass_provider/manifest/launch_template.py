"""Plans a launch template's image and user data, and checks the arguments that are passed on to pulumi-aws."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, get_args

from pydantic import Field

from nodeclass_provider.findings import Finding, NodeClassError, gather_all, guess
from nodeclass_provider.images.catalogue import EksCluster
from nodeclass_provider.images.checks import CheckInput, images, volumes
from nodeclass_provider.images.checks.subject import NOT_CHECKED
from nodeclass_provider.images.checks.volumes import Disk, Disks
from nodeclass_provider.images.choice import architecture_of
from nodeclass_provider.images.references import launchable_images
from nodeclass_provider.images.selection import Scope, Selection
from nodeclass_provider.settings.classes import IdentityLabels, IdentityLabelsSetting, UserDataFormatSetting
from nodeclass_provider.settings.families import format_of
from nodeclass_provider.settings.scalars import Architecture, OneOrMore, Text, kind_of, one_of
from nodeclass_provider.settings.validation import Model, dig
from nodeclass_provider.settings.waivers import CheckName, apply_waivers
from nodeclass_provider.stored.images import Image
from nodeclass_provider.userdata import (
    Additions,
    ClusterBootstrap,
    UserData,
    build_launch_user_data,
    check_additions,
    toml_text,
)
from nodeclass_provider.userdata.request import FIELD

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
_DISKS = "templateArgs.block_device_mappings"
_ADMIN_IS_OFF = Finding(
    "keyName",
    "does not turn on Bottlerocket's admin container, where the SSH server runs, so nobody could log in with it",
    "Set `enabled` under [settings.host-containers.admin] in the user data, which replaces running nodes: true, or "
    "false if you will turn it on by hand.",
    code="bottlerocket-settings",
    facts={"reason": "admin-container-off"},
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
    waive: Annotated[tuple[Annotated[CheckName, one_of(*get_args(CheckName))], ...], OneOrMore] = ()


@dataclass(frozen=True)
class TemplatePlan:
    """The image and the user data of a launch template."""

    image: Image
    user_data: str | None
    """Before base64."""
    notices: tuple[Finding, ...]


async def plan_template(
    settings: TemplateSettings, selection: Selection, scope: Scope, disks: Disks, *, with_user_data: bool = True
) -> TemplatePlan:
    """Pick a template's image from a selection, build its user data, and check both.

    `scope` is the template's own account, which need not be the one that chose the images.
    """
    work: list[Awaitable[Any]] = [_image(settings, selection, scope)]
    work.append(_user_data(settings, selection, scope) if with_user_data else _no_user_data())
    if settings.key_name:
        work.append(scope.public_key(settings.key_name))
    results = await gather_all(work)
    image, (user_data, cluster) = results[:2]
    family = selection.images.ami_family or "Custom"
    subject = CheckInput(selection.settings, [image], None, await scope.catalogue.account(), scope.now)
    findings: list[Finding] = [*volumes.too_small(disks, image)]
    if subject.account != selection.images.account:
        findings += volumes.foreign_encryption(subject)
    if cluster and cluster.version != selection.images.kubernetes_version:
        findings += _version_findings(replace(subject, kubernetes=cluster.version), cluster, selection)
    if with_user_data:
        findings += volumes.unused(disks, image, family, settings.user_data)
        findings += _check_additions(settings, selection, image, user_data.text)
    if any(slot != architecture_of(slot) for slot in selection.choice.chosen):
        message = f"a launch template has one image, so of the alias's variants it takes the standard {image}."
        findings.append(Finding.note("images", message, code="standard-variant", facts={"imageId": image.id}))
    notices = apply_waivers((finding for finding in findings if finding.code != NOT_CHECKED), settings.waive)
    return TemplatePlan(image, user_data.text, (*user_data.notices, *notices))


async def _no_user_data() -> tuple[UserData, None]:
    return UserData(None, ()), None


def _version_findings(subject: CheckInput, cluster: EksCluster, selection: Selection) -> Iterator[Finding]:
    """Check the image against a cluster whose version is not the one that it was selected for."""
    subject = replace(subject, settings=subject.settings.model_copy(update={"emit": "ids"}))
    for finding in images.kubernetes_skew(subject):
        if finding.code != NOT_CHECKED:
            yield replace(finding, field="clusterName", code="kubernetes-skew")
        elif version := selection.images.kubernetes_version:
            message = f"{cluster.name} runs Kubernetes {cluster.version}, but the images were chosen for {version}."
            yield Finding.warning("clusterName", message, code="kubernetes-skew", facts={"cluster": cluster.version})


def _check_additions(
    settings: TemplateSettings, selection: Selection, image: Image, text: str | None
) -> Iterator[Finding]:
    family, labels = selection.images.ami_family or "Custom", settings.identity_labels
    wanted = {"identityLabels": labels.ami_id or labels.instance_id, "clusterName": not settings.own_bootstrap}
    asked = [setting for setting, value in wanted.items() if value]
    yield from check_additions(family, settings.user_data_format, asked, [image], selection.bottlerocket_release)
    needs_admin = settings.key_name and format_of(family, settings.user_data_format) == "bottlerocket"
    if needs_admin and dig(toml_text.read(text or ""), "settings", "host-containers", "admin", "enabled") is None:
        yield _ADMIN_IS_OFF


async def _image(settings: TemplateSettings, selection: Selection, scope: Scope) -> Image:
    chosen = selection.choice.chosen
    offered = sorted(slot for slot in chosen if slot == architecture_of(slot))
    architecture = settings.architecture or (offered[0] if len(offered) == 1 else None)
    if architecture is None or architecture not in offered:
        found = f"is {architecture}, but the images are for" if architecture else "is needed, as there are images for"
        raise NodeClassError.of(
            "architecture",
            f"{found} {' and '.join(offered)}",
            f"Set {' or '.join(offered)}.",
            code="template-architecture",
            facts={"offered": offered},
        )
    try:
        return (await launchable_images([chosen[architecture].image.id], scope.catalogue))[0]
    except NodeClassError as error:
        raise error.under("images") from None


async def _user_data(
    settings: TemplateSettings, selection: Selection, scope: Scope
) -> tuple[UserData, EksCluster | None]:
    cluster = None
    problems: list[Finding] = []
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
            # Without its cluster, the user data would be blamed for not joining it.
            waive=(*settings.waive, "user-data-family") if problems else settings.waive,
        )
    except NodeClassError as error:
        problems += [replace(problem, field=_own_field(problem.field)) for problem in error.problems]
    if problems:
        raise NodeClassError(*problems)

    return UserData(built.text, tuple(replace(n, field=_own_field(n.field)) for n in built.notices)), cluster


def _own_field(field: str) -> str:
    """Return a field's name as a launch template spells it, without `spec`."""
    return "userData" if field == FIELD else field


async def _cluster(settings: TemplateSettings, scope: Scope) -> EksCluster:
    if not (name := settings.cluster_name or scope.cluster_name):
        raise NodeClassError.of(
            "clusterName",
            "is not set, and EKS adds no bootstrap to a template that names its image",
            "Set cluster_name or nodeclass:clusterName. If your user data joins the cluster, set own_bootstrap=True.",
            code="template-without-cluster",
        )
    not_yet = "For a cluster that this program creates, pass its `id`, which waits for it."
    cluster = await scope.cluster(name, not_yet=not_yet)
    if not (cluster.endpoint and cluster.certificate_authority and cluster.service_cidr):
        message = f"EKS does not yet give the endpoint, certificate and service range of {name!r}"
        raise NodeClassError.of("clusterName", message, "Wait until the cluster is active.", code="cluster-not-ready")
    return cluster


def _bootstrap(cluster: EksCluster) -> ClusterBootstrap:
    return ClusterBootstrap(
        cluster.name, cluster.endpoint or "", cluster.certificate_authority or "", cluster.service_cidr or ""
    )


def disks_of(arguments: Mapping[str, Any]) -> Disks:
    """Return the disks in `templateArgs`. What is unknown or of the wrong type is left for pulumi-aws to judge."""
    mappings = arguments.get("block_device_mappings")
    if not isinstance(mappings, list):
        mappings = []
    found = []
    for mapping in map(_fields, mappings):
        device, ebs = mapping.get("device_name"), _fields(mapping.get("ebs"))
        # pulumi-aws also takes a size as a float or a string.
        size = re.fullmatch(r"([0-9]{1,9})(\.0)?", str(ebs.get("volume_size")))
        if isinstance(device, str):
            found.append(Disk(device, int(size[1]) if size else None, has_snapshot="snapshot_id" in ebs))
    return Disks(_DISKS, found)


def argument_problems(arguments: object, accepted: Collection[str]) -> Iterator[Finding]:
    """Yield an error for each entry of `templateArgs` that is unknown, or would undo a setting of ours."""
    problem = partial(Finding, code="template-argument")
    if not isinstance(arguments, Mapping):
        yield problem("templateArgs", f"expected a map, got {kind_of(arguments)}", 'Give {"instance_type": ...}.')
        return
    for key in arguments:
        if key in RESERVED_ARGUMENTS:
            yield problem(f"templateArgs.{key}", "is set by NodeLaunchTemplate", RESERVED_ARGUMENTS[key])
        elif key not in accepted:
            yield problem(
                f"templateArgs.{key}", "is not an argument of aws.ec2.LaunchTemplate", guess(str(key), accepted)
            )
    for key, value in _fields(arguments.get("metadata_options")).items():
        if value != _IMDS_V2.get(key, value):
            message = f"is {value!r}, but nodes need IMDSv2 and read their user data from it"
            yield problem(f"templateArgs.metadata_options.{key}", message, "Remove it.")
    if not isinstance(entries := arguments.get("tag_specifications") or [], list):
        yield problem("templateArgs.tag_specifications", f"expected a list, got {kind_of(entries)}")
        return
    for entry in entries:
        if (kind := _fields(entry).get("resource_type")) in _TAGGED:
            hint = "Use the tags argument, which reaches instances and volumes."
            yield problem("templateArgs.tag_specifications", f"has an entry for {kind}", hint)


def metadata_options(own: object) -> dict[str, Any]:
    """Return the user's metadata options, with IMDSv2 required and a default hop limit of 1."""
    # One hop keeps pods from the node's credentials, and is Karpenter's default too.
    return {"http_put_response_hop_limit": 1, **_fields(own), **_IMDS_V2}


def tag_specifications(tags: Mapping[str, str], own: Collection[object] | None) -> list[object]:
    """Return the tag specifications for instances and volumes, followed by the user's own.

    Ours are left out if there are no tags, as EC2 refuses an empty entry.
    """
    return [*({"resource_type": kind, "tags": dict(tags)} for kind in _TAGGED if tags), *(own or ())]


def _fields(value: object) -> dict[str, Any]:
    """Return a nested argument as a dict in snake_case.

    pulumi-aws takes a nested argument as an `...Args` object, or as a dict in snake_case or camelCase.
    """
    fields = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    return {re.sub("(?=[A-Z])", "_", str(key)).lower(): item for key, item in fields.items() if item is not None}
