"""Reads and writes the history that state keeps of a class.

The property `history` lists the ten sets of images before the current one, each at its latest turn. Where that is not
the whole story, the property `turns` has every earlier turn. It is compressed, because a year of them would be most of
a stack's state. In state of format 2, `history` itself is that compressed text, and there is no list.

This is a stored format. Version 1 must stay readable in every later release.
"""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.settings.validation import validate
from nodeclass_provider.stored.images import Deployment, ImageSet
from nodeclass_provider.stored.state_format import check_state_format

TURNS_FORMAT = 1
EARLIER_SETS_KEPT = 10
TURNS_KEPT_FOR = timedelta(days=400)


class StoredHistory(NamedTuple):
    turns: list[Deployment]
    """The current turn and then the earlier ones, newest first."""
    cut_at: datetime | None = None
    """Turns before this time may be missing. It is None if none is."""


def latest_turns(history: Iterable[Deployment]) -> list[Deployment]:
    """Return each set of images once, at its latest turn, from turns that are given newest first."""
    latest: dict[tuple[tuple[str, str], ...], Deployment] = {}
    for turn in history:
        latest.setdefault(tuple(turn.ids.items()), turn)
    return list(latest.values())


def read_history(outputs: Mapping[str, Any]) -> StoredHistory:
    """Return the history in an `AmiSelection`'s outputs, as `plain_selection` gives them."""
    check_state_format(outputs)
    current = {**outputs.get("context", {}), **outputs, "release": outputs.get("release") or None}
    key = "history" if isinstance(outputs.get("history"), str) else "turns"
    if not outputs.get(key):
        turns = [validate(Deployment, entry, at="state") for entry in (current, *(outputs.get("history") or ()))]
        return StoredHistory(turns, _cut_of_a_plain_list(turns))
    stored = _unpack(outputs[key], key)
    turns = [validate(Deployment, entry, at="state") for entry in (current, *stored["earlier"])]
    return StoredHistory(turns, datetime.fromisoformat(stored["cutAt"]) if stored["cutAt"] else None)


def history_properties(history: StoredHistory, now: datetime) -> dict[str, Any]:
    """Return the properties that keep the earlier turns: those of the last 400 days, and the latest ten sets."""
    listed = latest_turns(history.turns)[: EARLIER_SETS_KEPT + 1]
    kept, cut_at = history.turns[:1], history.cut_at
    for later, turn in zip(history.turns, history.turns[1:], strict=False):
        if later.deployed_at >= now - TURNS_KEPT_FOR or turn in listed:
            kept.append(turn)
        else:
            cut_at = max(later.deployed_at, cut_at or later.deployed_at)
    properties: dict[str, Any] = {"history": [turn.to_plain() for turn in listed[1:]]}
    if (kept, cut_at) != (listed, _cut_of_a_plain_list(listed)):
        properties["turns"] = _pack(StoredHistory(kept, cut_at))
    return properties


def with_compact_history(outputs: Mapping[str, Any]) -> dict[str, Any]:
    """Return the outputs with their history as format 2 stores it. That is "" if there are no earlier turns."""
    history = read_history(outputs)
    others = {key: value for key, value in outputs.items() if key != "turns"}
    return others | {"history": _pack(history) if history.turns[1:] else ""}


def earlier_sets(history: str, current: ImageSet) -> list[dict[str, Any]]:
    """Return the list that format 1 has as `history`, given the text that format 2 has."""
    turns = [validate(Deployment, entry, at="state") for entry in _unpack(history, "history")["earlier"]]
    return [turn.to_plain() for turn in latest_turns(turns) if turn.ids != current.ids][:EARLIER_SETS_KEPT]


def _cut_of_a_plain_list(turns: Sequence[Deployment]) -> datetime | None:
    """Return the time before which `history` alone may lack turns: images that came back, or more than it holds."""
    times = [turn.deployed_at for turn in turns if turn.first_deployed_at < turn.deployed_at]
    if len(turns) > EARLIER_SETS_KEPT:
        times.append(turns[-1].deployed_at)
    return max(times, default=None)


def _pack(history: StoredHistory) -> str:
    cut_at = history.cut_at.isoformat() if history.cut_at else None
    stored = {"format": TURNS_FORMAT, "cutAt": cut_at, "earlier": [turn.to_plain() for turn in history.turns[1:]]}
    return base64.b64encode(zlib.compress(json.dumps(stored).encode())).decode()


def _unpack(text: str, key: str) -> dict[str, Any]:
    try:
        stored: dict[str, Any] = json.loads(zlib.decompress(base64.b64decode(text)))
    except (ValueError, zlib.error):
        loss = "keep only the last ten sets of images" if key == "turns" else "lose the earlier sets of images"
        hint = f"Restore the state from a backup. Or remove that property, and {loss}."
        raise NodeClassError.of(key, "is damaged in state", hint, code="record-damaged") from None
    if stored["format"] > TURNS_FORMAT:
        message = f"has format {stored['format']} in state, but this release reads only {TURNS_FORMAT}"
        raise NodeClassError.of(key, message, "Upgrade pulumi-nodeclass.", code="format-too-new")
    return stored
