"""Resource options, as components read them and hand them down."""

from __future__ import annotations

from collections.abc import Mapping

import pulumi


def has_aws_provider(opts: pulumi.ResourceOptions | None) -> bool:
    if opts is None:
        return False
    listed = opts.providers.values() if isinstance(opts.providers, Mapping) else opts.providers or ()
    inherited = opts.parent.get_provider("aws:ec2:Image") if opts.parent else None
    return any(provider and provider.package == "aws" for provider in (opts.provider, *listed, inherited))


def delivery_options(parent: pulumi.Resource, opts: pulumi.ResourceOptions | None) -> pulumi.ResourceOptions:
    """Pulumi hands providers, transformations and `protect` down to children itself, but not these."""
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


def former_names(parent: pulumi.Resource) -> list[pulumi.Input[str | pulumi.Alias]]:
    """The aliases of a child that has its component's name.

    Pulumi hands those down only in the update that renames the component. If that update fails before it has reached
    the children, the next one takes them for new, and deletes the old ones with their history.
    """
    urns = map(pulumi.Output.from_input, parent._aliases)
    return [urn.apply(lambda found: pulumi.Alias(name=str(found).split("::", 3)[3])) for urn in urns]


def without_import(opts: pulumi.ResourceOptions | None) -> pulumi.ResourceOptions:
    """A component has nothing to import. The option is meant for the object that it creates."""
    own = pulumi.ResourceOptions.merge(opts, None)
    own.import_ = None
    return own
