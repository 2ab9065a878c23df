"""Reads a component's resource options, and hands them down to its children."""

from __future__ import annotations

from collections.abc import Mapping

import pulumi

from pulumi_nodeclass._renames import former_names


def has_aws_provider(opts: pulumi.ResourceOptions | None) -> bool:
    if opts is None:
        return False
    listed = opts.providers.values() if isinstance(opts.providers, Mapping) else opts.providers or ()
    inherited = opts.parent.get_provider("aws:ec2:Image") if opts.parent else None
    return any(provider and provider.package == "aws" for provider in (opts.provider, *listed, inherited))


def delivery_options(parent: pulumi.Resource, opts: pulumi.ResourceOptions | None) -> pulumi.ResourceOptions:
    """Return a child's options. Pulumi hands down providers, transformations and `protect`, but not these."""
    opts = opts or pulumi.ResourceOptions()
    return pulumi.ResourceOptions(
        parent=parent,
        aliases=former_names(parent),
        depends_on=opts.depends_on,
        retain_on_delete=opts.retain_on_delete,
        deleted_with=opts.deleted_with,
        custom_timeouts=opts.custom_timeouts,
        ignore_changes=opts.ignore_changes,
    )


def without_import(opts: pulumi.ResourceOptions | None) -> pulumi.ResourceOptions:
    """Return the options without `import_`, which is meant for the object that the component creates."""
    own = pulumi.ResourceOptions.merge(opts, None)
    own.import_ = None
    return own
