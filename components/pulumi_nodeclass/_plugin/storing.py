"""Serves the resources that state keeps, with the same providers that serve them to a Python program."""

from __future__ import annotations

from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.struct_pb2 import Struct

from nodeclass_provider.dynamic.ami_selection import AmiSelectionProvider
from nodeclass_provider.dynamic.host import Provider
from nodeclass_provider.dynamic.manifest_file import ManifestFileProvider
from nodeclass_provider.dynamic.ssm_alias import SsmAliasProvider
from nodeclass_provider.findings import NodeClassError
from pulumi_nodeclass._plugin import wire
from pulumi_nodeclass._sdk import proto

PROBLEM = "nodeclass:index:Settings"
"""A resource that fails its check, with the `problem` that it is given. It never gets into state."""

_PROVIDERS: dict[str, Provider] = {
    "nodeclass:index:AmiSelection": AmiSelectionProvider(),
    "nodeclass:index:ManifestFile": ManifestFileProvider(),
    "nodeclass:index:SsmAlias": SsmAliasProvider(),
}


def check(request: proto.CheckRequest) -> proto.CheckResponse:
    news = _values(request.news)
    if _type_of(request.urn) == PROBLEM:
        return proto.CheckResponse(failures=[proto.CheckFailure(reason=news["problem"])])
    provider = _provider(request.urn)
    if not news.keys() & {"className", "owner"}:
        message, hint = "is a component, and was registered as a custom resource", "Use the package's SDK."
        raise NodeClassError.of("", f"{_type_of(request.urn)} {message}", hint, code="no-such-type")
    checked = provider.check(_values(request.olds), news)
    request.news["format"] = checked.inputs["format"]
    failures = [proto.CheckFailure(property=failure.property, reason=failure.reason) for failure in checked.failures]
    return proto.CheckResponse(inputs=request.news, failures=failures)


def diff(request: proto.DiffRequest) -> proto.DiffResponse:
    found = _provider(request.urn).diff(request.id, _values(request.olds), _values(request.news))
    return proto.DiffResponse(
        changes=proto.DiffResponse.DIFF_SOME if found.changes else proto.DiffResponse.DIFF_NONE,
        replaces=found.replaces,
        deleteBeforeReplace=bool(found.delete_before_replace),
    )


def create(request: proto.CreateRequest) -> proto.CreateResponse:
    made = _provider(request.urn).create(_values(request.properties))
    return proto.CreateResponse(id=made.id, properties=wire.written(made.outs or {}, _secret(request.properties)))


def update(request: proto.UpdateRequest) -> proto.UpdateResponse:
    olds, news = _values(request.olds), _values(request.news)
    outputs = _provider(request.urn).update(request.id, olds, news).outs or {}
    # An update that cannot go ahead keeps the old outputs.
    kept = {key for key in _secret(request.olds) if outputs.get(key) != news.get(key)}
    return proto.UpdateResponse(properties=wire.written(outputs, _secret(request.news) | kept))


def read(request: proto.ReadRequest) -> proto.ReadResponse:
    if not request.properties:
        message, hint = "cannot be imported", "Declare it. `nodeclass adopt` takes over live classes."
        raise NodeClassError.of("", f"{_type_of(request.urn)} {message}", hint, code="no-such-type")
    found = _provider(request.urn).read(request.id, _values(request.properties))
    outputs = wire.written(found.outs or {}, _secret(request.properties))
    return proto.ReadResponse(id=found.id or "", properties=outputs)


def delete(request: proto.DeleteRequest) -> Empty:
    _provider(request.urn).delete(request.id, _values(request.properties))
    return Empty()


def _type_of(urn: str) -> str:
    return urn.split("::")[2].rpartition("$")[2]


def _provider(urn: str) -> Provider:
    if (token := _type_of(urn)) not in _PROVIDERS:
        hint = "Use the package's SDK, and run `nodeclass install-plugin` after an upgrade."
        raise NodeClassError.of("", f"{token} is no custom resource of this plugin", hint, code="no-such-type")
    return _PROVIDERS[token]


def _values(properties: Struct) -> dict[str, Any]:
    return {key: value for key, value in wire.plain(wire.read(properties)).items() if value is not None}


def _secret(properties: Struct) -> set[str]:
    return wire.secret_keys(wire.read(properties))
