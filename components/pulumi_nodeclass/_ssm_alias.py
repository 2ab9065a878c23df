"""Defines `SsmAlias`, which publishes a verified image under an SSM parameter."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pulumi
from pulumi import Input, Output, ResourceOptions

from nodeclass_provider.dynamic.ssm_alias import SsmAliasProvider
from nodeclass_provider.findings import NodeClassError, gather_all
from nodeclass_provider.images.catalogue import Catalogue
from nodeclass_provider.images.policy import lifecycle_notices
from nodeclass_provider.images.references import launchable_images
from nodeclass_provider.images.selection import both
from nodeclass_provider.settings.validation import keys_of, validate
from nodeclass_provider.stored.class_record import ACCESS_ARGUMENTS
from nodeclass_provider.stored.images import Image
from nodeclass_provider.stored.publication import Publication, parameter_path
from nodeclass_provider.stored.state_format import STATE_FORMAT
from pulumi_nodeclass import _sdk
from pulumi_nodeclass._ami_selection import Roles, Texts
from pulumi_nodeclass._hosting import register
from pulumi_nodeclass._inputs import Inputs, derive_key, given
from pulumi_nodeclass._options import has_aws_provider
from pulumi_nodeclass._owners import owner_of
from pulumi_nodeclass._run import current_run

# In place of a required argument that is unknown, so that the others can still be validated.
_STAND_INS = {"parameterName": "unknown", "imageId": "ami-0"}


class SsmAlias(pulumi.dynamic.Resource, module="nodeclass", name="SsmAlias"):
    """Publishes an AMI as an `aws:ec2:image` parameter, and moves labels to it.

    Each image must be available to the account, which every run checks. An update writes a version for each image that
    has none, waits up to two minutes for SSM to validate it, and then moves the labels. If it is interrupted, the next
    one does what is left. SSM keeps 100 versions, and refuses another while the oldest has a label.

    The tag `pulumi-nodeclass:owner` names the stack that the parameter belongs to. Removing the resource, or changing
    `parameter_name`, the region or the account, deletes the parameter with its versions and labels. That includes one
    that was taken over. `retain_on_delete` keeps it.

    :param parameter_name: A name or a path such as `/golden/eks/amd64`, and not an ARN.
    :param labels: Up to 10: a map from label to image, or a list of labels that all follow `image_id`. A label that is
        left out stays where it is.
    :param image_id: What the newest version holds, for those who name no label. Default: the youngest image in
        `labels`.
    :param description: The parameter's description. Changing it writes a new version.
    :param tier: `Standard`, or `Advanced`, which sharing with other accounts needs and which cannot be undone. Default:
        the tier that it has, or the account's default.
    :param tags: Up to 49 tags. `aws:defaultTags` are not added.
    :param overwrite: Take over a parameter that this stack did not create. Remove it once that is done.
    """

    arn: Output[str]
    """The parameter's ARN."""
    version: Output[int]
    """The parameter's version that holds `image_id`."""
    reference: Output[str]
    """For a class's `ssmParameter` term: the newest version. Unknown in a preview while a change is pending.

    For a label, use `Output.concat(alias.reference, ":prod")`. A class that spells the name out instead does not wait
    for the write.
    """

    def __init__(
        self,
        name: str,
        *,
        parameter_name: Input[str],
        image_id: Input[str] | None = None,
        labels: Input[Mapping[str, Input[str]]] | Texts | None = None,
        description: Input[str] | None = None,
        tier: Input[str] | None = None,
        tags: Input[Mapping[str, Input[str]]] | None = None,
        overwrite: Input[bool] = False,
        region: Input[str] | None = None,
        profile: Input[str] | None = None,
        assume_role: Roles | None = None,
        opts: ResourceOptions | None = None,
    ) -> None:
        arguments = given(
            parameter_name=parameter_name,
            image_id=image_id,
            labels=labels,
            description=description,
            tier=tier,
            tags=tags,
            overwrite=overwrite,
            region=region,
            profile=profile,
            assume_role=assume_role,
        )
        verified = _AliasInputs(name, arguments, has_aws_provider(opts))
        inputs = (*keys_of(Publication), "imageName", "region", "account", "access", "proxyLogins")
        props = {
            "format": STATE_FORMAT,
            "accessFormat": 2,
            **{key: verified.input(key) for key in inputs},
            "owner": owner_of(name, opts),
            **dict.fromkeys(("version", "partition")),
        }
        register(self, "SsmAlias", SsmAliasProvider(), name, props, opts)

        # `partition` is no input, so all that is made from it is unknown until the provider has done its work.
        parts = (_sdk.outputs_of(self)[key] for key in ("partition", "region", "account", "parameterName"))
        self.arn = Output.all(*parts).apply(lambda found: _once_written(*found))
        self.version = self.version.apply(int)
        # Without a version, which would make a class's pin stale at each publication.
        self.reference = self.arn


