"""Builds the classes that a stack's config declares."""

from __future__ import annotations

from collections import Counter
from typing import Any

import pulumi
from pulumi.runtime import get_root_resource

from nodeclass_provider.adapters.pulumi.program_rules import not_config_only
from nodeclass_provider.images.selection import Selection
from nodeclass_provider.settings.validation import dig
from pulumi_nodeclass._ami_selection import chosen
from pulumi_nodeclass._node_class import NodeClass
from pulumi_nodeclass._options import has_aws_provider
from pulumi_nodeclass._run import current_run


def from_config(opts: pulumi.ResourceOptions | None = None) -> dict[str, NodeClass]:
    """Builds every class under `nodeclass:classes`, and exports a summary of them as `nodeClasses`.

    :param opts: Given to each class: a Kubernetes provider, say, or `depends_on` for Karpenter's chart.
    """
    classes = classes_in_config(opts)
    pulumi.export("nodeClasses", {name: chosen(built._values, summary) for name, built in classes.items()})
    return classes


def classes_in_config(opts: pulumi.ResourceOptions | None) -> dict[str, NodeClass]:
    stack = current_run().settings
    if not stack.classes:
        pulumi.log.warn(
            f"nodeclass:classes is not set in the stack {pulumi.get_stack()}, so there is nothing to build."
        )
    elif not (stack.manifest_dir or stack.apply_to_cluster):
        pulumi.log.warn("No manifest is delivered. Set nodeclass:manifestDir, nodeclass:applyToCluster or both.")
    if "" in stack.classes:
        raise pulumi.RunError("nodeclass:classes: a class has an empty name. Give it one.")

    if stack.config_only and (option := _option_that_changes_classes(opts)):
        error = not_config_only(f"opts.{option}", "changes the classes or their manifest files", "Leave it out")
        raise pulumi.RunError(f"from_config: {error}")

    objects = {name: str(dig(settings, "metadata", "name") or name) for name, settings in stack.classes.items()}
    uses = Counter([*objects, *objects.values()])
    classes = {}
    for name, settings in stack.classes.items():
        # A key that was renamed leaves its old self in metadata.name. The alias carries the history over.
        former = [pulumi.Alias(name=objects[name])] if uses[objects[name]] == 1 else []
        own = pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(aliases=former)) if former else opts
        classes[name] = NodeClass._from_config(name, settings, own)
    return classes


def _option_that_changes_classes(opts: pulumi.ResourceOptions | None) -> str | None:
    """Return the name of an option whose effect a command cannot tell from config, or None."""
    if opts is None:
        return None
    given = {
        "parent": opts.parent not in (None, get_root_resource()),  # A manifest's owner file names its parent.
        "providers": has_aws_provider(opts),
        "retain_on_delete": opts.retain_on_delete,
        "ignore_changes": opts.ignore_changes,
        "transformations": opts.transformations,
        "transforms": opts.transforms,
    }
    return next((name for name, value in given.items() if value), None)


def summary(selection: Selection) -> dict[str, Any]:
    images = selection.images
    release = {"release": images.release} if images.release else {}
    return {**release, "amiFamily": images.ami_family, "imageIds": images.ids, "requirements": selection.requirements}
