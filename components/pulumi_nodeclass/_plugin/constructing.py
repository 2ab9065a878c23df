"""Builds the components that a program in another process asks for, as one run."""

from __future__ import annotations

import asyncio
import contextvars
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec

import pulumi

from nodeclass_provider.findings import NodeClassError
from pulumi_nodeclass import _sdk
from pulumi_nodeclass._plugin import wire
from pulumi_nodeclass._plugin.components import Components
from pulumi_nodeclass._plugin.storing import PROBLEM
from pulumi_nodeclass._run import PLUGIN, Plugin
from pulumi_nodeclass._sdk import proto

# Requests come one by one. Those that are let in together share their calls to AWS; no rule rests on these times.
_QUIET_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 5
_STOPPED = "stopped, as the run has failed"


class Constructor:
    def __init__(self, engine: str) -> None:
        self._engine = engine
        self._components = Components()
        self._run: asyncio.Future[contextvars.Context] | None = None
        self._arrivals = 0
        self._batch: asyncio.Future[None] | None = None
        self._refusal: asyncio.Future[None] | None = None

    async def construct(self, request: proto.ConstructRequest, plugin: Plugin) -> proto.ConstructResponse:
        self._run = self._run or asyncio.ensure_future(self._begin(request, plugin))
        self._arrivals += 1
        self._batch = batch = self._batch or asyncio.ensure_future(self._wait_for_others())
        run, _ = await asyncio.shield(asyncio.gather(self._run, batch))
        # The SDK keeps its settings in context variables.
        return await asyncio.create_task(self._answer(request), context=run.copy())

    async def _begin(self, request: proto.ConstructRequest, plugin: Plugin) -> contextvars.Context:
        """Connect to the engine and return the context. This happens once, as a `Run` goes by its connection."""
        await _sdk.connect_to_engine(request, self._engine)
        PLUGIN.set(plugin)
        return contextvars.copy_context()

    async def _wait_for_others(self) -> None:
        for _ in range(int(_LONGEST_WAIT_SECONDS / _QUIET_SECONDS)):
            seen = self._arrivals
            await asyncio.sleep(_QUIET_SECONDS)
            if self._arrivals == seen:
                break
        self._batch = None

    async def _answer(self, request: proto.ConstructRequest) -> proto.ConstructResponse:
        _sdk.track_registrations_apart()
        try:
            return await self._build(request)
        except (NodeClassError, pulumi.RunError) as error:
            text = f"{request.name}: {error}" if isinstance(error, NodeClassError) else str(error)
            # Classes that fail together have one error, which names them all.
            self._refusal = self._refusal or asyncio.ensure_future(_refuse(request.stack, text))
            await asyncio.shield(self._refusal)
            raise pulumi.RunError(_STOPPED) from None

    async def _build(self, request: proto.ConstructRequest) -> proto.ConstructResponse:
        resource, outputs = self._components.build(
            request.type, request.name, wire.read(request.inputs), _options(request)
        )
        state, made_by = await _sdk.serialize(outputs)
        await _sdk.wait_for_registrations()
        response = proto.ConstructResponse(urn=await resource.urn.future() or "", state=state)
        for key, resources in made_by.items():
            response.stateDependencies[key].urns.extend({await each.urn.future() or "" for each in resources})
        return response


async def _refuse(stack: str, problem: str) -> None:
    """Have the engine itself print the problem and stop. An error of ours would show as the program's crash."""
    plugin = PLUGIN.get()
    options = pulumi.ResourceOptions(version=plugin.version if plugin else None)
    with suppress(Exception):
        await pulumi.CustomResource(PROBLEM, stack, {"problem": problem}, options).urn.future()
        pulumi.log.error(problem)  # With --target, the engine checks no other resource.


def _options(request: proto.ConstructRequest) -> pulumi.ResourceOptions:
    # With its package loaded, a provider comes with its settings: its cluster, or its region. What needs those
    # asks for the extra.
    for package in {"aws", "kubernetes"} & set(request.providers):
        if find_spec(f"pulumi_{package}"):
            import_module(f"pulumi_{package}")
    options = _sdk.options_of(request)
    if request.HasField("customTimeouts"):  # The SDK drops them.
        given = request.customTimeouts
        options.custom_timeouts = pulumi.CustomTimeouts(given.create, given.update, given.delete)
    if request.parent.split("::")[2:3] == ["pulumi:pulumi:Stack"]:
        # As in a Python program, where a file's owner goes by the parent that was given.
        _sdk.set_stack_resource(request.parent)
        options.parent = None
    return options
