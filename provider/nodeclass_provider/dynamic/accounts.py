"""Signs the providers in to AWS with the settings that the program stored, and checks a selection's images."""

from __future__ import annotations

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any

from nodeclass_provider.adapters.aws.connection import Connection
from nodeclass_provider.adapters.aws.ec2 import images_by_id
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.catalogue import health_of
from nodeclass_provider.settings.access import Access
from nodeclass_provider.settings.validation import validate


def connect(access: Mapping[str, Any], region: str, account: str) -> Connection:
    """Return a connection to `account`, or raise if the credentials at hand are another account's.

    Credentials are not in state, and nothing that the wrong account says about a resource can be trusted.
    """
    connection, found = _connection(json.dumps({**access, "region": region}, sort_keys=True))
    if found != account:
        raise NodeClassError.of(
            "",
            f"the credentials at hand are for account {found}, but this resource belongs to {account}",
            "Use that account's credentials, from the environment or a profile.",
            code="wrong-account",
            facts={"account": found, "expected": account},
        )
    return connection


def image_health(properties: Mapping[str, Any]) -> dict[str, str]:
    """Return, by slot, the state of each of a selection's images that is no longer simply available."""
    context = properties["context"]
    ids = {slot: image["id"] for slot, image in properties["images"].items()}
    found = images_by_id(connect(properties["access"], context["region"], context["account"]), list(ids.values()))
    health = {slot: health_of(found.get(image_id), datetime.now(UTC)) for slot, image_id in ids.items()}
    return {slot: state for slot, state in health.items() if state != "available"}


@cache
def _connection(access: str) -> tuple[Connection, str]:
    connection = Connection(validate(Access, json.loads(access)))
    return connection, connection.call("sts", "GetCallerIdentity")["Account"]
