"""Names the resource that writes a file or a parameter."""

from __future__ import annotations

import asyncio

import pulumi

from nodeclass_provider.stored.owners import owner_name, stack_name


def this_stack() -> str:
    return stack_name(pulumi.get_organization() or "", pulumi.get_project(), pulumi.get_stack())


def owner_of(name: str, opts: pulumi.ResourceOptions | None) -> asyncio.Future[str]:
    """Return the mark with which a resource that is about to be registered labels what it writes."""

    async def find() -> str:
        # Not an Output: one made from the parent's URN would have the child depend on itself.
        parent = await opts.parent.urn.future() if opts and opts.parent else ""
        return owner_name(this_stack(), f"{parent}::{name}")

    return asyncio.ensure_future(find())
