"""Delivers a class to its cluster through pulumi-kubernetes, as the same object whatever the class is called."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import pulumi
from pulumi import Alias, Input, Output, ProviderResource, ResourceOptions

from nodeclass_provider.adapters.kubernetes.destination import Destination
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.manifest.build import API_VERSION, KIND
from pulumi_nodeclass import _sdk
from pulumi_nodeclass._cluster_provider import ClusterProviders
from pulumi_nodeclass._extras import require_extra
from pulumi_nodeclass._options import delivery_options
from pulumi_nodeclass._run import Run, current_run

FromManifest = Callable[[Callable[[dict[str, Any]], Any]], Output[Any]]
"""Gives a part of the class's manifest."""


class _Objects:
    """Holds what the cluster objects of one run share."""

    def __init__(self, run: Run) -> None:
        self.providers = ClusterProviders(run.config, run.settings.kube_context)
        self.taken: set[str] = set()
        """Every class's key and resource name."""
        self.unmanaged: dict[Destination, asyncio.Future[set[str]]] = {}
        self._keys: dict[tuple[str, ProviderResource | None], str] = {}

    def claim(self, object_name: str, given: ProviderResource | None, key: str) -> None:
        if (first := self._keys.setdefault((object_name, given), key)) != key:
            message = f"is {object_name!r}, and {first} applies that object to the same cluster"
            raise NodeClassError.of("metadata.name", message, "Give each class its own.", code="object-used-twice")


_OBJECTS: WeakKeyDictionary[Run, _Objects] = WeakKeyDictionary()


def apply_object(
    name: str, object_name: Input[str], planned: FromManifest, parent: pulumi.Resource, opts: ResourceOptions | None
) -> pulumi.Resource:
    """Declare the Kubernetes resource of a class. It imports an object of that name which nothing manages."""
    run, given = current_run(), parent.get_provider(f"kubernetes:{API_VERSION}:{KIND}")
    shared = _OBJECTS[run] = _OBJECTS.get(run) or _Objects(run)
    options = delivery_options(parent, opts)
    try:
        require_extra("kubernetes", "applyToCluster")
        options.provider = None if given else shared.providers.fallback
        if isinstance(object_name, str):
            shared.claim(object_name, given, name)
    except NodeClassError as error:
        raise run.reporter.stop(name, error) from None
    from pulumi_kubernetes.apiextensions import CustomResource

    async def checked_destination() -> Destination | None:
        try:
            found = await shared.providers.destination(given)
            await shared.providers.check_link(found, is_given=bool(given))
        except NodeClassError as error:
            raise pulumi.RunError(f"{name}: {error}") from None
        return found

    destination: Any = asyncio.ensure_future(checked_destination())
    spec = planned(lambda manifest: manifest["spec"])
    own, *others = _resource_names(name, object_name, given, in_config=name in run.settings.classes)
    shared.taken |= {name, own}

    async def alias(other: str) -> Alias:
        await spec.is_known()  # By then the other classes are declared.
        return Alias(name=other if other == name or other not in shared.taken else own)

    async def take_over(args: pulumi.ResourceTransformArgs) -> pulumi.ResourceTransformResult | None:
        """Import the object if it exists unmanaged. Only a transform can wait for the provider's settings first."""
        found, wanted = await destination, await Output.from_input(object_name).future()
        if found is None:
            return None
        if found not in shared.unmanaged:
            shared.unmanaged[found] = asyncio.ensure_future(asyncio.to_thread(found.unmanaged_classes))
        if wanted not in await shared.unmanaged[found]:
            return None
        args.opts.import_ = wanted
        return pulumi.ResourceTransformResult(args.props, args.opts)

    aliases: Any = [asyncio.ensure_future(alias(other)) for other in others]
    options.aliases = [*aliases, *(options.aliases or ())] if own == name else aliases
    options.import_ = opts.import_ if opts else None
    if not options.import_ and shared.providers.engine_is_recent:
        options.transforms = [take_over]
    # The name is given apart from the rest: were it unknown in a preview, the object would show as replaced.
    metadata: Any = {
        "name": Output.from_input(destination).apply(lambda _: object_name),
        "labels": planned(lambda manifest: manifest["metadata"].get("labels")),
        "annotations": planned(lambda manifest: manifest["metadata"]["annotations"]),
    }
    return CustomResource(own, api_version=API_VERSION, kind=KIND, metadata=metadata, spec=spec, opts=options)


def _resource_names(key: str, object_name: Input[str], given: ProviderResource | None, *, in_config: bool) -> list[str]:
    """List the resource's name, then those that state may have it under.

    Pulumi knows a resource by its name, and deletes the object of a name that has gone. So the name follows the
    object's. A key has no slash, so no resource that is stored under its class's key is mistaken for another's.
    """
    if not isinstance(object_name, str):
        return [key]
    names = [f"ec2nodeclass/{object_name}"]
    if given:
        # A program may apply objects of one name to several clusters. The classes in config all go to one.
        names.insert(1 if in_config else 0, f"{_sdk.name_of(given)}/{names[0]}")
    own = key if key == object_name else names[0]
    return list(dict.fromkeys([own, key, object_name, *names]))
