"""Wraps everything that this package uses of the Pulumi SDK beyond its public API.

Any release of the SDK may change these names. tests/components/test_sdk.py checks what each is relied on for, and
conformance/tests/test_oldest_sdk.py runs those checks on the oldest SDK that we allow.
"""

from __future__ import annotations

import gc
import threading
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary, ref

import grpc
from pulumi import CustomResource, Input, Output, Resource, ResourceOptions
from pulumi.resource import DependencyResource
from pulumi.runtime import config, proto, rpc, settings
from pulumi.runtime.mocks import MockMonitor
from pulumi.runtime.proto import provider_pb2_grpc, resource_pb2
from pulumi.runtime.rpc import UNKNOWN as UNKNOWN_ON_THE_WIRE
from pulumi.runtime.rpc_manager import RPCManager
from pulumi.runtime.stack import wait_for_rpcs

__all__ = ["UNKNOWN_ON_THE_WIRE", "proto", "provider_pb2_grpc"]

_PARENTS: WeakKeyDictionary[Resource, ref[Resource] | None] = WeakKeyDictionary()


def engine_connection() -> Any:
    """Return the object that stands for this run of a program, or None outside a program."""
    return settings.get_monitor()


def is_mocked() -> bool:
    """Return whether the program runs under Pulumi's mocks, and so has no engine and no state."""
    return isinstance(engine_connection(), MockMonitor)


def engine_supports(feature: str) -> bool:
    """Ask the engine whether it has a feature, such as `resourceHooks`."""
    return bool(engine_connection().SupportsFeature(resource_pb2.SupportsFeatureRequest(id=feature)).hasSupport)


def all_config() -> dict[str, str]:
    """Return the stack's config, of every namespace."""
    return {**config.get_config_env(), **config.CONFIG.get()}


def is_config_secret(key: str) -> bool:
    """Return whether a config key, given with its namespace, holds a secret."""
    return bool(config.is_config_secret(key))


def name_of(resource: Resource) -> str:
    """Return the name that a resource was declared with."""
    return resource._name


def type_of(resource: Resource) -> str:
    """Return a resource's type token."""
    return resource._type


def alias_urns(resource: Resource) -> list[Input[str]]:
    """Return the URNs of a resource's own aliases, without those that it inherits."""
    return resource._aliases


def parent_of(resource: Resource) -> Resource | None:
    """Return a resource's parent, or None if it was given none or the program no longer holds that object.

    The SDK links a parent to its children, and not the other way, so the parent is sought among all live objects.
    That takes tens of milliseconds, and one search answers for every resource that has been declared so far.
    """
    if resource not in _PARENTS:
        # Not isinstance, which would wake up lazy proxies.
        resources = [found for found in gc.get_objects() if Resource in type(found).__mro__]
        declared = [found for found in resources if "_childResources" in vars(found)]
        for parent in declared:
            _PARENTS.setdefault(parent, None)
            for child in parent._childResources:
                _PARENTS[child] = ref(parent)
    link = _PARENTS.get(resource)
    return link() if link else None


def reference_to(urn: str) -> Resource:
    """Return a stand-in for a resource that another process has declared."""
    return DependencyResource(urn)


def is_reference(resource: Resource) -> bool:
    """Return whether this is such a stand-in, which has a URN but no name, aliases or outputs."""
    return isinstance(resource, DependencyResource)


def outputs_of(resource: Resource) -> dict[str, Output[Any]]:
    """Return a resource's outputs by name, also those for which its class has no property."""
    return {key: value for key, value in vars(resource).items() if isinstance(value, Output)}


def stop_tracking(resource: Resource) -> None:
    """Take a resource's outputs off the list of those that the program waits for. Older SDKs keep no such list.

    Each time an Output arrives, the SDK goes through all that have not, so the time grows with the square of their
    number. These arrive, or fail, with the resource's registration, for which the program waits in any case.
    """
    if untrack := getattr(Output, "_untrack", None):
        for output in outputs_of(resource).values():
            untrack(output)


def start_default_provider(package: str) -> None:
    """Have the engine start a package's default provider now, and return without waiting for it.

    The engine starts a provider for the first call that needs it. This one is to a function that does not exist.
    """
    monitor, request = engine_connection(), resource_pb2.ResourceInvokeRequest(tok=f"{package}:index:start")

    def call() -> None:
        with suppress(grpc.RpcError):
            monitor.Invoke(request)

    # Not a daemon, so that a program that fails at once does not end while the engine is still at it.
    threading.Thread(target=call, name="nodeclass-start-provider").start()


def register_as(resource: Resource, token: str, name: str, props: dict[str, Any], opts: ResourceOptions) -> None:
    """Register an instance of a dynamic resource's class under this type token, with its properties as they are."""
    CustomResource.__init__(resource, token, name, props, opts)  # type: ignore[arg-type]


# Only the plugin calls what follows, and it refuses to start on an SDK before 3.272.


async def connect_to_engine(request: proto.ConstructRequest, engine: str) -> None:
    """Set the SDK up, in the current context, as it would be in the program that sent the request."""
    settings.reset_options(
        organization=request.organization or "organization",
        project=request.project,
        stack=request.stack,
        engine_address=engine,
        monitor_address=request.monitorEndpoint,
        preview=request.dryRun,
    )
    await settings._load_monitor_feature_support()
    config.set_all_config(dict(request.config), list(request.configSecretKeys))


def options_of(request: proto.ConstructRequest) -> ResourceOptions:
    """Return the resource options that a request carries."""
    from pulumi.provider.server import ProviderServicer  # A Python program need not load this.

    return ProviderServicer._construct_options(request)


def set_stack_resource(urn: str) -> None:
    """Name the resource that is the parent of those that are given none."""
    settings.set_root_resource(reference_to(urn))


def track_registrations_apart() -> None:
    """Give the current context its own list of pending registrations, so that requests do not wait for each other."""
    settings.SETTINGS.rpc_manager = RPCManager()


async def wait_for_registrations() -> None:
    """Wait until the engine has answered the registrations of the current context."""
    await wait_for_rpcs(await_all_outstanding_tasks=False)


async def serialize(outputs: dict[str, Any]) -> tuple[Any, dict[str, list[Resource]]]:
    """Return outputs as the engine takes them, and the resources that each depends on."""
    made_by: dict[str, list[Resource]] = {}
    return await rpc.serialize_properties(outputs, made_by), made_by
