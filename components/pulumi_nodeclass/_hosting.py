"""Who serves our resources: Pulumi's host of dynamic providers, or the plugin.

From 3.139, the engine makes all of a stack's config the inputs of that host's default provider, and stores it in state:
`aws:secretKey` and a proxy's password too, in plain text unless they were set as secrets. Ours has no inputs.

It is used only where there is something to keep out, as `up --target` fails while a resource is changing providers.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from pulumi import Alias, CustomResource, Input, Output, ProviderResource, Resource, ResourceOptions, dynamic
from pulumi.runtime import config as pulumi_config
from pulumi.runtime.settings import get_monitor, get_root_resource

from nodeclass_provider.adapters.pulumi.config import NAMESPACE
from nodeclass_provider.model.state_format import resource_types

_PACKAGE = "pulumi-python"
# In state, so it never changes. The engine takes a name with this prefix for a default provider's, so a resource
# moves here from the real default with no replacement, and the provider itself is no change in a preview.
_NAME = "default_nodeclass"
# Broad on purpose: a false match costs nothing.
_CREDENTIAL = re.compile(r"secret|passw|token|credential|key|auth|kubeconfig|:[^\s/]*@", re.IGNORECASE)

# By engine connection, as the Automation API and unit tests run many programs in one process.
_HOSTS: WeakKeyDictionary[Any, ProviderResource | None] = WeakKeyDictionary()


@dataclass(frozen=True)
class Plugin:
    version: str | None
    """The one that the program asked for. Any other would start a second process."""


PLUGIN: ContextVar[Plugin | None] = ContextVar("nodeclass_plugin", default=None)
"""Set where the plugin builds resources for a program."""


def register(
    resource: dynamic.Resource,
    kind: str,
    provider: dynamic.ResourceProvider,
    name: str,
    props: dict[str, Any],
    opts: ResourceOptions | None,
) -> None:
    """Each type is the other's alias. Without that, a stack that moves would lose its history, and its files too."""
    in_python, in_plugin = resource_types(kind)
    parent = opts.parent if opts else None
    if plugin := PLUGIN.get():
        own = ResourceOptions(aliases=[_alias(in_python, name, parent)], version=plugin.version)
        CustomResource.__init__(resource, in_plugin, name, props, ResourceOptions.merge(opts, own))
    else:
        opts = ResourceOptions.merge(opts, ResourceOptions(aliases=[_alias(in_plugin, name, parent)]))
        dynamic.Resource.__init__(resource, provider, name, props, _without_stack_config(opts))
    _wait_only_for_the_urn(resource, props)


def _wait_only_for_the_urn(resource: Resource, keys: Iterable[str]) -> None:
    """Each time an Output arrives, the SDK goes through all that have not. Ours arrive, or fail, with the URN."""
    if untrack := getattr(Output, "_untrack", None):
        for key in vars(resource).keys() & keys:
            untrack(vars(resource)[key])


def _alias(former_type: str, name: str, parent: Resource | None) -> Input[str | Alias]:
    """As a URN where that is easy: the SDK makes fifteen Outputs to work one out."""
    if parent is None or parent is get_root_resource():
        return Alias(type_=former_type)
    return parent.urn.apply(lambda urn: f"{'::'.join(urn.split('::')[:3])}${former_type}::{name}")


def _without_stack_config(opts: ResourceOptions) -> ResourceOptions:
    """A `pulumi-python` provider that the program chose is kept."""
    listed = opts.providers.values() if isinstance(opts.providers, Mapping) else opts.providers or ()
    inherited = opts.parent.get_provider(f"{_PACKAGE}:dynamic:Resource") if opts.parent else None
    if any(provider and provider.package == _PACKAGE for provider in (opts.provider, *listed, inherited)):
        return opts
    if (monitor := get_monitor()) is None:
        return opts
    if monitor not in _HOSTS:
        _HOSTS[monitor] = ProviderResource(_PACKAGE, _NAME) if _may_hold_plain_credentials() else None
    host = _HOSTS[monitor]
    return ResourceOptions.merge(opts, ResourceOptions(providers=[host])) if host else opts


def _may_hold_plain_credentials() -> bool:
    config = {**pulumi_config.get_config_env(), **pulumi_config.CONFIG.get()}
    plain = (key for key in config if not key.startswith(NAMESPACE) and not pulumi_config.is_config_secret(key))
    return any(_CREDENTIAL.search(f"{key} {config[key]}") for key in plain)