def _once_written(partition: str, region: str, account: str, name: str) -> str:
    """Return the parameter's ARN, and drop any value of it that another class has read before the write."""
    current_run().published(parameter_path(name))
    return f"arn:{partition}:ssm:{region}:{account}:parameter{parameter_path(name)}"


class _AliasInputs:
    """Turns the arguments into the provider's inputs. Each is unknown, or secret, only if what it is made from is."""

    def __init__(self, name: str, arguments: Mapping[str, Any], has_provider: bool) -> None:
        self._name = name
        self._has_provider = has_provider
        image_from = ("imageId",) if "imageId" in arguments else ("labels",)
        self._made_from = {"imageId": image_from, "imageName": image_from, "access": ACCESS_ARGUMENTS}
        self._run = current_run()
        inputs = Inputs(name, arguments)
        self._settled = inputs.settled
        self._known = inputs.when_ready(lambda: inputs.check(self._verify()))

    def input(self, key: str) -> Output[Any]:
        def is_secret(known: Mapping[str, Any]) -> bool:
            if key == "proxyLogins":
                return bool(known.get(key))
            in_config = key == "access" and self._run.access_is_secret
            return in_config or any(at[0] in self._made_from.get(key, (key,)) for at in self._settled.secret)

        return derive_key(self._known, key, is_secret)

    async def _verify(self) -> dict[str, Any]:
        """Check the arguments and their images, and return the provider's inputs that are known."""
        run, values = self._run, self._settled.values
        unknown = {at[0] for at in self._settled.unknown}
        known = {key: values[key] for key in keys_of(Publication) if key not in unknown and values.get(key) is not None}
        # Without one, it is chosen from the labels once AWS has told their images' ages.
        is_chosen = "imageId" not in known.keys() | unknown
        if is_chosen and "labels" not in unknown and not (isinstance(known.get("labels"), dict) and known["labels"]):
            hint = "Give image_id, or give labels as a map from label to image."
            raise NodeClassError.of("imageId", "is missing", hint, code="no-image-to-publish")
        pending = unknown | ({"imageId"} if is_chosen else set())
        wanted = validate(Publication, {key: _STAND_INS[key] for key in _STAND_INS if key in pending} | known)
        inputs = {key: value for key, value in {"tier": None, **wanted.to_plain()}.items() if key not in pending}
        if not unknown.isdisjoint(ACCESS_ARGUMENTS):
            return inputs
        access, catalogue = run.connect(values, has_aws_provider=self._has_provider)
        inputs |= {"access": access.to_plain(), "proxyLogins": access.proxy_logins or None}
        if unknown:
            return inputs

        named = {} if is_chosen else {"imageId": wanted.image_id}
        if isinstance(wanted.labels, dict):
            named |= {f"labels.{label}": image_id for label, image_id in wanted.labels.items()}
        work = gather_all(_image(field, image_id, catalogue) for field, image_id in named.items())
        images, account = await both(work, catalogue.account())
        image = max(images, key=lambda found: (found.created, found.id)) if is_chosen else images[0]
        region = await catalogue.region()
        place = f"{parameter_path(wanted.parameter_name)} in {region} for account {account}"
        run.claim("parameter", place, self, "Publish it with one SsmAlias, which can move several labels.")
        run.reporter.tell(
            self._name,
            lifecycle_notices({found.id: found for found in images}.values(), run.now),
            self._settled.secrets,
        )
        return inputs | {"imageId": image.id, "imageName": image.name, "region": region, "account": account}


async def _image(field: str, image_id: str, catalogue: Catalogue) -> Image:
    try:
        return (await launchable_images([image_id], catalogue))[0]
    except NodeClassError as error:
        raise error.under(field) from None
