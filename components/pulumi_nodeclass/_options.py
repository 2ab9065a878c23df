"""Resource options, as components read them and hand them down."""

from __future__ import annotations

from collections.abc import Mapping

import pulumi
from pulumi import Output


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
        aliases=former_names(parent, opts),
        depends_on=opts.depends_on,
        retain_on_delete=opts.retain_on_delete,
        deleted_with=opts.deleted_with,
        custom_timeouts=opts.custom_timeouts,
        ignore_changes=opts.ignore_changes,
    )


def former_names(parent: pulumi.Resource, opts: pulumi.ResourceOptions | None) -> list[Output[pulumi.Alias]]:
    """The aliases of a child that has its component's name.

    Pulumi hands those down only in the update that renames the component. If that update fails before it has reached
    the children, the next one takes them for new, and deletes the old ones with their history.
    """

    def alias(urn: pulumi.Input[str], suffix: str) -> Output[pulumi.Alias]:
        return Output.from_input(urn).apply(lambda found: pulumi.Alias(name=str(found).split("::", 3)[3] + suffix))

    aliases = [alias(urn, "") for urn in parent._aliases]
    # A component whose name starts with its parent's is renamed with it. The plugin knows a parent only by its URN.
    if opts and opts.parent and getattr(opts.parent, "_aliases", None) and parent._name.startswith(opts.parent._name):
        aliases += [alias(urn, parent._name.removeprefix(opts.parent._name)) for urn in opts.parent._aliases]
    return aliases


def without_import(opts: pulumi.ResourceOptions | None) -> pulumi.ResourceOptions:
    """A component has nothing to import. The option is meant for the object that it creates."""
    own = pulumi.ResourceOptions.merge(opts, None)
    own.import_ = None
    return own
