"""DescribeImages, with EC2's rules about who sees what."""

import re
from datetime import UTC, datetime

from nodeclass_sandbox.services import filters, paging
from nodeclass_sandbox.state import Image, State
from nodeclass_sandbox.wire import AwsError, Call, Document, timestamp

_WELL_FORMED = re.compile(r"ami-(?:[0-9a-f]{8}|[0-9a-f]{17})")
_OWNER = re.compile(r"\d{12}|self|amazon|aws-marketplace|aws-backup-vault")

_FIELDS: dict[str, filters.Field[Image]] = {
    "architecture": lambda image: (image.architecture,),
    "creation-date": lambda image: (timestamp(image.created),),
    "image-id": lambda image: (image.id,),
    "image-type": lambda image: ("machine",),
    "is-public": lambda image: (str(image.public).lower(),),
    "name": lambda image: (image.name,),
    "owner-alias": lambda image: (image.owner_alias,),
    "owner-id": lambda image: (image.owner,),
    "platform": lambda image: (image.platform,),
    "root-device-name": lambda image: (image.volumes[0][0],),
    "root-device-type": lambda image: ("ebs",),
    "source-image-id": lambda image: (image.copied_from or ())[:1],
    "source-image-region": lambda image: (image.copied_from or ())[1:],
    "state": lambda image: (image.state,),
    "virtualization-type": lambda image: ("hvm",),
}


def describe_images(state: State, call: Call) -> Document:
    params, account, now = call.params, call.account, datetime.now(UTC)
    ids, size = params.get("ImageIds", []), params.get("MaxResults")
    if ids and size is not None:
        message = "The parameter imageIdsSet cannot be used with the parameter maxResults"
        raise AwsError("InvalidParameterCombination", message)
    if size is not None and size < 1:
        raise AwsError("InvalidParameterValue", f"Value ( {size} ) for parameter maxResults is invalid.")
    owners = _owners(call)
    matches = filters.matcher(call, lambda name: _field(name, account))
    with_deprecated = ids or params.get("IncludeDeprecated")

    def listed(image: Image) -> bool:
        if owners and image.owner not in owners and image.owner_alias not in owners:
            return False
        if not image.visible_to(account) or (image.state == "disabled" and not params.get("IncludeDisabled")):
            return False
        if image.deprecated and image.deprecated <= now and image.owner != account and not with_deprecated:
            return False
        return matches(image)

    found, token = paging.page(call, find_all(state, call, ids) if ids else _candidates(state, call), size, listed)
    # EC2 promises no order. That of the ids has nothing to do with age or with the request.
    found.sort(key=lambda image: image.id)
    return {"imagesSet": [_describe(image, account) for image in found], "nextToken": token}


def get_instance_uefi_data(state: State, call: Call) -> None:
    """Terraform's ``aws_ami`` sends every image's id here and ignores the refusal. Through moto, that would be slow."""
    instance_id = call.params["InstanceId"]
    if not instance_id.startswith("i-"):
        raise AwsError("InvalidInstanceID.Malformed", f'Invalid id: "{instance_id}"')


def find_all(state: State, call: Call, ids: list[str]) -> list[Image]:
    """One bad id fails the whole call."""
    for image_id in ids:
        if image_id not in state.known_ids and not _WELL_FORMED.fullmatch(image_id):
            raise AwsError("InvalidAMIID.Malformed", f'Invalid id: "{image_id}" (expecting "ami-...")')
    found = {image_id: state.image(call.account, call.region, image_id) for image_id in ids}
    if missing := [image_id for image_id, image in found.items() if image is None]:
        listing = f"'[{', '.join(missing)}]'"
        subject = f"id {listing} does" if len(missing) == 1 else f"ids {listing} do"
        raise AwsError("InvalidAMIID.NotFound", f"The image {subject} not exist")
    return [image for image in found.values() if image]


def _owners(call: Call) -> set[str]:
    owners = call.params.get("Owners", [])
    for owner in owners:
        if not _OWNER.fullmatch(owner):
            raise AwsError("InvalidUserID.Malformed", f'Invalid user id: "{owner}"')
    return {call.account if owner == "self" else owner for owner in owners}


def _candidates(state: State, call: Call) -> list[Image]:
    """A filter on plain ids is a look-up, and need not scan the region."""
    images = state.images.get(call.region, {})
    for each in call.params.get("Filters", []):
        values = each.get("Values", [])
        if each.get("Name") == "image-id" and all(map(filters.is_literal, values)):
            return [images[image_id] for image_id in dict.fromkeys(values) if image_id in images]
    return list(images.values())


def _field(name: str, account: str) -> filters.Field[Image] | None:
    if name == "tag-key":
        return lambda image: image.tags_for(account)
    if name.startswith("tag:"):
        return lambda image: (image.tags_for(account).get(name.removeprefix("tag:")),)
    return _FIELDS.get(name)


def _describe(image: Image, account: str) -> Document:
    source_id, source_region = image.copied_from or (None, None)
    return {
        "imageId": image.id,
        "name": image.name,
        "imageLocation": f"{image.owner_alias or image.owner}/{image.name}",
        "imageState": image.state,
        "imageOwnerId": image.owner,
        "imageOwnerAlias": image.owner_alias,
        "isPublic": image.public,
        "creationDate": timestamp(image.created),
        "deprecationTime": image.deprecated and timestamp(image.deprecated),
        "architecture": image.architecture,
        "imageType": "machine",
        "platform": image.platform,
        "platformDetails": "Windows" if image.platform == "windows" else "Linux/UNIX",
        "virtualizationType": "hvm",
        "rootDeviceType": "ebs",
        "rootDeviceName": image.volumes[0][0],
        "blockDeviceMapping": [
            {
                "deviceName": device,
                "ebs": {
                    "snapshotId": f"snap-{index:x}{image.id[5:]:0>16}",
                    "volumeSize": size,
                    "volumeType": "gp3",
                    "encrypted": image.encrypted,
                },
            }
            for index, (device, size) in enumerate(image.volumes)
        ],
        "sourceImageId": source_id,
        "sourceImageRegion": source_region,
        "tagSet": [{"key": key, "value": value} for key, value in image.tags_for(account).items()] or None,
    }
