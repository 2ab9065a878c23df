"""Implements Pulumi's provider protocol."""

from __future__ import annotations

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from importlib.metadata import version
from typing import Any, TypeVar

import grpc
import pulumi
from google.protobuf.empty_pb2 import Empty

from nodeclass_provider.adapters.pulumi.plugin import plugin_version
from nodeclass_provider.findings import Finding, NodeClassError
from pulumi_nodeclass._plugin import storing, wire
from pulumi_nodeclass._plugin.constructing import Constructor
from pulumi_nodeclass._plugin.package import SCHEMA
from pulumi_nodeclass._plugin.resolving import Resolver
from pulumi_nodeclass._run import Plugin
from pulumi_nodeclass._sdk import proto

T = TypeVar("T")

_CALLS_AT_ONCE = 4  # as in the host of dynamic providers
# Those that a Python program may still use drop a component's parent, and options such as `retainOnDelete`.
_OLDEST_SDK = (3, 272)
_ENGINES_OWN = ("version", "pluginDownloadURL", "__internal")
_ONE_PROVIDER = Finding(
    "",
    "a stack's classes are checked together, by one provider, so they take no other",
    "Remove it. A resource takes region, profile and assumeRole as arguments.",
    code="explicit-provider",
)


class Server(proto.ResourceProviderServicer):
    """Answers the engine, which starts one server for each preview and each update."""

    def __init__(self, engine: str) -> None:
        self._constructor = Constructor(engine)
        self._resolver = Resolver()
        pulumi.runtime.reset_options(engine_address=engine)  # for the log
        self._plugin = Plugin(None)
        # Threads of their own: those that register resources wait for these calls.
        self._threads = ThreadPoolExecutor(_CALLS_AT_ONCE)

    async def GetPluginInfo(self, request: Any, context: Any) -> Any:
        return proto.PluginInfo(version=plugin_version())

    async def GetSchema(self, request: Any, context: Any) -> Any:
        return proto.GetSchemaResponse(schema=json.dumps({**SCHEMA, "version": plugin_version()}))

    async def CheckConfig(self, request: Any, context: Any) -> Any:
        """Keep only the engine's own keys. It would copy all `nodeclass:` config into state."""
        if not request.urn.split("::", 3)[3].startswith("default"):
            return proto.CheckResponse(failures=[proto.CheckFailure(reason=str(_ONE_PROVIDER))])
        if tuple(map(int, (sdk := version("pulumi")).split(".")[:2])) < _OLDEST_SDK:
            needed = "{}.{}".format(*_OLDEST_SDK)
            message = f"the plugin needs the Python package pulumi {needed} or later, and {sys.executable} has {sdk}"
            problem = Finding("", message, f"Install 'pulumi>={needed}' there.", code="plugin-cannot-start")
            return proto.CheckResponse(failures=[proto.CheckFailure(reason=str(problem))])
        kept = {key: value for key, value in wire.plain(wire.read(request.news)).items() if key in _ENGINES_OWN}
        self._plugin = Plugin(kept.get("version"))
        return proto.CheckResponse(inputs=wire.written(kept))

    async def DiffConfig(self, request: Any, context: Any) -> Any:
        """Report no change, so that a resource is never replaced because its provider is another."""
        return proto.DiffResponse(changes=proto.DiffResponse.DIFF_NONE)

    async def Configure(self, request: Any, context: Any) -> Any:
        return proto.ConfigureResponse(acceptSecrets=True, acceptResources=True, acceptOutputs=True)

    async def Construct(self, request: Any, context: Any) -> Any:
        return await _with_plain_errors(self._constructor.construct(request, self._plugin), context)

    async def Invoke(self, request: Any, context: Any) -> Any:
        return await _with_plain_errors(self._resolver.invoke(request), context)

    async def Check(self, request: Any, context: Any) -> Any:
        return await self._in_a_thread(storing.check, request, context)

    async def Diff(self, request: Any, context: Any) -> Any:
        return await self._in_a_thread(storing.diff, request, context)

    async def Create(self, request: Any, context: Any) -> Any:
        return await self._in_a_thread(storing.create, request, context)

    async def Update(self, request: Any, context: Any) -> Any:
        return await self._in_a_thread(storing.update, request, context)

    async def Read(self, request: Any, context: Any) -> Any:
        return await self._in_a_thread(storing.read, request, context)

    async def Delete(self, request: Any, context: Any) -> Any:
        return await self._in_a_thread(storing.delete, request, context)

    async def Cancel(self, request: Any, context: Any) -> Any:
        return Empty()

    async def _in_a_thread(self, call: Callable[[Any], T], request: Any, context: Any) -> T:
        work = asyncio.get_running_loop().run_in_executor(self._threads, copy_context().run, call, request)
        return await _with_plain_errors(work, context)


async def _with_plain_errors(work: Awaitable[T], context: grpc.aio.ServicerContext[Any, Any]) -> T:
    """Abort the call with an error's bare message. gRPC would put the exception's class before it."""
    try:
        return await work
    except (NodeClassError, RuntimeError, pulumi.RunError) as error:
        await context.abort(grpc.StatusCode.UNKNOWN, str(error))
        raise
