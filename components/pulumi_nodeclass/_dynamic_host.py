"""The provider resource under which our dynamic resources run.

From 3.139, the engine makes all of a stack's config the inputs of the default one, and so stores it in state:
`aws:secretKey` and a proxy's password too, in plain text unless they were set as secrets. Ours has no inputs.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

from pulumi import ProviderResource, ResourceOptions
from pulumi.runtime.settings import get_monitor

_PACKAGE = "pulumi-python"
# In state, so it never changes. The engine takes a name with this prefix for a default provider's, so a resource
# moves here from the real default with no replacement, and the provider itself is no change in a preview.
_NAME = "default_nodeclass"

# By engine connection, as the Automation API and unit tests run many programs in one process.
_HOSTS: WeakKeyDictionary[Any, ProviderResource] = WeakKeyDictionary()


def without_stack_config(opts: ResourceOptions | None) -> ResourceOptions:
    """The options for a dynamic resource of ours. A `pulumi-python` provider that the program chose is kept."""
    opts = opts or ResourceOptions()
    listed = opts.providers.values() if isinstance(opts.providers, Mapping) else opts.providers or ()
    inherited = opts.parent.get_provider(f"{_PACKAGE}:dynamic:Resource") if opts.parent else None
    if any(provider and provider.package == _PACKAGE for provider in (opts.provider, *listed, inherited)):
        return opts
    if (monitor := get_monitor()) not in _HOSTS:
        _HOSTS[monitor] = ProviderResource(_PACKAGE, _NAME)
    return ResourceOptions.merge(opts, ResourceOptions(providers=[_HOSTS[monitor]]))
