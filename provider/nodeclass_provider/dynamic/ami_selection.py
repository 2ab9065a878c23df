"""Keeps the chosen images, and those before them, in state. The program chooses; this only records."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from pulumi.dynamic import CreateResult, DiffResult, ReadResult, UpdateResult

from nodeclass_provider.core.nodeclass.drift import image_causes, settings_causes
from nodeclass_provider.dynamic.host import Provider, changed, is_known, plain_errors, tell
from nodeclass_provider.model.findings import NodeClassError
from nodeclass_provider.model.state_format import check_state_format

_INPUTS = ("format", "className", "release", "images", "context", "access", "nodeSettings")
_SETS_KEPT = 10
# The engine starts this process anew for each update.
_THIS_UPDATE = secrets.token_hex(4)


class AmiSelectionProvider(Provider):
    def inspect(self, olds: dict[str, Any], news: dict[str, Any]) -> None:
        check_state_format(olds)
        if olds and is_known(news["images"]):
            _announce(olds, news)

    def diff(self, _id: str, _olds: dict[str, Any], _news: dict[str, Any]) -> DiffResult:
        return DiffResult(changes=bool(changed(_olds, _news, _INPUTS)), replaces=[])

    def create(self, props: dict[str, Any]) -> CreateResult:
        return CreateResult(props["className"], {**props, **_stamp(None), "history": []})

    def update(self, _id: str, _olds: dict[str, Any], _news: dict[str, Any]) -> UpdateResult:
        from nodeclass_provider.model.records import read_deployments

        with plain_errors():
            current, *earlier = read_deployments(_olds)
        if current.ids == _ids(_news):
            kept = ("firstDeployedAt", "deployedAt", "deployedIn", "history", "health")
            return UpdateResult({**_news, **{key: _olds[key] for key in kept if key in _olds}})

        first = next((entry.to_plain()["firstDeployedAt"] for entry in earlier if entry.ids == _ids(_news)), None)
        history = [entry.to_plain() for entry in (current, *earlier) if entry.ids != _ids(_news)]
        return UpdateResult({**_news, **_stamp(first), "history": history[:_SETS_KEPT]})

    def read(self, id_: str, props: dict[str, Any]) -> ReadResult:
        from nodeclass_provider.dynamic.health import image_health

        try:
            health = image_health(props)
        except NodeClassError as error:
            # Failing would block a refresh, or a destroy, of everything else in the stack.
            tell(f"warning: {props['className']}: its images were not checked: {error}")
            return ReadResult(id_, props)
        for slot, state in health.items():
            image = props["images"][slot]
            tell(f"warning: {props['className']}: {image['id']} ({image['name']}) is {state}.")
        unchanged = {key: value for key, value in props.items() if key != "health"}
        return ReadResult(id_, {**unchanged, "health": health} if health else unchanged)


def _announce(olds: Mapping[str, Any], news: Mapping[str, Any]) -> None:
    """Without --diff, a preview would show only the names of the changed properties."""
    families = (olds["context"].get("amiFamily"), news["context"].get("amiFamily"))
    causes = list(image_causes(_ids(olds), _ids(news), families))
    if olds.get("nodeSettings") and news.get("nodeSettings") and is_known(news["nodeSettings"]):
        causes += settings_causes(olds["nodeSettings"], news["nodeSettings"])
    if causes:
        verb = "replaces" if any(cause.certainty == "yes" for cause in causes) else "may replace"
        moves = [f"{old} => {_ids(news)[slot]}" for slot, old in _ids(olds).items() if _ids(news).get(slot, old) != old]
        if olds["release"] != news["release"]:
            moves.insert(0, f"{olds['release'] or 'no release'} => {news['release'] or 'no release'}")
        reasons = "; ".join(cause.what for cause in causes)
        tell(f"warning: {news['className']}: this {verb} nodes: {reasons}. {', '.join(moves)}")


def _ids(properties: Mapping[str, Any]) -> dict[str, str]:
    return {slot: image["id"] for slot, image in sorted(properties["images"].items())}


def _stamp(first_deployed_at: str | None) -> dict[str, str]:
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    return {"firstDeployedAt": first_deployed_at or now, "deployedAt": now, "deployedIn": _THIS_UPDATE}
