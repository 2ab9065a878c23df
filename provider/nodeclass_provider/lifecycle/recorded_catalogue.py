"""Stands in for AWS under `--allow images-unchecked`, with what a class's pin and its deployment recorded."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.images.catalogue import EksCluster
from nodeclass_provider.stored.images import ImageSet

IMAGES_UNCHECKED = "images-unchecked"
_AWS_UNREAD = ("no-credentials", "access-denied", "aws-unreachable", "aws-throttled", "aws-refused")


@dataclass(frozen=True)
class RecordedCatalogue:
    """Implements the catalogue protocol for the region, the account and the cluster's version, and refuses the rest."""

    pinned: ImageSet | None
    deployed: ImageSet | None

    async def region(self) -> str:
        return self._recorded("region", "its region")

    async def account(self) -> str:
        return self._recorded("account", "its account")

    async def clusters(self, names: Sequence[str]) -> Mapping[str, EksCluster]:
        version = self._recorded("kubernetes_version", "its cluster's Kubernetes version")
        return {name: EksCluster(name, version) for name in names}

    async def _look_up(self, *_arguments: object, **_named: object) -> NoReturn:
        raise _needs_aws("its images")

    parameters = images = images_in = search = public_keys = _look_up

    def _recorded(self, field: str, what: str) -> str:
        for images in (self.pinned, self.deployed):
            if images and (value := getattr(images, field)):
                return str(value)
        raise _needs_aws(what)


def _needs_aws(what: str) -> NodeClassError:
    hint = f"Run this with AWS credentials, and without --allow {IMAGES_UNCHECKED}."
    return NodeClassError.of("", f"only AWS can tell {what}", hint, code=IMAGES_UNCHECKED)


def with_way_round_aws(problem: Finding) -> Finding:
    """Add to the error of an AWS call how to go on without AWS."""
    if problem.code not in _AWS_UNREAD:
        return problem
    return replace(problem, hint=f"{problem.hint} To go on without AWS, add --allow {IMAGES_UNCHECKED}.".strip())
