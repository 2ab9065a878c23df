"""Waits for arguments that may hold Outputs at any depth, and remembers which parts were unknown or secret.

`Output.from_input` would make the whole unknown, or secret, for one such leaf. We need to know which leaf, so that a
role that does not exist yet, or a secret in user data, does not hide the images from the preview.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from inspect import isawaitable
from operator import itemgetter
from os import PathLike, fspath
from typing import Any, TypeVar, cast

import pulumi

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.secrets import Secrets, texts_of
from nodeclass_provider.settings.validation import Location, camel_case, field_path
from pulumi_nodeclass._run import current_run

T = TypeVar("T")
Recipe = tuple[Callable[[T], Any], Callable[[Any], Any], Callable[[T], bool]]
"""The arguments of `derive`: which part of a value to take, what to make of it, and whether that is secret."""

_DEEPEST = 50


@dataclass
class Settled:
    """Holds a resource's arguments as plain values, and which parts of them were unknown or secret."""

    values: dict[str, Any] = field(default_factory=dict)
    """The plain values, in which an unknown part is None."""
    unknown: list[Location] = field(default_factory=list)
    secret: list[Location] = field(default_factory=list)
    secret_texts: set[str] = field(default_factory=set)
    resources: set[pulumi.Resource] = field(default_factory=set)
    sources: dict[Location, pulumi.Output[Any]] = field(default_factory=dict)
    """The Output that stood at a location; the outermost, where one gave another."""

    @property
    def secrets(self) -> Secrets:
        """The secrets to hide in messages. The engine hides those from config, but not those a program makes."""
        within = (at[1:] if at[:1] == ("settings",) else at for at in self.secret)
        return Secrets(frozenset(within), frozenset(self.secret_texts))


class Inputs:
    """Waits for the arguments of one resource, and runs its checks together with those of the whole program."""

    def __init__(self, name: str, arguments: Mapping[str, Any]) -> None:
        self.name = name
        self.settled = Settled()
        """The arguments' values. It is filled in before the function given to `when_ready` is called."""
        self._arguments = arguments

    def when_ready(self, compute: Callable[[], Awaitable[T]]) -> pulumi.Output[T]:
        """Wait for the arguments, then call `compute`, and return its result as an Output that depends on them."""
        return _as_output(self._settle_then(compute), self.settled)

    def check(self, work: Awaitable[T], secrets: Secrets | None = None) -> Awaitable[T]:
        """Return the result of `work` once the checks of all resources have passed. It must not wait for an Output.

        Its errors hide `secrets`, which by default are those of the arguments.
        """
        return current_run().reporter.together(self.name, work, self.settled.secrets if secrets is None else secrets)

    def check_now_and_when_ready(self, attempt: Callable[[Settled, bool], Awaitable[T]]) -> pulumi.Output[T]:
        """Call `attempt` at once with every Output unknown, and again when they have arrived, if there are any.

        So a mistake stops the run before anything is delivered. The second argument of `attempt` says whether this
        is its last call, whose result is returned. It must hide secrets in its errors itself.
        """
        at_hand = settle_now(self.name, self._arguments)
        if not at_hand.unknown:
            return _as_output(self.check(attempt(at_hand, True), Secrets()), at_hand)

        first = asyncio.ensure_future(attempt(at_hand, False))
        first_checked = self.check(first, Secrets())

        async def second() -> T:
            await asyncio.wait([first])
            return await self._settle_then(lambda: self.check(attempt(self.settled, True), Secrets()))

        async def both() -> T:
            _, result = await asyncio.gather(first_checked, second())
            return result

        return _as_output(both(), self.settled)

    async def _settle_then(self, compute: Callable[[], Awaitable[T]]) -> T:
        await settle(self.name, self._arguments, self.settled)
        return await compute()


async def settle(name: str, arguments: Mapping[str, Any], into: Settled) -> None:
    try:
        into.values = await _plain(arguments, (), into)
    except NodeClassError as error:
        raise pulumi.RunError(f"{name}: {error}") from None


def settle_now(name: str, arguments: Mapping[str, Any]) -> Settled:
    """Return the arguments without waiting. Every Output and awaitable is unknown, and is left untouched."""
    settled = Settled()
    try:
        settled.values = _at_hand(arguments, (), settled)
    except NodeClassError as error:
        raise pulumi.RunError(f"{name}: {error}") from None
    return settled


