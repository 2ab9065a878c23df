"""Page tokens. They hold only a position, so the server keeps nothing between pages."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from nodeclass_sandbox.wire import AwsError, Call

T = TypeVar("T")

AFTER_EMPTY_PAGE = "-resumed"


def position(call: Call) -> int:
    token = call.params.get("NextToken")
    if not token:
        return 0
    if match := re.fullmatch(rf"page-(\d+)(?:{AFTER_EMPTY_PAGE})?", token):
        return int(match[1])
    code = "InvalidPaginationToken" if call.service == "ec2" else "InvalidNextToken"
    raise AwsError(code, "The specified token is not valid.")


def token_at(index: int) -> str:
    return f"page-{index}"


def page(
    call: Call, items: Sequence[T], size: int | None, wanted: Callable[[T], bool] = lambda _: True
) -> tuple[list[T], str | None]:
    """Scans on from where the last page stopped, so that all pages together cost one pass."""
    found: list[T] = []
    for index in range(position(call), len(items)):
        if wanted(items[index]):
            if len(found) == size:
                return found, token_at(index)
            found.append(items[index])
    return found, None
