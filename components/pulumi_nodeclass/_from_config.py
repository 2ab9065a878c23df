"""Builds the classes that a stack's config declares."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Mapping
from typing import Any

import pulumi
from pulumi.runtime import get_root_resource

from nodeclass_provider.adapters.pulumi.program_rules import not_config_only
from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any, suggest
from nodeclass_provider.images.selection import Selection
from nodeclass_provider.settings.classes import StackSettings
from nodeclass_provider.settings.scalars import kind_of
from nodeclass_provider.settings.validation import dig
from pulumi_nodeclass._ami_selection import chosen
from pulumi_nodeclass._node_class import NodeClass
from pulumi_nodeclass._options import has_aws_provider
from pulumi_nodeclass._run import current_run

Settings = pulumi.Input[Mapping[str, Any]]


def from_config(
    opts: pulumi.ResourceOptions | None = None,
    *,
    defaults: Settings | None = None,
    overrides: Mapping[str, Settings] | None = None,
) -> dict[str, NodeClass]:
    """Build every class under `nodeclass:classes`, and return them by name.

    The stack exports `nodeClasses`, with each class's `release`, `amiFamily`, `imageIds` and `requirements`.

    `defaults` and `overrides` are for what only the program knows. They are spelt as in config, in camelCase, and may
    hold Outputs at any depth. Keep each Output as deep as it can be: an unknown `role` hides no image from a preview,
    but an unknown `spec` does.

    ```python
    from_config(defaults={"spec": {"role": role.name}}, overrides={"gpu": {"keyName": key.key_name}})
    ```

    From the lowest, a class's layers are `defaults`, `nodeclass:defaults`, its `fromFile`, its keys in config, and
    its `overrides`. Maps merge, other values replace, `None` removes, and `exclude` adds up. Commands that run no
    program, such as `status` and `rollback`, go by these two arguments as they were last deployed.

    Under `nodeclass:configOnly`, both are refused, and so are the options that change a class or its file.

    :param opts: Given to each class: a Kubernetes provider, say, or `depends_on` for Karpenter's chart.
    :param defaults: Settings for every class, under those in config.
    :param overrides: Settings by class name, over those in config. They cannot set `metadata.name`.
    """
    classes = classes_in_config(opts, defaults, overrides)
    pulumi.export("nodeClasses", {name: chosen(built._values, summary) for name, built in classes.items()})
    return classes


def classes_in_config(
    opts: pulumi.ResourceOptions | None, defaults: Settings | None, overrides: Mapping[str, Settings] | None
) -> dict[str, NodeClass]:
    run = current_run()
    stack = run.settings
    if not stack.classes:
        pulumi.log.warn(
            f"nodeclass:classes is not set in the stack {pulumi.get_stack()}, so there is nothing to build."
        )
    elif not (stack.manifest_dir or stack.apply_to_cluster):
        pulumi.log.warn("No manifest is delivered. Set nodeclass:manifestDir, nodeclass:applyToCluster or both.")
    if "" in stack.classes:
        raise pulumi.RunError("nodeclass:classes: a class has an empty name. Give it one.")

    try:
        _check_arguments(stack, opts, defaults, overrides)
    except NodeClassError as error:
        raise run.reporter.stop("from_config", error) from None
    defaults = _shareable(defaults)

    objects = {name: str(dig(settings, "metadata", "name") or name) for name, settings in stack.classes.items()}
    uses = Counter([*objects, *objects.values()])
    classes = {}
    for name, settings in stack.classes.items():
        # A key that was renamed leaves its old self in metadata.name. The alias carries the history over.
        former = [pulumi.Alias(name=objects[name])] if uses[objects[name]] == 1 else []
        own = pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(aliases=former)) if former else opts
        around = {"defaults": defaults, "overrides": (overrides or {}).get(name)}
        classes[name] = NodeClass._from_config(name, settings, around if any(around.values()) else {}, own)
    return classes


def _check_arguments(
    stack: StackSettings, opts: pulumi.ResourceOptions | None, defaults: object, overrides: object
) -> None:
    if not isinstance(overrides, Mapping | None):
        message = f"expected a plain map by class name, got {kind_of(overrides)}"
        raise NodeClassError.of("overrides", message, "Put any Output inside a class's entry.", code="wrong-type")
    raise_if_any(
        Finding(
            f"overrides.{name}",
            "is not a class under nodeclass:classes",
            suggest(str(name), stack.classes) or "Declare it there, or leave it out.",
            code="no-such-class",
        )
        for name in overrides or ()
        if name not in stack.classes
    )
    if not stack.config_only:
        return
    if defaults or any((overrides or {}).values()):
        argument = "defaults" if defaults else "overrides"
        raise not_config_only(argument, "changes the classes", "Move its settings to the stack's config")
    if option := _option_that_changes_classes(opts):
        raise not_config_only(f"opts.{option}", "changes the classes or their manifest files", "Leave it out")


def _shareable(value: Any) -> Any:
    """Return the value with a future for each coroutine, which only one of the classes could wait for."""
    if isinstance(value, Mapping):
        return {key: _shareable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_shareable(item) for item in value]
    return asyncio.ensure_future(value) if asyncio.iscoroutine(value) else value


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
