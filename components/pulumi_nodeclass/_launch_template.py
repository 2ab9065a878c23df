"""Defines `NodeLaunchTemplate`, for node groups that must have the same image as Karpenter's nodes."""

from __future__ import annotations

import base64
import inspect
from collections.abc import Collection, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import pulumi
from pulumi import Input, Output, ResourceOptions

from nodeclass_provider.adapters.aws.connection import Connection
from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any
from nodeclass_provider.images.selection import Selection
from nodeclass_provider.manifest import launch_template as planning
from nodeclass_provider.manifest.evaluate import ClassDefinition
from nodeclass_provider.manifest.launch_template import RESERVED_ARGUMENTS, USER_DATA_SETTINGS, TemplateSettings
from nodeclass_provider.settings.access import Access
from nodeclass_provider.settings.scalars import kind_of
from nodeclass_provider.settings.validation import Location, keys_of, validate
from nodeclass_provider.stored.class_record import ACCESS_ARGUMENTS, ClassRecord
from pulumi_nodeclass._ami_selection import AmiSelection, Roles, Terms, Texts
from pulumi_nodeclass._evaluation import Declaration, ResourceValues, evaluate
from pulumi_nodeclass._extras import require_extra
from pulumi_nodeclass._inputs import Inputs, derive_key, given
from pulumi_nodeclass._node_class import NodeClass
from pulumi_nodeclass._options import delivery_options, has_aws_provider, without_import
from pulumi_nodeclass._renames import with_inherited_aliases
from pulumi_nodeclass._run import current_run

if TYPE_CHECKING:
    import pulumi_aws as aws

_MADE_FROM: Mapping[str, Collection[Location]] = {
    "image_id": (),
    "key_name": [("keyName",)],
    "user_data": [(key,) for key in USER_DATA_SETTINGS],
    "tags": [("tags",)],
    "tag_specifications": [("tags",), ("templateArgs", "tag_specifications")],
    "metadata_options": [("templateArgs", "metadata_options")],
    "update_default_version": [("templateArgs", "update_default_version"), ("templateArgs", "default_version")],
}
"""The template's arguments that we set. Each is unknown, or secret, if what it is made from is."""


