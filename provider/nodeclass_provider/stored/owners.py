"""Owner marks, which say who writes a file or a parameter: `[<organisation>/]<project>/<stack>/<digest of the URN>`.

A stored format. A mark has no organisation if its backend has none, or if it was written by release 0.1.0.
It names no backend, so two stacks with the same names in different backends count as one.
"""

from __future__ import annotations

import hashlib

# What Pulumi calls the organisation of every stack in a self-managed backend.
_NO_ORGANISATION = ("", "organization")


def stack_name(organisation: str, project: str, stack: str) -> str:
    """Return a stack's name as it appears in a mark."""
    return f"{project}/{stack}" if organisation in _NO_ORGANISATION else f"{organisation}/{project}/{stack}"


def owner_name(stack: str, urn: str) -> str:
    """Return the mark of a resource. `stack` comes from `stack_name`."""
    return f"{stack}/{hashlib.sha256(urn.encode()).hexdigest()[:12]}"


def stack_of(owner: str) -> str:
    """Return the part of a mark that names its stack."""
    return owner.rpartition("/")[0]


def has_organisation(owner: str) -> bool:
    return owner.count("/") > 2


def same_stack(first: str, second: str) -> bool:
    """Return whether two marks are of one stack.

    Within a stack, a new owner is a renamed resource, as the program itself refuses two writers. A mark without an
    organisation fits the stack of that name in any. `stack_of` tells whether the match is exact.
    """
    if has_organisation(first) and has_organisation(second):
        return stack_of(first) == stack_of(second)
    return first.split("/")[-3:-1] == second.split("/")[-3:-1]


def same_owner(first: str, second: str) -> bool:
    """Return whether two marks are of one resource.

    Gaining an organisation is no change, so that upgrading this package updates nothing.
    """
    return same_stack(first, second) and first.rpartition("/")[2] == second.rpartition("/")[2]
