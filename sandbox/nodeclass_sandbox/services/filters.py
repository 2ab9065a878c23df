"""EC2's filters: their limits and their wildcard rules."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

from nodeclass_sandbox.wire import AwsError, Call

T = TypeVar("T")
Field = Callable[[T], Iterable[str | None]]


def matcher(call: Call, field_named: Callable[[str], Field[T] | None]) -> Callable[[T], bool]:
    """Filters are ANDed, even two of one name, and the values of each are ORed."""
    filters = [(each.get("Name", ""), each.get("Values", [])) for each in call.params.get("Filters", [])]
    values = [value for _, each in filters for value in each]
    if len(filters) > 50:
        raise AwsError("FilterLimitExceeded", "The maximum number of filters specified on a single call is 50")
    if len(values) > 200:
        raise AwsError("FilterLimitExceeded", "The maximum number of filter values specified on a single call is 200")
    if any(len(value) > 255 for value in values):
        raise AwsError("FilterLimitExceeded", "The maximum length for a filter value is 255 characters")

    tests = []
    for name, patterns in filters:
        field = field_named(name)
        if field is None:
            raise AwsError("InvalidParameterValue", f"The filter '{name}' is invalid")
        tests.append((field, _any_of(patterns)))

    def matches(item: T) -> bool:
        return all(any(value is not None and test(value) for value in field(item)) for field, test in tests)

    return matches


def is_literal(pattern: str) -> bool:
    return not any(mark in pattern for mark in "*?\\")


def _any_of(patterns: list[str]) -> Callable[[str], object]:
    if all(map(is_literal, patterns)):
        return set(patterns).__contains__
    return re.compile("|".join(map(_expression, patterns)), re.DOTALL).fullmatch


def _expression(pattern: str) -> str:
    """``*`` is any run and ``?`` is one character or none; a backslash escapes either. Brackets mean nothing."""
    pieces = re.findall(r"\\[*?\\]|\*+|.", pattern, re.DOTALL)
    return "".join({"*": ".*", "?": ".?"}.get(piece[0]) or re.escape(piece[-1]) for piece in pieces)
