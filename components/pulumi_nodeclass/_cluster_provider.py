"""Decides which cluster a class is applied to. It is never simply the kubeconfig's current context.

An explicit provider must name its cluster itself, as it reads neither `kubernetes:context` nor `nodeclass:kubeContext`.
"""

from __future__ import annotations

import asyncio
import json
import os
import shlex
from collections.abc import Mapping
from functools import cached_property
from importlib.metadata import version
from typing import Any

import pulumi
from pulumi import Output, ProviderResource, ResourceOptions

from nodeclass_provider.adapters.kubernetes.destination import Destination
from nodeclass_provider.findings import NodeClassError
from pulumi_nodeclass import _sdk

_NAMESPACE = "kubernetes:"
_DESTINATION = ("kubeconfig", "context", "cluster")
_RENDER = "renderYamlToDirectory"


class ClusterProviders:
    """Keeps the Kubernetes providers of one run. `link` is `nodeclass:kubeContext`."""

    def __init__(self, config: Mapping[str, str], link: str | None) -> None:
        self._link = link
        self._config: dict[str, Any] = {
            key.removeprefix(_NAMESPACE): config[key] for key in config if key.startswith(_NAMESPACE)
        }
        self._settings: dict[ProviderResource, asyncio.Future[dict[str, Any] | None]] = {}
        self._disagreements: dict[Destination, asyncio.Future[bool]] = {}

    @cached_property
    def engine_is_recent(self) -> bool:
        """Whether the engine is 3.182 or later. Older ones tell no version, but they lack resource hooks."""
        return _sdk.engine_supports("resourceHooks")

    @cached_property
    def fallback(self) -> ProviderResource | None:
        """The provider for classes that were given none, or None if the config directs Pulumi's default one."""
        if any(self._config.get(key) for key in (*_DESTINATION, _RENDER)):
            return None
        if not self._link:
            raise NodeClassError.of(
                "applyToCluster",
                "names no cluster, so the class would go to whichever context is current",
                f"Run `{_set_context('NAME')}`, which changes nothing in a deployed stack. "
                "nodeclass:kubeContext, or a Kubernetes provider in opts, will do too.",
                code="cluster-not-named",
            )
        if not self.engine_is_recent:
            raise NodeClassError.of(
                "nodeclass:kubeContext",
                "needs a provider of its own, and this old Pulumi may delete an object that moves to another provider",
                f"Run `{_set_context(self._link)}` as well, or use Pulumi 3.182 or later.",
                code="engine-too-old",
            )
        # Not pulumi_kubernetes.Provider, which would store this machine's KUBECONFIG for `destroy` to use on any other.
        settings = {
            key: Output.secret(value) if _sdk.is_config_secret(_NAMESPACE + key) else value
            for key, value in self._config.items()
        }
        options = ResourceOptions(version=version("pulumi-kubernetes"))
        return ProviderResource("kubernetes", "nodeclass", settings | {"context": self._link}, options)

    async def destination(self, given: ProviderResource | None) -> Destination | None:
        """Return the cluster, or None if it is not known yet or is a folder. Raise if the provider names none."""
        if given:
            if given not in self._settings:
                self._settings[given] = asyncio.ensure_future(_settings_of(given))
            settings = await self._settings[given]
            if settings is not None and not _names_its_cluster(settings):
                raise self._no_context(str(await given.urn.future()).split("::", 3)[3])
        else:
            settings = self._config if self.fallback is None else self._config | {"context": self._link}
        if settings is None or settings.get(_RENDER):
            return None
        values = (settings.get(key) or "" for key in _DESTINATION)
        return Destination(*(value if isinstance(value, str) else json.dumps(value) for value in values))

    def _no_context(self, provider: str) -> NodeClassError:
        # If the provider's old and new settings lead to different clusters now, Pulumi replaces all that it deployed.
        example = f", such as {self._link!r}" if self._link else ""
        return NodeClassError.of(
            "applyToCluster",
            f"the Kubernetes provider {provider!r} has no context or kubeconfig of its own, so the class would go to "
            "whichever context is current",
            f"Add `context` to that provider's arguments{example}, and keep its name. In a deployed stack, give the "
            "context that it has deployed to, and have that be kubectl's current one for the next update: then nothing "
            "is replaced. An explicit provider does not read kubernetes:context.",
            code="cluster-not-named",
        )

    async def check_link(self, destination: Destination | None, *, is_given: bool) -> None:
        """Raise if `nodeclass:kubeContext`, which commands read, is another cluster than the one we deploy to."""
        if not self._link or destination is None:
            return
        if destination not in self._disagreements:
            self._disagreements[destination] = asyncio.ensure_future(
                asyncio.to_thread(_differ, destination, self._link)
            )
        if await self._disagreements[destination]:
            if is_given:
                other = "the provider in opts"
            else:
                other = _NAMESPACE + next(key for key in reversed(_DESTINATION) if self._config.get(key))
            raise NodeClassError.of(
                "nodeclass:kubeContext",
                f"is {self._link!r}, but {other} leads to another cluster",
                "Name the same cluster in both.",
                code="cluster-mismatch",
                facts={"context": self._link},
            )


async def _settings_of(provider: ProviderResource) -> dict[str, Any] | None:
    """Return the settings that say where a provider applies objects, or None if they are not known."""
    # The provider's own object may be a mere reference, and never has renderYamlToDirectory. The engine has it all.
    urn, keys = str(await provider.urn.future()), (*_DESTINATION, _RENDER)
    stored = ProviderResource("kubernetes", "settings", dict.fromkeys(keys), ResourceOptions(urn=urn))
    outputs, settings = _sdk.outputs_of(stored) | _sdk.outputs_of(provider), {}
    for key in keys:
        # Without `with_unknowns`, a preview gives None both for what is unset and for a cluster that is yet to come.
        settings[key] = await outputs[key].future(with_unknowns=True)
        if pulumi.contains_unknowns(settings[key]):
            return None
    return settings


def _names_its_cluster(settings: Mapping[str, Any]) -> bool:
    # pulumi_kubernetes.Provider fills in KUBECONFIG by itself, and that file's current context is anyone's guess.
    has_own_kubeconfig = settings.get("kubeconfig") not in (None, "", os.environ.get("KUBECONFIG"))
    return has_own_kubeconfig or any(settings.get(key) for key in ("context", "cluster", _RENDER))


def _differ(destination: Destination, link: str) -> bool:
    if destination == Destination(context=link):
        return False
    # One cluster goes by many names, so servers are compared wherever they are known.
    linked = Destination(context=link).server() or Destination(destination.kubeconfig, link).server()
    if linked and (applied := destination.server()):
        return linked != applied
    return bool(destination.context) and not destination.kubeconfig and destination.context != link


def _set_context(context: str) -> str:
    return f"pulumi config set --stack {shlex.quote(pulumi.get_stack())} kubernetes:context {shlex.quote(context)}"
