"""Reads images and key pairs from EC2."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from nodeclass_provider.adapters.aws.connection import Connection
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.catalogue import Search, literal
from nodeclass_provider.settings.scalars import normal_architecture
from nodeclass_provider.stored.images import Image, Volume

FILTER_VALUES_PER_CALL = 200
_LONGEST_KEY_NAME = 255
_PAGE_SIZE = 1000
_MOST_PAGES = 1000
_SLOW_AFTER_PAGES = 10
_MOST_RESTARTS = 2
# EC2 has been seen to give the second for a token that has expired. The other parameters passed on the first page.
_BAD_TOKEN = ("InvalidPaginationToken", "InvalidParameterValue")
_SLOW_SEARCH = (
    "note: a search by tags is slow, as EC2 pages through every public image before it filters. "
    "Give that term an `owner`, such as self, to make it quick."
)


def images_by_id(connection: Connection, ids: Sequence[str], region: str | None = None) -> dict[str, Image]:
    # A filter leaves out a bad id, where ImageIds would fail the whole batch.
    return _describe_images(connection, region=region, Filters=[{"Name": "image-id", "Values": list(ids)}])


def images_in_region(connection: Connection, region: str, ids: Sequence[str]) -> dict[str, Image]:
    """Look up images in another region.

    A region that is closed to the account gives no images, as one that is not shared does. An outage raises.
    """
    try:
        return images_by_id(connection, ids, region)
    except NodeClassError as error:
        if set(error.codes) <= {"access-denied", "no-credentials"}:  # The second is an opt-in region's answer.
            return {}
        raise


def search_images(connection: Connection, search: Search) -> list[Image]:
    if_slow = "" if search.owners else _SLOW_SEARCH
    return list(_describe_images(connection, if_slow=if_slow, **_query_of(search)).values())


def first_page_of_images(connection: Connection, search: Search) -> list[Image]:
    """Return a search's first page, in one attempt. Its failure is not remembered against the run's other calls."""
    query = _query_of(search) | {"IncludeDeprecated": True, "MaxResults": _PAGE_SIZE}
    page = connection.call("ec2", "DescribeImages", region=connection.region(), **query)
    return [_image(raw) for raw in page.get("Images", [])]


def _query_of(search: Search) -> dict[str, Any]:
    filters = [{"Name": name, "Values": [value]} for name, value in search.filters]
    return {"Filters": filters, **({"Owners": list(search.owners)} if search.owners else {})}


def public_keys(connection: Connection, names: Sequence[str]) -> dict[str, str]:
    # No key pair has a longer name, and one such value would fail the call for every class.
    if not (values := [literal(name) for name in names if len(name) <= _LONGEST_KEY_NAME]):
        return {}
    filters = [{"Name": "key-name", "Values": values}]
    reply = connection.call("ec2", "DescribeKeyPairs", Filters=filters, IncludePublicKey=True)
    return {pair["KeyName"]: pair.get("PublicKey", "") for pair in reply.get("KeyPairs", [])}


def _describe_images(connection: Connection, *, if_slow: str = "", **query: Any) -> dict[str, Image]:
    """Return the matching images by id. Deprecated and disabled ones are included, for the core to judge.

    If EC2 refuses a page's token, the search starts again, since the pages before may no longer fit those after.
    """
    from nodeclass_provider.adapters.aws.faults import AwsFault

    query |= {"IncludeDeprecated": True, "IncludeDisabled": True, "MaxResults": _PAGE_SIZE}
    found: dict[str, Image] = {}
    token: dict[str, str] = {}
    restarts = 0
    for pages_read in range(_MOST_PAGES):
        if if_slow and pages_read == _SLOW_AFTER_PAGES:
            # This goes to stderr while the user waits. A finding would come only once the search has ended.
            logging.getLogger(__name__).warning(if_slow)
        try:
            page = connection.call("ec2", "DescribeImages", **query, **token)
        except AwsFault as fault:
            if not (token and fault.code in _BAD_TOKEN):
                raise
            if restarts == _MOST_RESTARTS:
                message = f"EC2 refused the token of a page in each of {restarts + 1} tries at the search"
                hint = "Run again. Give the term an owner, or narrow it, so that the search is shorter."
                raise NodeClassError.of("", message, hint, code="aws-incomplete-reply") from None
            found, token, restarts = {}, {}, restarts + 1
            continue
        found |= {image.id: image for image in map(_image, page.get("Images", []))}
        if not page.get("NextToken"):
            return found
        token = {"NextToken": page["NextToken"]}
    message = f"the search had not ended after {_MOST_PAGES} pages"
    raise NodeClassError.of("", message, "Narrow it, or set an owner.", code="search-too-wide")


def _image(raw: dict[str, Any]) -> Image:
    return Image(
        id=raw["ImageId"],
        name=raw.get("Name", ""),
        architecture=normal_architecture(raw.get("Architecture", "an unknown architecture")),
        owner=raw.get("OwnerId", ""),
        # Some very old public images have no creation date.
        created=_time(raw.get("CreationDate")) or datetime.fromtimestamp(0, UTC),
        state=raw.get("State", "in an unknown state"),
        deprecates=_time(raw.get("DeprecationTime")),
        owner_alias=raw.get("ImageOwnerAlias"),
        windows=raw.get("Platform", "").lower() == "windows",
        allowed=raw.get("ImageAllowed", True),
        volumes=tuple(
            Volume(mapping["DeviceName"], mapping["Ebs"].get("VolumeSize"), mapping["Ebs"].get("Encrypted", False))
            for mapping in raw.get("BlockDeviceMappings", [])
            if "Ebs" in mapping
        ),
        source_id=raw.get("SourceImageId"),
        source_region=raw.get("SourceImageRegion"),
        copied="SourceImageId" in raw and "SourceInstanceId" not in raw,
        root_device=raw.get("RootDeviceName"),
    )


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