class NodeLaunchTemplate(pulumi.ComponentResource):
    """An EC2 launch template with an exact image, a real KeyName and a whole bootstrap.

    It is for managed or self-managed node groups that must run the same image as Karpenter's nodes, and needs the
    `aws` extra.

    ```python
    system = NodeLaunchTemplate("system", images=classes["general"], architecture="arm64", cluster_name="staging")
    template = system.launch_template  # give its id and latest_version to the node group
    ```

    On a managed node group, leave out `ami_type`, `version`, `release_version`, `remote_access` and `disk_size`. A new
    image makes a new version of the template, and a managed group that follows `latest_version` then replaces its
    nodes. The template does not wait for a class's delivery, so Karpenter itself can run on these nodes.

    EKS adds no user data to a template that names its image. So the cluster's endpoint, certificate and service range
    are read from EKS, and written into the family's bootstrap. For a cluster or key pair that the same program creates,
    pass its `id`: its name may be known before it exists.

    The pulumi-aws provider in `opts`, or else the default one, makes the template. `region`, `profile` and
    `assume_role` direct only our look-ups, so they must describe that provider. Its account is never checked, nor is a
    region that it takes from a profile.

    :param images: A class or selection whose images, and so whose pin, the template shares, but not its key, labels or
        user data. With `emit: alias`, that is the standard variant. Without `images`, the selector arguments are those
        of `AmiSelection`, and a pin under `name` wins over them.
    :param architecture: Needed when there are images for several.
    :param waive: Checks that do not apply to this template. Those of a class in `images` are not taken over.
    :param kubernetes_version: The version to choose the image for. With it, a preview shows the image before the
        cluster exists.
    :param cluster_name: The EKS cluster to join. Default: the stack's `clusterName`.
    :param own_bootstrap: Whether `user_data` joins the cluster, so that no bootstrap is added.
    :param key_name: An EC2 key pair. On Bottlerocket, SSH also needs the admin container, set in `user_data`.
    :param user_data: Plain text, in any form that the family takes. It is merged with ours, checked and encoded.
    :param tags: For the template, and for the instances and volumes launched from it.
    :param template_args: Further arguments of `aws.ec2.LaunchTemplate`, such as `instance_type`. IMDSv2 stays required,
        and the hop limit is 1 unless `metadata_options` sets it, so pods off the host network cannot reach the metadata
        service. `update_default_version` is true unless it or `default_version` is set.
    """

    if TYPE_CHECKING:  # Pulumi evaluates a class's annotations, which would need pulumi-aws at the top.
        launch_template: aws.ec2.LaunchTemplate
        """For a node group: its `id` and `latest_version`."""

    selection: AmiSelection | None
    """The images and their history, if the template has selectors of its own. They are deployed once it is."""

    def __init__(
        self,
        name: str,
        *,
        images: Input[NodeClass | AmiSelection] | None = None,
        architecture: Input[str] | None = None,
        ami_selector_terms: Terms | None = None,
        ami_family: Input[str] | None = None,
        variant: Input[str] | None = None,
        minimum_age: Input[str | timedelta] | None = None,
        exclude: Texts | None = None,
        include_deprecated: Input[bool] | None = None,
        waive: Texts | None = None,
        kubernetes_version: Input[str] | None = None,
        cluster_name: Input[str] | None = None,
        own_bootstrap: Input[bool] = False,
        key_name: Input[str] | None = None,
        identity_labels: Input[bool | Mapping[str, Input[str]]] | None = None,
        user_data: Input[str] | None = None,
        user_data_format: Input[str] | None = None,
        tags: Input[Mapping[str, Input[str]]] | None = None,
        template_args: Input[Mapping[str, Any]] | None = None,
        region: Input[str] | None = None,
        profile: Input[str] | None = None,
        assume_role: Roles | None = None,
        opts: ResourceOptions | None = None,
    ) -> None:
        try:
            require_extra("aws", "NodeLaunchTemplate")
        except NodeClassError as error:
            raise current_run().reporter.stop(name, error) from None
        # The lazy package lacks the class if a program has imported this submodule before it.
        from pulumi_aws.ec2 import launch_template as sdk

        own = with_inherited_aliases(name, without_import(opts), is_component=True)
        super().__init__("nodeclass:index:NodeLaunchTemplate", name, None, own)
        spec = given(ami_selector_terms=ami_selector_terms, ami_family=ami_family)
        rules = given(
            variant=variant,
            minimum_age=minimum_age,
            exclude=exclude,
            include_deprecated=include_deprecated,
        )
        version = given(kubernetes_version=kubernetes_version)
        access = _as_outputs(given(region=region, profile=profile, assume_role=assume_role))
        shared = _as_outputs(given(architecture=architecture, cluster_name=cluster_name, waive=waive))

        own_images = None
        if images is None:
            settings = {"spec": spec, **rules, "emit": "ids"}
            settings |= given(architectures=shared.get("architecture"), waive=shared.get("waive"))
            # A version that is given keeps the image known while the cluster is not.
            scope = access | (version or given(cluster_name=shared.get("clusterName")))
            own_images = evaluate(Declaration(name, settings, scope), opts)

        # Read from the installed SDK, as its major versions differ.
        accepted = set(inspect.signature(sdk.LaunchTemplateArgs).parameters)
        further = _as_outputs(template_args or {}) if isinstance(template_args, Mapping | None) else None
        whole = Output.from_input(template_args) if further is None else further
        provider = self.get_provider("aws:ec2/launchTemplate:LaunchTemplate")
        arguments = given(
            images=images,
            own_bootstrap=own_bootstrap,
            key_name=key_name,
            identity_labels=identity_labels,
            user_data=user_data,
            user_data_format=user_data_format,
            tags=tags,
            template_args=whole,
            provider_region=getattr(provider, "region", None),
        )
        redundant = [] if own_images else [*spec, *rules, *version]
        plan = _TemplateArguments(
            name, arguments | shared | access, own_images, redundant, accepted, has_aws_provider(opts)
        )

        passed = accepted - RESERVED_ARGUMENTS.keys() - _MADE_FROM.keys()
        inputs = {key: _entry(whole, key) for key in passed} | {key: plan.argument(key) for key in _MADE_FROM}
        options = delivery_options(self, opts)
        options.import_ = opts.import_ if opts else None
        self.launch_template = sdk.LaunchTemplate(name, opts=options, **inputs)

        self.selection = None
        if own_images:
            self.selection = AmiSelection._child_of(
                self, name, own_images, after=[self.launch_template], is_class=False
            )
        self.register_outputs({})


