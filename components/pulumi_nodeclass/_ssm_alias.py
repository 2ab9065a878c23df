"""A verified image, published under an SSM parameter."""

from __future__ import annotations

from collections.abc import Mapping
from operator import itemgetter
from typing import Any

import pulumi
from pulumi import Input, Output, ResourceOptions

from nodeclass_provider.core.images.policy import lifecycle_notices
from nodeclass_provider.core.images.references import launchable_images
from nodeclass_provider.core.images.selection import both
from nodeclass_provider.dynamic.ssm_alias import SsmAliasProvider
from nodeclass_provider.model.catalogue import Catalogue, Image
from nodeclass_provider.model.findings import NodeClassError
from nodeclass_provider.model.publication import Publication, parameter_path
from nodeclass_provider.model.state_format import STATE_FORMAT
from nodeclass_provider.model.validation import keys_of, validate
from pulumi_nodeclass._ami_selection import Roles, Texts
from pulumi_nodeclass._inputs import Settled, as_output, derive, given, settle
from pulumi_nodeclass._options import has_aws_provider
from pulumi_nodeclass._owners import owner_of
from pulumi_nodeclass._run import ACCESS_ARGUMENTS, current_run

# In place of a required argument that is unknown, so that the others can still be validated.
_STAND_INS = {"parameterName": "unknown", "imageId": "ami-0"}
_MADE_FROM = {"imageName": ("imageId",), "access": ACCESS_ARGUMENTS}


class SsmAlias(pulumi.dynamic.Resource, module="nodeclass", name="SsmAlias"):
    """Publishes an AMI as an `aws:ec2:image` parameter, and moves labels to it. See docs/publishing.md.

    :param labels: Moved to the version that holds `image_id`. A label that is not listed stays where it is.
    :param tier: `Standard`, or `Advanced` for a parameter that is shared with other accounts.
    :param overwrite: Take over a parameter that this stack did not create.
    """

    arn: Output[str]
    version: Output[int]
    """The parameter's version that holds the image."""
    reference: Output[str]
    """For a class's `ssmParameter` term: the newest version. Unknown in a preview while a change is pending.

    For a label, use `Output.concat(alias.reference, ":prod")`.
    """

    def __init__(
        self,
        name: str,
        *,
        parameter_name: Input[str],
        image_id: Input[str],
        labels: Texts | None = None,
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
        verification = _Verification(name, arguments, has_aws_provider(opts))
        inputs = (*keys_of(Publication), "imageName", "region", "account", "access")
        props = {
            "format": STATE_FORMAT,
            **{key: verification.input(key) for key in inputs},
            "owner": owner_of(name, opts),
            **dict.fromkeys(("version", "partition")),
        }
        super().__init__(SsmAliasProvider(), name, props, opts)

        # `partition` is no input, so all that is made from it is unknown until the provider has done its work.
        parts = (vars(self)[key] for key in ("partition", "region", "account", "parameterName"))
        self.arn = Output.all(*parts).apply(lambda found: _once_written(*found))
        self.version = self.version.apply(int)
        # Without a version, which would make a class's pin stale at each publication.
        self.reference = self.arn


def _once_written(partition: str, region: str, account: str, name: str) -> str:
    """The ARN. Another class may have read the parameter before the write, and what uses this must not get that."""
    current_run().published(parameter_path(name))
    return f"arn:{partition}:ssm:{region}:{account}:parameter{parameter_path(name)}"


class _Verification:
    """Turns the arguments into the provider's inputs. Each is unknown, or secret, only if what it is made from is."""

    def __init__(self, name: str, arguments: Mapping[str, Any], has_provider: bool) -> None:
        self._name = name
        self._has_provider = has_provider
        self._run = current_run()
        self._settled = Settled()
        self._inputs = as_output(self._settle(arguments), self._settled)

    def input(self, key: str) -> Output[Any]:
        def is_secret(_: object) -> bool:
            in_config = key == "access" and self._run.access_is_secret
            return in_config or any(at[0] in _MADE_FROM.get(key, (key,)) for at in self._settled.secret)

        return derive(self._inputs, lambda known: known if key in known else None, itemgetter(key), is_secret)

    async def _settle(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        await settle(self._name, arguments, self._settled)
        return await self._run.reporter.together(self._name, self._verify(), self._settled.mask)

    async def _verify(self) -> dict[str, Any]:
        """The inputs that are known."""
        run, values = self._run, self._settled.values
        unknown = {at[0] for at in self._settled.unknown}
        known = {key: values[key] for key in keys_of(Publication) if key not in unknown and values.get(key) is not None}
        wanted = validate(Publication, {key: _STAND_INS[key] for key in _STAND_INS if key in unknown} | known)
        inputs = {key: value for key, value in {"tier": None, **wanted.to_plain()}.items() if key not in unknown}
        if not unknown.isdisjoint(ACCESS_ARGUMENTS):
            return inputs
        access, catalogue = run.connect(values, has_aws_provider=self._has_provider)
        inputs["access"] = access.to_plain()
        if unknown:
            return inputs

        image, account = await both(_image(wanted.image_id, catalogue), catalogue.account())
        region = await catalogue.region()
        place = f"{parameter_path(wanted.parameter_name)} in {region} for account {account}"
        run.claim("parameter", place, self, "Publish it with one SsmAlias, which can move several labels.")
        run.reporter.tell(self._name, lifecycle_notices([image], run.now), self._settled.mask)
        return inputs | {"imageName": image.name, "region": region, "account": account}


async def _image(image_id: str, catalogue: Catalogue) -> Image:
    try:
        return (await launchable_images([image_id], catalogue))[0]
    except NodeClassError as error:
        raise error.under("imageId") from None
