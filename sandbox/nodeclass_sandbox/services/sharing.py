"""An image's launch permissions: who else may see and launch it."""

import re
from dataclasses import replace

from nodeclass_sandbox.services.images import find_all
from nodeclass_sandbox.state import Image, State
from nodeclass_sandbox.wire import AwsError, Call, Document


def modify_image_attribute(state: State, call: Call) -> Document:
    params, image = call.params, _own_image(state, call)
    if "LaunchPermission" in params:
        added, removed = (params["LaunchPermission"].get(key, []) for key in ("Adds", "Removes"))
    elif params.get("Attribute") == "launchPermission":
        named = [{"UserId": account} for account in params.get("UserIds", [])]
        named += [{"Group": group} for group in params.get("UserGroups", [])]
        added, removed = (named, []) if params["OperationType"] == "add" else ([], named)
    else:
        raise AwsError("UnsupportedOperation", "The sandbox changes only an image's launch permissions.")
    state.put_image(with_permissions(image, list(map(_grantee, added)), list(map(_grantee, removed))))
    return {"return": True}


def describe_image_attribute(state: State, call: Call) -> Document:
    image = _own_image(state, call)
    if call.params["Attribute"] != "launchPermission":
        raise AwsError("UnsupportedOperation", "The sandbox describes only an image's launch permissions.")
    everyone = [{"group": "all"}] if image.public else []
    return {"imageId": image.id, "launchPermission": [*everyone, *({"userId": each} for each in image.shared_with)]}


def with_permissions(image: Image, added: list[str], removed: list[str]) -> Image:
    """A grantee is an account id, or `all`."""
    for grantee in (*added, *removed):
        if not re.fullmatch(r"[0-9]{12}|all", grantee):
            raise AwsError("InvalidAMIAttributeItemValue", f"{grantee!r} is not a 12-digit account id")
    if image.state == "disabled" and added:
        raise AwsError("InvalidAMIID.Unavailable", f"The image {image.id} is disabled, and cannot be shared")
    if image.encrypted and "all" in added:
        raise AwsError("InvalidParameter", f"The image {image.id} is encrypted, and cannot be public")
    present = (*image.shared_with, *(["all"] if image.public else []))
    grantees = [each for each in dict.fromkeys((*present, *added)) if each not in removed]
    return replace(image, public="all" in grantees, shared_with=tuple(each for each in grantees if each != "all"))


def _grantee(permission: Document) -> str:
    if not (grantee := permission.get("UserId") or permission.get("Group")):
        raise AwsError("UnsupportedOperation", "The sandbox has no organisations: share with an account.")
    return str(grantee)


def _own_image(state: State, call: Call) -> Image:
    (image,) = find_all(state, call, [call.params["ImageId"]])
    if image.owner != call.account:
        raise AwsError("AuthFailure", f"Not authorized for image:{image.id}")
    return image