def _as_outputs(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Wrap arguments that are read twice in Outputs, as a coroutine can be awaited only once."""
    return {key: value if isinstance(value, str) else Output.from_input(value) for key, value in arguments.items()}


def _entry(arguments: Mapping[str, Any] | Output[Any], key: str) -> Any:
    if isinstance(arguments, Output):
        return arguments.apply(lambda found: found.get(key) if isinstance(found, Mapping) else None)
    return arguments.get(key)


class _TemplateArguments:
    """Works out the template's arguments, with two checks, as no check may wait for the images."""

    def __init__(
        self,
        name: str,
        arguments: Mapping[str, Any],
        own_images: Output[ResourceValues] | None,
        redundant: Collection[str],
        accepted: Collection[str],
        has_provider: bool,
    ) -> None:
        self._name = name
        self._has_provider = has_provider
        self._run = current_run()
        self._inputs = Inputs(name, arguments)
        self._settled = self._inputs.settled
        self._known = self._inputs.when_ready(lambda: self._known_arguments(own_images, redundant, accepted))

    def argument(self, key: str) -> Output[Any]:
        def is_secret(_: object) -> bool:
            in_config = key == "user_data" and self._run.is_secret("clusterName")
            return in_config or _touches(self._settled.secret, _MADE_FROM[key])

        return derive_key(self._known, key, is_secret)

    async def _known_arguments(
        self, own_images: Output[ResourceValues] | None, redundant: Collection[str], accepted: Collection[str]
    ) -> dict[str, Any]:
        settings = await self._inputs.check(self._validate(redundant, accepted))
        found = await self._compute(settings, own_images)
        return {key: value for key, value in found.items() if not _touches(self._settled.unknown, _MADE_FROM[key])}

    async def _compute(self, settings: TemplateSettings, own_images: Output[ResourceValues] | None) -> dict[str, Any]:
        """Return the template's arguments, without those that need the images if these are unknown."""
        settled = self._settled
        further = settled.values["templateArgs"] or {}
        # A group that follows $Default would otherwise stay on the first image for ever.
        moves_default = True if further.get("default_version") is None else None
        known = {
            "tags": settings.tags or None,
            "tag_specifications": planning.tag_specifications(settings.tags, further.get("tag_specifications")) or None,
            "metadata_options": planning.metadata_options(further.get("metadata_options")),
            "update_default_version": further.get("update_default_version", moves_default),
        }

        # Wait for the class's values, and not for its resources: its delivery may wait for Karpenter, which waits for
        # these nodes.
        source = own_images or getattr(settled.values.get("images"), "_values", None)
        needed = [(key,) for key in ("architecture", "waive", *ACCESS_ARGUMENTS)]
        if source is None or _touches(settled.unknown, needed):
            return known
        settled.resources |= await source.resources()
        found = await source.future()
        if found is None or found.selection is None:
            return known
        if own_images:
            # With those of the stack's defaults. A class's waivers are for its own volumes and user data.
            settings = settings.model_copy(update={"waive": found.selection.settings.waive})
        return known | await self._inputs.check(self._plan(settings, found.selection))

    async def _validate(self, redundant: Collection[str], accepted: Collection[str]) -> TemplateSettings:
        values, unknown = self._settled.values, {at[0] for at in self._settled.unknown}
        problems = [
            Finding(key, "has no effect beside images", "Remove one of the two.", code="template-argument")
            for key in redundant
        ]
        if (
            "images" in values
            and "images" not in unknown
            and not isinstance(values["images"], NodeClass | AmiSelection)
        ):
            message = f"expected a NodeClass or an AmiSelection, got {kind_of(values['images'])}"
            problems.append(
                Finding("images", message, "For selectors, use ami_selector_terms.", code="template-argument")
            )
        problems += planning.argument_problems(values["templateArgs"] or {}, accepted)
        raw = {key: values[key] for key in keys_of(TemplateSettings) if key not in unknown and key in values}
        try:
            settings = validate(TemplateSettings, {key: value for key, value in raw.items() if value is not None})
        except NodeClassError as error:
            raise NodeClassError(*problems, *error.problems) from None
        raise_if_any(problems)
        return settings

    async def _plan(self, settings: TemplateSettings, selection: Selection) -> dict[str, Any]:
        run, settled = self._run, self._settled
        _, catalogue = run.connect(settled.values, has_aws_provider=self._has_provider)
        self._refuse_other_region(selection.images.region, await catalogue.region())
        scope = run.context.scope(
            ClassDefinition(ClassRecord(name=self._name), cluster_name=run.settings.cluster_name), catalogue
        )
        with_user_data = not _touches(settled.unknown, _MADE_FROM["user_data"])
        disks = planning.disks_of(settled.values["templateArgs"] or {})
        plan = await planning.plan_template(settings, selection, scope, disks, with_user_data=with_user_data)
        run.reporter.tell(self._name, plan.notices, settled.secrets)
        encoded = base64.b64encode(plan.user_data.encode()).decode() if plan.user_data else None
        return {"image_id": plan.image.id, "key_name": settings.key_name, "user_data": encoded}

    def _refuse_other_region(self, of_images: str | None, of_look_ups: str) -> None:
        """Raise if the images are in another region. EC2 would accept the template, and fail only at launch."""
        if self._has_provider:
            of_provider = self._settled.values.get("providerRegion")
        else:
            of_provider = self._run.stack_region or Connection(Access()).stated_region
        for region in (of_provider, of_look_ups):
            if region and region != of_images:
                raise NodeClassError.of(
                    "region",
                    f"the images are in {of_images}, but the template would be made in {region}",
                    f"AMI ids are regional. Choose the images in {region}, or pass an aws.Provider for {of_images} "
                    "in opts, and the same region here.",
                    code="template-region",
                    facts={"imagesRegion": of_images, "templateRegion": region},
                )


def _touches(found: Collection[Location], places: Collection[Location]) -> bool:
    """Return whether any location lies in one of the places, or holds one."""
    return any(at[: len(place)] == place[: len(at)] for at in found for place in places)
