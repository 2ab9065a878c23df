"""Delivers a class to its cluster through pulumi-kubernetes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pulumi
from pulumi import Input, Output, ResourceOptions

from nodeclass_provider.core.nodeclass.manifest import API_VERSION, KIND
from pulumi_nodeclass._options import delivery_options

Planned = Callable[[Callable[[dict[str, Any]], Any]], Output[Any]]
"""Gives a part of the class's manifest."""


def apply_object(
    name: str, object_name: Input[str], planned: Planned, parent: pulumi.Resource, opts: ResourceOptions | None
) -> pulumi.Resource:
    from pulumi_kubernetes.apiextensions import CustomResource  # slow to import

    options = delivery_options(parent, opts)
    options.import_ = opts.import_ if opts else None
    # The name is given apart from the rest: were it unknown in a preview, the object would show as replaced.
    metadata: Any = {
        "name": object_name,
        "labels": planned(lambda manifest: manifest["metadata"].get("labels")),
        "annotations": planned(lambda manifest: manifest["metadata"]["annotations"]),
    }
    spec = planned(lambda manifest: manifest["spec"])
    return CustomResource(name, api_version=API_VERSION, kind=KIND, metadata=metadata, spec=spec, opts=options)
