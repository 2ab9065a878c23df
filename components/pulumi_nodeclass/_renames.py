"""Makes the aliases that carry a resource's history through a rename, even if the first update fails halfway.

A resource whose name starts with its parent's is renamed with that parent, and so on up the tree. But Pulumi hands an
alias down only in the update that renames the parent. If that update fails before it has reached the children, the
next one takes them for new, and deletes the old ones with their history. So our resources name their former selves.

Only names matter here: when an ancestor changes its type or its parent, Pulumi rewrites the URNs below it at once.
"""

from __future__ import annotations

import asyncio

from pulumi import Alias, Input, Output, Resource, ResourceOptions, RunError

from nodeclass_provider.findings import NodeClassError
from pulumi_nodeclass import _sdk
from pulumi_nodeclass._run import current_run

_OUR_COMPONENTS = ("nodeclass:index:NodeClass", "nodeclass:index:NodeLaunchTemplate")


def former_names(component: Resource) -> list[Output[Alias]]:
    """Return the aliases for a child that has its component's name."""
    return [_alias(urn, "") for urn in _sdk.alias_urns(component)]


def with_inherited_aliases(
    name: str, opts: ResourceOptions | None, *, is_component: bool = False, object_name: object = None
) -> ResourceOptions:
    """Return the options with an alias for each name that the resource had under an ancestor's former name."""
    parent = opts.parent if opts else None
    if parent is None or (not _sdk.is_reference(parent) and _sdk.type_of(parent) in _OUR_COMPONENTS):
        return opts or ResourceOptions()

    aliases: list[Input[Alias]] = []
    ancestor, child_name = parent, name
    while _sdk.is_reference(ancestor) or child_name.startswith(_sdk.name_of(ancestor)):
        above = None
        if not _sdk.is_reference(ancestor):
            child_name = _sdk.name_of(ancestor)
            aliases += [_alias(urn, name.removeprefix(child_name)) for urn in _sdk.alias_urns(ancestor)]
            above = _sdk.parent_of(ancestor)
        if above is None:
            if is_component:
                aliases.append(asyncio.ensure_future(_alias_from_state(name, object_name, parent, ancestor)))
            break
        ancestor = above
    return ResourceOptions.merge(opts, ResourceOptions(aliases=aliases))


def _alias(urn: Input[str], suffix: str) -> Output[Alias]:
    return Output.from_input(urn).apply(lambda found: Alias(name=_name_in(str(found)) + suffix))


async def _alias_from_state(name: str, object_name: object, parent: Resource, topmost: Resource) -> Alias:
    """Look in state for a component's former name, if there are ancestors whose aliases this process cannot see.

    An alias of the present name changes nothing, and stands for "none".
    """
    parent_urn, topmost_urn = str(await parent.urn.future()), str(await topmost.urn.future())
    has_no_parent = "$" not in topmost_urn.split("::")[2]
    if not name.startswith(_name_in(parent_urn)) or (has_no_parent and not _sdk.is_reference(topmost)):
        return Alias(name=name)

    run = current_run()
    try:
        state = run.state_for("whether it was renamed with its parent")
    except NodeClassError as error:
        raise RunError(f"{name}: {error}") from None
    suffix = name.removeprefix(_name_in(parent_urn))
    siblings = {found["urn"] for found in state.resources if found.get("parent") == parent_urn}
    candidates = []
    for found in state.resources:
        former = _name_in(found["urn"])
        if not found["type"].endswith(":AmiSelection") or found.get("parent") not in siblings:
            continue
        if _name_in(found["parent"]) == name:
            return Alias(name=former)  # The component has its new name already.
        # The component has its old name too, so it is recognised by its object.
        is_same_object = isinstance(object_name, str) and state.deployed[former].object_name == object_name
        if is_same_object and former.endswith(suffix) and former not in run.declared:
            candidates.append(former)
    return Alias(name=candidates[0] if len(candidates) == 1 else name)


def _name_in(urn: str) -> str:
    return urn.split("::", 3)[3]
