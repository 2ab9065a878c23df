"""Keeps the chosen images, and those before them, in state. The program chooses; this only records."""

from __future__ import annotations

import json
import secrets
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from pulumi.dynamic import CreateResult, DiffResult, ReadResult, UpdateResult

from nodeclass_provider.adapters.files.text import locate
from nodeclass_provider.dynamic.host import Provider, changed, is_known, left_the_plugin, plain_errors, tell
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.stored.state_format import COMPACT_FORMAT, compact_selection, plain_selection

# Not `record`: the engine saves an input that is no change, so a stack gains it without an update.
_INPUTS = ("className", "release", "images", "context")
# The engine starts this process anew for each update.
_THIS_UPDATE = secrets.token_hex(4)


class AmiSelectionProvider(Provider):
    default_format = COMPACT_FORMAT

    def inspect(self, olds: dict[str, Any], news: dict[str, Any]) -> None:
        olds, news = plain_selection(olds), plain_selection(news)
        if olds and not is_known(news["images"]):
            tell(f"warning: {news['className']}: whether this replaces nodes is unknown until the update.")
        elif olds and changed(olds, news, (*_INPUTS, *olds.keys() & {"digests", "record"})):
            from nodeclass_provider.dynamic.announcing import announce_update

            announce_update(olds, {key: value if is_known(value) else None for key, value in news.items()})

    def diff(self, _id: str, _olds: dict[str, Any], _news: dict[str, Any]) -> DiffResult:
        # Another format is no change: the engine saves the new inputs, and the next update renews the outputs.
        with plain_errors():
            olds, news = plain_selection(_olds), plain_selection(_news)
        keys = changed(olds, news, (*_INPUTS, *olds.keys() & {"digests"}))
        changes = bool(keys) or _signs_in_as(olds) != _signs_in_as(news) or left_the_plugin(olds, news)
        return DiffResult(changes=changes, replaces=[])

    def create(self, props: dict[str, Any]) -> CreateResult:
        return CreateResult(props["className"], _outputs({}, props))

    def update(self, _id: str, _olds: dict[str, Any], _news: dict[str, Any]) -> UpdateResult:
        # With --target, this may be updated although its file was not. The next update then finds the change again.
        return UpdateResult(_outputs(_olds, _news) if _was_delivered(plain_selection(_news)) else _olds)

    def read(self, id_: str, props: dict[str, Any]) -> ReadResult:
        from nodeclass_provider.dynamic.accounts import image_health

        try:
            plain = plain_selection(props)
            health = image_health(plain)
        except NodeClassError as error:
            # Failing would block a refresh, or a destroy, of everything else in the stack.
            tell(f"warning: {props['className']}: its images were not checked: {error}")
            return ReadResult(id_, props)
        for slot, state in health.items():
            image = plain["images"][slot]
            tell(f"warning: {props['className']}: {image['id']} ({image['name']}) is {state}.")
        unchanged = {key: value for key, value in props.items() if key != "health"}
        return ReadResult(id_, {**unchanged, "health": health} if health else unchanged)


def _outputs(olds: Mapping[str, Any], news: Mapping[str, Any]) -> dict[str, Any]:
    from nodeclass_provider.lifecycle.deployment_record import after_update
    from nodeclass_provider.stored.turns import with_compact_history

    now = datetime.now(UTC).replace(microsecond=0)
    with plain_errors():
        outputs = after_update(plain_selection(olds), plain_selection(news), now, _THIS_UPDATE)
        return compact_selection(with_compact_history(outputs))


def _was_delivered(props: Mapping[str, Any]) -> bool:
    """Return whether the class's manifest file names these images, or it has no file."""
    if not (path := json.loads(props.get("record") or "{}").get("delivery", {}).get("file")):
        return True
    with suppress(OSError):
        held = locate(path).read_bytes()
        return all(image["id"].encode() in held for image in props["images"].values())
    return False


def _signs_in_as(props: Mapping[str, Any]) -> object:
    """Return the profile and roles, which a refresh needs to be current.

    Other settings of access may be new to state, and are no reason to update.
    """
    access = props.get("access")
    if not isinstance(access, Mapping):
        return access
    return access.get("profile"), [(role["roleArn"], role.get("externalId")) for role in access.get("assumeRole", ())]
