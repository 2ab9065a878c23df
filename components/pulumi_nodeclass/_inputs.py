"""Waits for arguments that may hold Outputs at any depth, and remembers which parts were unknown or secret.

`Output.from_input` would make the whole unknown, or secret, for one such leaf. We need to know which leaf, so that a
role that does not exist yet, or a secret in user data, does not hide the images from the preview.
"""

from __future__ import annotations

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from inspect import isawaitable
from os import PathLike, fspath
from typing import Any, TypeVar

import pulumi

from nodeclass_provider.model.findings import NodeClassError
from nodeclass_provider.model.validation import Location, camel_case, field_path, leaves

T = TypeVar("T")

_DEEPEST = 50
_SHORTEST_MASKED = 3


@dataclass
class Settled:
    values: dict[str, Any] = field(default_factory=dict)
    """Plain values. An unknown part is None."""
    unknown: list[Location] = field(default_factory=list)
    secret: list[Location] = field(default_factory=list)
    secret_texts: set[str] = field(default_factory=set)
    resources: set[pulumi.Resource] = field(default_factory=set)

    def mask(self, text: str) -> str:
        """The engine hides secrets from stack config in what it prints, but not those that a program makes."""
        for secret in sorted(self.secret_texts, key=len, reverse=True):
            # A message may quote a value in another letter case, or escaped and cut short.
            spellings = "|".join(map(re.escape, (secret, repr(secret)[1:-1], repr(secret)[1:60])))
            text = re.sub(spellings, "[secret]", text, flags=re.IGNORECASE) if len(secret) >= _SHORTEST_MASKED else text
        return text


async def settle(name: str, arguments: Mapping[str, Any], into: Settled) -> None:
    try:
        into.values = await _plain(arguments, (), into)
    except NodeClassError as error:
        raise pulumi.RunError(f"{name}: {error}") from None


async def _plain(value: Any, location: Location, into: Settled) -> Any:
    if len(location) > _DEEPEST:
        raise NodeClassError.of(field_path(location[:3]), f"is nested over {_DEEPEST} deep", "Look for a cycle.")
    if isinstance(value, pulumi.Output):
        into.resources |= await value.resources()
        known = await value.is_known()
        plain = await _plain(await value.future(), location, into) if known else None
        if not known:
            into.unknown.append(location)
        if await value.is_secret():
            into.secret.append(location)
            into.secret_texts.update(_texts(plain))
        return plain
    if isinstance(value, Mapping):
        return {
            await _plain(key, location, into): await _plain(
                item, (*location, key if isinstance(key, str) else "?"), into
            )
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [await _plain(item, (*location, index), into) for index, item in enumerate(value)]
    if isawaitable(value):
        return await _plain(await value, location, into)
    return fspath(value) if isinstance(value, PathLike) else value


def _texts(secret: object) -> Iterator[str]:
    return (str(value).strip() for _, value in leaves(secret) if not isinstance(value, bool | None))


def given(**arguments: object) -> dict[str, Any]:
    """The arguments that were set, under the names that stack config uses."""
    return camel_case({name: value for name, value in arguments.items() if value is not None})


def as_output(work: Awaitable[T], settled: Settled) -> pulumi.Output[T]:
    """The result of `work`, depending on all that its arguments depended on. Never secret, and always known."""
    result = asyncio.ensure_future(work)

    async def resources() -> set[pulumi.Resource]:
        await result
        return settled.resources

    known: asyncio.Future[bool] = result.get_loop().create_future()
    known.set_result(True)
    return pulumi.Output(asyncio.ensure_future(resources()), result, known)


def derive(
    source: pulumi.Output[T],
    part: Callable[[T], Any],
    pick: Callable[[Any], Any],
    secret: Callable[[T], bool] = lambda _: False,
) -> pulumi.Output[Any]:
    """`pick` of a part of the source; unknown while that part is None."""

    def value(result: T) -> Any:
        picked = pulumi.UNKNOWN if (found := part(result)) is None else pick(found)
        return pulumi.Output.secret(picked) if secret(result) else picked

    return source.apply(value)
