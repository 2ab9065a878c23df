"""Checks that the Pulumi packages which only some programs need are installed."""

from __future__ import annotations

import re
import sys
from functools import cache
from importlib.metadata import PackageNotFoundError, version

from nodeclass_provider.findings import NodeClassError

# As in pyproject.toml, which binds only those who ask for the extra. Before 4.29, pulumi-kubernetes overwrites an
# object that exists, and can then delete it.
OLDEST = {"aws": (6, 0), "kubernetes": (4, 29)}


@cache
def require_extra(extra: str, needed_by: str) -> None:
    """Raise if the package of the extra `aws` or `kubernetes` is missing or too old."""
    package, oldest = f"pulumi-{extra}", OLDEST[extra]
    try:
        installed = version(package)
    except PackageNotFoundError:
        installed = ""
    if tuple(map(int, re.findall(r"[0-9]+", installed)[:2])) < oldest:
        raise NodeClassError.of(
            "",
            f"{needed_by} needs {package} {oldest[0]}.{oldest[1]} or later, "
            f"and {sys.executable} has {installed or 'none'}",
            f"Install pulumi-nodeclass with its extra, as `pulumi-nodeclass[{extra}]`, and list it so in the "
            "project's dependencies.",
            code="extra-missing",
            facts={"extra": extra},
        )
