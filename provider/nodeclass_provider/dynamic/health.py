"""What has become of deployed images since."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from nodeclass_provider.adapters.aws.ec2 import images_by_id
from nodeclass_provider.dynamic.accounts import connect
from nodeclass_provider.images.catalogue import health_of


def image_health(properties: Mapping[str, Any]) -> dict[str, str]:
    """By slot, for each image that is no longer simply available."""
    context = properties["context"]
    ids = {slot: image["id"] for slot, image in properties["images"].items()}
    found = images_by_id(connect(properties["access"], context["region"], context["account"]), list(ids.values()))
    health = {slot: health_of(found.get(image_id), datetime.now(UTC)) for slot, image_id in ids.items()}
    return {slot: state for slot, state in health.items() if state != "available"}