async def _plain(value: Any, location: Location, into: Settled, *, is_key: bool = False) -> Any:
    _check_depth(location)
    if isinstance(value, pulumi.Output):
        if not is_key:
            into.sources.setdefault(location, value)
        into.resources |= await value.resources()
        known = await value.is_known()
        plain = await _plain(await value.future(), location, into) if known else None
        if not known:
            into.unknown.append(location)
        if await value.is_secret():
            into.secret.append(location)
            into.secret_texts.update(texts_of(plain))
        return plain
    if isinstance(value, Mapping):
        entries = {}
        for key, item in value.items():
            # A key that is unknown or secret makes the whole map so.
            step = await _plain(key, location, into, is_key=True)
            is_public = location not in into.secret and step is not None
            entries[step] = await _plain(item, (*location, step if is_public else "?"), into)
        return entries
    if isinstance(value, list | tuple):
        return [await _plain(item, (*location, index), into) for index, item in enumerate(value)]
    if isawaitable(value):
        return await _plain(await value, location, into)
    return fspath(value) if isinstance(value, PathLike) else value


def _at_hand(value: Any, location: Location, into: Settled) -> Any:
    _check_depth(location)
    if _is_pending(value) or (isinstance(value, Mapping) and any(map(_is_pending, value))):
        if isinstance(value, pulumi.Output):
            into.sources[location] = value
        into.unknown.append(location)
        return None
    if isinstance(value, Mapping):
        return {key: _at_hand(item, (*location, key), into) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_at_hand(item, (*location, index), into) for index, item in enumerate(value)]
    return fspath(value) if isinstance(value, PathLike) else value


def _is_pending(value: object) -> bool:
    return isinstance(value, pulumi.Output) or isawaitable(value)


def _check_depth(location: Location) -> None:
    if len(location) > _DEEPEST:
        message = f"is nested over {_DEEPEST} deep"
        raise NodeClassError.of(field_path(location[:3]), message, "Look for a cycle.", code="nested-too-deep")


def given(**arguments: object) -> dict[str, Any]:
    """Return the arguments that were set, under the names that stack config uses."""
    return camel_case({name: value for name, value in arguments.items() if value is not None})


def _as_output(work: Awaitable[T], settled: Settled) -> pulumi.Output[T]:
    """Return the result of `work` as a known, public Output that depends on all that the arguments depend on."""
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
    """Apply `pick` to a part of the source. The result is unknown while that part is None."""

    def value(result: T) -> Any:
        picked = pulumi.UNKNOWN if (found := part(result)) is None else pick(found)
        return pulumi.Output.secret(picked) if secret(result) else picked

    return source.apply(value)


def properties_from(source: pulumi.Output[T], recipes: Mapping[str, Recipe[T]]) -> dict[str, asyncio.Future[Any]]:
    """Return a resource's inputs, each as `derive` would make it from its recipe, after one wait for the source.

    An Output costs a task and several futures, so only a value that is unknown, secret or has dependencies gets one.
    """
    loop = asyncio.get_event_loop()
    properties = {key: loop.create_future() for key in recipes}

    async def make() -> dict[str, Any]:
        result, resources = cast(T, await source.future()), await source.resources()
        made = {}
        for key, (part, pick, secret) in recipes.items():
            is_plain = not resources and (found := part(result)) is not None and not secret(result)
            made[key] = pick(found) if is_plain else derive(source, part, pick, secret)
        return made

    def hand_out(made: asyncio.Future[dict[str, Any]]) -> None:
        for key, waiting in properties.items():
            if made.cancelled() or waiting.cancelled():
                waiting.cancel()
            elif error := made.exception():
                waiting.set_exception(error)
                waiting.exception()  # Pulumi stops at the first, and asyncio would log the others as unread.
            else:
                waiting.set_result(made.result()[key])

    asyncio.ensure_future(make()).add_done_callback(hand_out)
    return properties


def derive_key(
    known: pulumi.Output[dict[str, Any]], key: str, secret: Callable[[dict[str, Any]], bool]
) -> pulumi.Output[Any]:
    """Return one value of a map that holds only what is known. It is unknown if the map lacks the key."""
    return derive(known, lambda found: found if key in found else None, itemgetter(key), secret)
