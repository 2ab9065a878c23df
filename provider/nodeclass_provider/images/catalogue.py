"""All that the core may ask of AWS, and the answers it gets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from nodeclass_provider.settings.terms import ParameterName
from nodeclass_provider.stored.images import Image


@dataclass(frozen=True)
class Search:
    """Filters are ANDed. No owners means every image that the account can see."""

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
    """One account in one region.

    What does not exist is left out of an answer. Any other failure raises `NodeClassError`, so a missing entry
    always means "absent". Images come in every state, deprecated or not. The methods are coroutines so that an
    adapter can put the questions of many classes into one request.
    """

    async def region(self) -> str: ...

    async def account(self) -> str: ...

    async def parameters(self, names: Sequence[ParameterName]) -> Mapping[ParameterName, Parameter]: ...

    async def images(self, ids: Sequence[str]) -> Mapping[str, Image]: ...

    async def images_in(self, region: str, ids: Sequence[str]) -> Mapping[str, Image]:
        """What the account sees in another region, to follow a copy to its source. Nothing, if it may not look."""
        ...

    async def search(self, search: Search) -> Sequence[Image]: ...

    async def public_keys(self, names: Sequence[str]) -> Mapping[str, str]: ...

    async def clusters(self, names: Sequence[str]) -> Mapping[str, EksCluster]: ...


def literal(text: str) -> str:
    """A filter value that matches only this text."""
    return text.replace("\\", "\\\\").replace("*", "\\*").replace("?", "\\?")


def health_of(image: Image | None, now: datetime) -> str:
    """`available`, `deprecated`, `gone`, or EC2's word for any other state, such as `disabled`."""
    if image is None or image.state == "deregistered":
        return "gone"
    return "deprecated" if image.state == "available" and image.is_deprecated(now) else image.state
