"""Writes the SSM parameter that names an image. The program has already verified that image.

The resource's id is random, and ends the owner tag. Pulumi deletes the old resource after it has created the new one,
and in a rename or a forced replacement both have the same parameter: the tag tells the old one to leave it alone.
Only `parameterName` holds the name, since Pulumi keeps an output secret only if an input of the same key is.
"""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from typing import Any

from pulumi.dynamic import CreateResult, DiffResult, ReadResult, UpdateResult

from nodeclass_provider.adapters.aws.parameter_store import ParameterStore, ParameterVersion, StoredParameter
from nodeclass_provider.adapters.aws.publishing import Publisher, publish, refuse_conflicts
from nodeclass_provider.dynamic.accounts import connect
from nodeclass_provider.dynamic.host import Provider, changed, is_known, left_the_plugin, plain_errors, tell
from nodeclass_provider.settings.scalars import IMAGE_ID
from nodeclass_provider.settings.validation import keys_of, validate
from nodeclass_provider.stored.owners import same_owner, same_stack
from nodeclass_provider.stored.publication import IMAGE_DATA_TYPE, Publication, parameter_path
from nodeclass_provider.stored.state_format import check_state_format

_INPUTS = ("format", *keys_of(Publication), "imageName", "region", "account")
_TAKEN_OVER = "warning: the parameter of an SsmAlias is now somebody else's, so {}. [parameter-foreign]"
_ACCESS = ("access", "proxyLogins")
_ROLE_KEYS = ("roleArn", "sessionName", "externalId", "sourceIdentity", "tags", "transitiveTagKeys")


class SsmAliasProvider(Provider):
    def inspect(self, olds: dict[str, Any], news: dict[str, Any]) -> None:
        check_state_format(olds)
        if is_known(news):
            published = olds["imageId"] if olds and not _moved(olds, news) else None
            refuse_conflicts(_store(news).read(), _wanted(news), Publisher(news["owner"], published))

    def diff(self, _id: str, _olds: dict[str, Any], _news: dict[str, Any]) -> DiffResult:
        changes = bool(changed(_olds, _news, _INPUTS) or _olds.get("drift") or _access_changed(_olds, _news))
        changes |= not same_owner(_olds["owner"], _news["owner"]) or left_the_plugin(_olds, _news)
        return DiffResult(changes=changes, replaces=_moved(_olds, _news), delete_before_replace=False)

    def create(self, props: dict[str, Any]) -> CreateResult:
        id_ = secrets.token_hex(6)
        with plain_errors():
            version = publish(_store(props), _wanted(props), Publisher(_mark(id_, props)))
        return CreateResult(id_, _outputs(props, version))

    def update(self, _id: str, _olds: dict[str, Any], _news: dict[str, Any]) -> UpdateResult:
        writer = Publisher(_mark(_id, _news), _olds["imageId"])
        with plain_errors():
            version = publish(_store(_news), _wanted(_news), writer, _olds["tags"])
        return UpdateResult(_outputs(_news, version))

    def read(self, id_: str, props: dict[str, Any]) -> ReadResult:
        writer = Publisher(_mark(id_, props), props["imageId"])
        with plain_errors():
            stored = _store(props).read()
        if stored and writer.may_write(stored):
            return ReadResult(id_, _as_found(props, stored, writer))
        if stored:
            tell(_TAKEN_OVER.format("this stack forgets it"))
        return ReadResult("", {})

    def delete(self, _id: str, _props: dict[str, Any]) -> None:
        writer = Publisher(_mark(_id, _props), _props["imageId"])
        with plain_errors():
            store = _store(_props)
            if (stored := store.read()) is None:
                return
            if writer.may_delete(stored):
                store.delete()
            elif not (stored.mark and same_stack(stored.mark, writer.mark)):
                tell(_TAKEN_OVER.format("it is left in place"))


def _store(props: Mapping[str, Any]) -> ParameterStore:
    check_state_format(props)
    access = {**props["access"], **(props.get("proxyLogins") or {})}
    return ParameterStore(connect(access, props["region"], props["account"]), props["parameterName"])


def _wanted(props: Mapping[str, Any]) -> Publication:
    return validate(Publication, {key: props[key] for key in keys_of(Publication) if key in props})


def _mark(id_: str, props: Mapping[str, Any]) -> str:
    return f"{props['owner']}-{id_}"


def _access_changed(olds: Mapping[str, Any], news: Mapping[str, Any]) -> bool:
    """Return whether the way of signing in has changed, which needs an update that writes nothing to SSM.

    Refresh and destroy sign in by the outputs, which only an update renews. State without `accessFormat` never recorded
    account lists, routes or session policies, so gaining those is no change.

    State without `accessFormat` never recorded account lists, routes or session policies. To gain them is no change.
    """
    return bool(changed(olds, news, _ACCESS)) if "accessFormat" in olds else _identity(olds) != _identity(news)


def _identity(props: Mapping[str, Any]) -> object:
    """Return the part of the access that decides whose credentials are used, and where."""
    if not is_known(access := props["access"]):
        return None
    roles = [[role.get(key) for key in _ROLE_KEYS] for role in access.get("assumeRole", ())]
    return access.get("region"), access.get("profile"), roles


def _moved(olds: Mapping[str, Any], news: Mapping[str, Any]) -> list[str]:
    """List the changed inputs that make this another parameter."""
    # The program asks AWS nothing while any argument is unknown. With the same access, the place is then the same.
    keys = changed(olds, news, ("region", "account"))
    moved = [key for key in keys if is_known(news[key]) or _identity(olds) != _identity(news)]
    name = news["parameterName"]
    if not is_known(name) or parameter_path(name) != parameter_path(olds["parameterName"]):
        moved.append("parameterName")
    return moved


def _outputs(props: Mapping[str, Any], version: ParameterVersion) -> dict[str, Any]:
    return {**props, "version": version.number, "partition": version.partition}


def _as_found(props: Mapping[str, Any], stored: StoredParameter, writer: Publisher) -> dict[str, Any]:
    """Return the outputs as SSM now has them, ignoring labels, tags and a tier that the program does not set."""
    found = {
        **_outputs(props, stored.version),
        "imageId": _as_image(stored.value),
        "imageName": props["imageName"] if stored.value == props["imageId"] else "",
        "description": stored.description,
        "labels": _labels_found(props["labels"], stored),
        "tags": {key: stored.tags[key] for key in props["tags"] if key in stored.tags},
        **({"tier": stored.tier} if props.get("tier") else {}),
    }
    # These two edits have no input to differ from.
    edited = {"owner tag": stored.mark != writer.mark, "data type": stored.data_type != IMAGE_DATA_TYPE}
    found.pop("drift", None)
    if drift := [what for what in edited if edited[what]]:
        found["drift"] = drift
    return found


def _labels_found(named: Mapping[str, str] | list[str], stored: StoredParameter) -> dict[str, str] | list[str]:
    if isinstance(named, Mapping):
        return {label: _as_image(stored.labelled[label].value) for label in named if label in stored.labelled}
    return [label for label in named if label in stored.history[-1].labels]


def _as_image(value: str) -> str:
    """Return the value if it is an AMI id. Anything else may be a secret, and must not reach the state."""
    return value if IMAGE_ID.fullmatch(value) else "not an AMI id"
