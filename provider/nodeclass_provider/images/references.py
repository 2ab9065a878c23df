"""Resolves exact references: an image's id, or an SSM parameter. One that does not resolve is an error."""

from __future__ import annotations

import json
from collections.abc import Sequence

from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any
from nodeclass_provider.images.catalogue import Catalogue, Parameter
from nodeclass_provider.settings.scalars import ARCHITECTURES, IMAGE_ID
from nodeclass_provider.settings.terms import ParameterName
from nodeclass_provider.stored.images import Image


async def image_from_parameter(name: ParameterName, catalogue: Catalogue) -> Image:
    """Return the image that an SSM parameter names."""
    region = await catalogue.region()
    if name.region not in (None, region):
        raise NodeClassError.of(
            "",
            f"parameter {name} is in {name.region}, but this look-up is for {region}",
            f"AMI ids are regional. Copy the image to {region}, and select a parameter there. "
            "In a term, {region} stands for the region of the look-up.",
            code="parameter-region",
            facts={"parameter": name.text, "region": region},
        )
    if not (parameter := (await catalogue.parameters([name])).get(name)):
        raise NodeClassError(_absent_parameter(name, region, await catalogue.account()))
    (image,) = await launchable_images([image_id_in(parameter, name)], catalogue, origin=f", from parameter {name},")
    return image


def _absent_parameter(name: ParameterName, region: str, account: str) -> Finding:
    hint = "Check the name and the region. A parameter that another account shares needs its full ARN."
    if name.region:
        hint = "Check the ARN. Another account's parameter must be in the advanced tier and shared through AWS RAM."
    if name.selector:
        kind = "version (SSM keeps the newest 100)" if name.selector[1:].isdigit() else "label"
        hint += f" Check too that it has that {kind}."
    message = f"SSM parameter {name} does not exist in {region} for account {account}"
    facts = {"parameter": name.text, "region": region, "account": account}
    return Finding("", message, hint, code="parameter-missing", facts=facts)


def image_id_in(parameter: Parameter, name: ParameterName) -> str:
    """Return the AMI id in a parameter's value, which is the id itself or JSON with an `image_id`."""
    if parameter.type == "SecureString":
        raise NodeClassError.of(
            "",
            f"parameter {name} is a SecureString, which we do not decrypt",
            "Store the AMI id as a String.",
            code="parameter-not-an-id",
            facts={"parameter": name.text},
        )
    value: object = parameter.value.strip()
    if parameter.value.lstrip().startswith("{"):
        try:
            value = json.loads(parameter.value).get("image_id")
        except (ValueError, RecursionError):
            value = None
    if not isinstance(value, str) or not IMAGE_ID.fullmatch(value):
        # The value is not shown: a mistyped name may have led to somebody's token.
        raise NodeClassError.of(
            "",
            f"parameter {name} holds {len(parameter.value)} characters that are not one AMI id",
            'It must hold an id such as ami-0123456789abcdef0, or JSON with an "image_id".',
            code="parameter-not-an-id",
            facts={"parameter": name.text},
        )
    return value


async def launchable_images(ids: Sequence[str], catalogue: Catalogue, *, origin: str = "") -> list[Image]:
    """Return the images with these ids, or raise an error for each that cannot launch.

    `origin` follows the id in messages, and says where it came from.
    """
    found = await catalogue.images(ids)
    problems = []
    for image_id in ids:
        if not (image := found.get(image_id)):
            problems.append(
                Finding(
                    "",
                    f"{image_id}{origin} is not visible to account {await catalogue.account()} "
                    f"in {await catalogue.region()}",
                    "It may be in another region, deregistered, disabled by its owner, not shared with this account, "
                    "or hidden by the account's Allowed AMIs setting.",
                    code="image-unavailable",
                    facts={"imageId": image_id, "state": "gone"},
                )
            )
        elif image.state != "available":
            hints = {"disabled": "Its owner can enable it again.", "pending": "Wait until it is available."}
            hint = hints.get(image.state, "Choose another image.")
            message = f"{image}{origin} is {image.state}, so it cannot launch"
            facts = {"imageId": image_id, "state": image.state}
            problems.append(Finding("", message, hint, code="image-unavailable", facts=facts))
        elif image.architecture not in ARCHITECTURES:
            message = f"{image}{origin} is for {image.architecture}"
            facts = {"imageId": image_id, "architecture": image.architecture}
            problems.append(Finding("", message, "Choose amd64 or arm64.", code="image-unavailable", facts=facts))
    raise_if_any(problems)
    return [found[image_id] for image_id in ids]
