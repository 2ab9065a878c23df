"""Registers our resources with whichever serves them: Pulumi's host of dynamic providers, or the plugin.

From 3.139, the engine makes all of a stack's config the inputs of that host's default provider, and stores it in state:
`aws:secretKey` and a proxy's password too, in plain text unless they were set as secrets. Ours has no inputs.

It is used only where there is something to keep out, as `up --target` fails while a resource is changing providers.
"""

from __future__ import annotations

import base64
import pickle
import re
from collections.abc import Mapping
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from pulumi import Alias, Input, ProviderResource, Resource, ResourceOptions, dynamic, get_project, get_stack
from pulumi.runtime import get_root_resource, is_dry_run

from nodeclass_provider.adapters.pulumi.config import NAMESPACE
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.stored.state_format import resource_types
from pulumi_nodeclass import _host_python, _sdk
from pulumi_nodeclass._renames import with_inherited_aliases
from pulumi_nodeclass._run import PLUGIN, current_run

_PACKAGE = "pulumi-python"
# In state, so it never changes. The engine takes a name with this prefix for a default provider's, so a resource
# moves here from the real default with no replacement, and the provider itself is no change in a preview.
_NAME = "default_nodeclass"
# Broad on purpose: a false match costs nothing.
_CREDENTIAL = re.compile(r"secret|passw|token|credential|key|auth|kubeconfig|:[^\s/]*@", re.IGNORECASE)

# By engine connection, as the Automation API and unit tests run many programs in one process.
_HOSTS: WeakKeyDictionary[Any, ProviderResource | None] = WeakKeyDictionary()


def register(
    resource: dynamic.Resource,
    kind: str,
    provider: dynamic.ResourceProvider,
    name: str,
    props: dict[str, Any],
    opts: ResourceOptions | None,
) -> None:
    """Register a resource under the dynamic type or the plugin's, with the other as its alias.

    Without the alias, a stack that moves between the two would lose its history, and its files too.
    """
    in_python, in_plugin = resource_types(kind)
    opts = with_inherited_aliases(name, opts)
    if plugin := PLUGIN.get():
        own = ResourceOptions(aliases=[_alias(in_python, name, opts.parent)], version=plugin.version)
        _sdk.register_as(resource, in_plugin, name, props, ResourceOptions.merge(opts, own))
    else:
        opts = ResourceOptions.merge(opts, ResourceOptions(aliases=[_alias(in_plugin, name, opts.parent)]))
        provider_class: type = type(provider)
        props = {**props, "__provider": pickled(provider_class)}
        _sdk.register_as(resource, in_python, name, props, _without_stack_config(opts))
    _sdk.stop_tracking(resource)


@cache
def pickled(provider: type[dynamic.ResourceProvider]) -> str:
    """Return the property from which the host loads a provider, as `dynamic.Resource` would make it.

    That would pickle it anew for each resource. It would also send a stack trace of this package's own functions,
    which newer engines keep in state at 4 kB a resource.
    """
    return base64.b64encode(pickle.dumps(provider(), protocol=4)).decode()


def _alias(former_type: str, name: str, parent: Resource | None) -> Input[str | Alias]:
    """Return the alias for a former type, as a URN where that is easy. The SDK makes fifteen Outputs to find one."""
    if parent is None or parent is get_root_resource():
        return Alias(type_=former_type)
    if getattr(parent, "_is_top_level", False):
        return f"urn:pulumi:{get_stack()}::{get_project()}::{_sdk.type_of(parent)}${former_type}::{name}"
    return parent.urn.apply(lambda urn: f"{'::'.join(urn.split('::')[:3])}${former_type}::{name}")


def _without_stack_config(opts: ResourceOptions) -> ResourceOptions:
    """Add our own host provider if the default one would store credentials, unless the program chose one."""
    listed = opts.providers.values() if isinstance(opts.providers, Mapping) else opts.providers or ()
    inherited = opts.parent.get_provider(f"{_PACKAGE}:dynamic:Resource") if opts.parent else None
    if any(provider and provider.package == _PACKAGE for provider in (opts.provider, *listed, inherited)):
        return opts
    if (monitor := _sdk.engine_connection()) is None:
        return opts
    if monitor not in _HOSTS:
        _HOSTS[monitor] = _start_host()
    host = _HOSTS[monitor]
    return ResourceOptions.merge(opts, ResourceOptions(providers=[host])) if host else opts


def _start_host() -> ProviderResource | None:
    """Start the host's process, so that it loads while we ask AWS. Return our own provider, if one is needed."""
    try:
        _host_python.check()
    except NodeClassError as error:
        raise current_run().reporter.stop("", error) from None
    if _may_hold_plain_credentials():
        return ProviderResource(_PACKAGE, _NAME)
    # Only in a preview: an update whose checks then fail would leave the provider in state.
    if is_dry_run() and not _sdk.is_mocked():
        _sdk.start_default_provider(_PACKAGE)
    return None


def _may_hold_plain_credentials() -> bool:
    config = _sdk.all_config()
    plain = (key for key in config if not key.startswith(NAMESPACE) and not _sdk.is_config_secret(key))
    return any(_CREDENTIAL.search(f"{key} {config[key]}") for key in plain)
