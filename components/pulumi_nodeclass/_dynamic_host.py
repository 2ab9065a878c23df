"""The provider resource under which our dynamic resources run.

From 3.139, the engine makes all of a stack's config the inputs of the default one, and so stores it in state:
`aws:secretKey` and a proxy's password too, in plain text unless they were set as secrets. Ours has no inputs.

It is used only where there is something to keep out, as `up --target` fails while a resource is changing providers.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

from pulumi import ProviderResource, ResourceOptions
from pulumi.runtime import config as pulumi_config
from pulumi.runtime.settings import get_monitor

from nodeclass_provider.adapters.pulumi.config import NAMESPACE

_PACKAGE = "pulumi-python"
# In state, so it never changes. The engine takes a name with this prefix for a default provider's, so a resource
# moves here from the real default with no replacement, and the provider itself is no change in a preview.
_NAME = "default_nodeclass"
# Broad on purpose: a false match costs nothing.
_CREDENTIAL = re.compile(r"secret|passw|token|credential|key|auth|kubeconfig|:[^\s/]*@", re.IGNORECASE)

# By engine connection, as the Automation API and unit tests run many programs in one process.
_HOSTS: WeakKeyDictionary[Any, ProviderResource | None] = WeakKeyDictionary()


def without_stack_config(opts: ResourceOptions | None) -> ResourceOptions:
    """The options for a dynamic resource of ours. A `pulumi-python` provider that the program chose is kept."""
    opts = opts or ResourceOptions()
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
