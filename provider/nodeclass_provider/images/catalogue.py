"""Defines `Catalogue`, the interface through which the rules read AWS, and the types of its answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from nodeclass_provider.settings.terms import ParameterName
from nodeclass_provider.stored.images import Image


@dataclass(frozen=True)
class Search:
    """An EC2 image search. Filters are ANDed, and no owners means every image that the account can see."""

    filters: tuple[tuple[str, str], ...]
    owners: tuple[str, ...]


@dataclass(frozen=True)
class Parameter:
    value: str
    type: str = "String"


@dataclass(frozen=True)
class EksCluster:
    name: str
    version: str
    endpoint: str | None = None
    certificate_authority: str | None = None
    service_cidr: str | None = None


class Catalogue(Protocol):
    """Reads images, parameters, key pairs and clusters of one account in one region.

    What does not exist is left out of an answer. Any other failure raises `NodeClassError`, so a missing entry always
    means "absent". Images come in every state, deprecated or not. The methods are coroutines so that an adapter can put
    the questions of many classes into one request.
    """

    async def region(self) -> str: ...

    async def account(self) -> str: ...

    async def parameters(self, names: Sequence[ParameterName]) -> Mapping[ParameterName, Parameter]: ...

    async def images(self, ids: Sequence[str]) -> Mapping[str, Image]: ...

    async def images_in(self, region: str, ids: Sequence[str]) -> Mapping[str, Image]:
        """Look up images in another region, to follow a copy to its source. The result is empty if access is denied."""
        ...

    async def search(self, search: Search) -> Sequence[Image]: ...

    async def public_keys(self, names: Sequence[str]) -> Mapping[str, str]: ...

    async def clusters(self, names: Sequence[str]) -> Mapping[str, EksCluster]: ...


def literal(text: str) -> str:
    """Escape a text, so that as a filter's value it matches only itself."""
    return text.replace("\\", "\\\\").replace("*", "\\*").replace("?", "\\?")


def health_of(image: Image | None, now: datetime) -> str:
    """Return `available`, `deprecated`, `gone`, or EC2's word for any other state, such as `disabled`."""
    if image is None or image.state == "deregistered":
        return "gone"
    return "deprecated" if image.state == "available" and image.is_deprecated(now) else image.state
