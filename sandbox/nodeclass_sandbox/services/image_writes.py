"""The EC2 actions that change or launch images. moto cannot serve them, as it does not hold the images."""

from dataclasses import replace
from datetime import datetime

from nodeclass_sandbox.services.images import find_all
from nodeclass_sandbox.services.key_pairs import require_key_pair
from nodeclass_sandbox.state import Image, State, in_days
from nodeclass_sandbox.wire import AwsError, Call, Document


def register_image(state: State, call: Call) -> Document:
    params = call.params
    root = params.get("RootDeviceName", "/dev/xvda")
    disks = {each["DeviceName"]: each["Ebs"] for each in params.get("BlockDeviceMappings", []) if "Ebs" in each}
    volumes = {root: 20} | {device: int(disk.get("VolumeSize", 20)) for device, disk in disks.items()}
    image = replace(
        _new_image(state, call),
        architecture=params.get("Architecture", "i386"),
        volumes=tuple(volumes.items()),
        encrypted=any(disk.get("Encrypted") == "true" for disk in disks.values()),
    )
    return {"imageId": state.put_image(image)}


def copy_image(state: State, call: Call) -> Document:
    params = call.params
    (source,) = find_all(state, replace(call, region=params["SourceRegion"]), [params["SourceImageId"]])
    blank = _new_image(state, call)
    copied = source.tags.get(call.account, {}) if params.get("CopyImageTags") == "true" else {}
    image = replace(
        blank,
        architecture=source.architecture,
        volumes=source.volumes,
        platform=source.platform,
        encrypted=source.encrypted or params.get("Encrypted") == "true",
        copied_from=(source.id, source.region),
        tags={call.account: {**copied, **blank.tags[call.account]}},
    )
    return {"imageId": state.put_image(image)}


def deregister_image(state: State, call: Call) -> Document:
    del state.images[call.region][_own_image(state, call).id]
    return {"return": True}


def disable_image(state: State, call: Call) -> Document:
    state.put_image(replace(_own_image(state, call), state="disabled", public=False, shared_with=()))
    return {"return": True}


def enable_image(state: State, call: Call) -> Document:
    state.put_image(replace(_own_image(state, call), state="available"))
    return {"return": True}


def set_deprecation(state: State, call: Call) -> Document:
    moment = call.params.get("DeprecateAt")
    state.put_image(replace(_own_image(state, call), deprecated=datetime.fromisoformat(moment) if moment else None))
    return {"return": True}


def change_tags(state: State, call: Call) -> Document | None:
    resources = call.params.get("ResourceIds", [])
    ids = [resource for resource in resources if resource.startswith("ami-")]
    for image in find_all(state, call, ids):
        tags, given = dict(image.tags.get(call.account, {})), call.params.get("Tags", [])
        if call.action == "CreateTags":
            tags.update({tag["Key"]: tag.get("Value", "") for tag in given})
        else:
            for tag in given or [{"Key": key} for key in tags]:
                if tag.get("Value") in (None, tags.get(tag["Key"])):
                    tags.pop(tag["Key"], None)
        state.put_image(replace(image, tags={**image.tags, call.account: tags}))
    return {"return": True} if ids == resources else None


def check_launch(state: State, call: Call) -> None:
    """moto launches any image with any key, so both are checked before it gets the call."""
    image_id = call.params.get("ImageId", "")
    if image_id.startswith("ami-") and find_all(state, call, [image_id])[0].state != "available":
        raise AwsError("InvalidAMIID.Unavailable", f"The image id '[{image_id}]' is not available")
    if key_name := call.params.get("KeyName"):
        require_key_pair(state, call, key_name)


def _new_image(state: State, call: Call) -> Image:
    name = call.params["Name"]
    for other in state.images.get(call.region, {}).values():
        if (other.owner, other.name) == (call.account, name):
            raise AwsError("InvalidAMIName.Duplicate", f"AMI name {name} is already in use by AMI {other.id}")
    tags = {
        tag["Key"]: tag.get("Value", "")
        for specification in call.params.get("TagSpecifications", [])
        if specification.get("ResourceType") == "image"
        for tag in specification.get("Tags", [])
    }
    image_id = state.unused_image_id(call.region, call.account, name)
    return Image(image_id, name, call.account, call.region, in_days(0), tags={call.account: tags})


def _own_image(state: State, call: Call) -> Image:
    (image,) = find_all(state, call, [call.params["ImageId"]])
    if image.owner != call.account:
        raise AwsError("AuthFailure", f"Not authorized for image:{image.id}")
    return image
