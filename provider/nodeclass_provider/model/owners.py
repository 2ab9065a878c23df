"""Who writes a file or a parameter: `<project>/<stack>/<digest of the resource's URN>`. A stored format."""

from __future__ import annotations

import hashlib


def owner_name(project: str, stack: str, urn: str) -> str:
    return f"{project}/{stack}/{hashlib.sha256(urn.encode()).hexdigest()[:12]}"


def stack_of(owner: str) -> str:
    return owner.rpartition("/")[0]


def same_stack(first: str, second: str) -> bool:
    """Within a stack, a new owner is a renamed resource: the program itself refuses two writers."""
    return stack_of(first) == stack_of(second)
