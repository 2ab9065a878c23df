"""One run of a program's classes through boto3, against whatever the environment points at."""

import asyncio
from collections import Counter
from datetime import UTC, datetime

from nodeclass_provider.adapters.aws.catalogue import AwsCatalogue
from nodeclass_provider.adapters.aws.connection import Connection, RetryPolicy
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.selection import Scope, select
from nodeclass_provider.settings.access import Access

RETRY_POLICY = RetryPolicy(attempts=3, connect_seconds=5, read_seconds=10)
HASTY = RetryPolicy(attempts=2, connect_seconds=0.3, read_seconds=0.3)


def connect(retry_policy=RETRY_POLICY, keys=None, **access):
    return AwsCatalogue(Connection(Access(**access), keys, retry_policy))


def finish(work, seconds=60):
    return asyncio.run(asyncio.wait_for(work, seconds))


async def outcome(work):
    try:
        return await work
    except NodeClassError as error:
        return error


async def select_each(classes, catalogue, **scope):
    scope = Scope(catalogue, datetime.now(UTC), **(scope or {"kubernetes_version": "1.33"}))
    return await asyncio.gather(*(outcome(select(settings, scope)) for settings in classes))


def run(*classes, catalogue=None, **scope):
    """Each class's selection, or its error."""
    return finish(select_each(classes, catalogue or connect(), **scope))


def ids(selection):
    if isinstance(selection, Exception):
        raise selection
    return list(selection.images.ids.values())


def error_text(result):
    assert isinstance(result, NodeClassError), result
    return str(result)


def counted(sandbox):
    return Counter(call.action for call in sandbox.calls)


def calls_of(sandbox, action):
    return [call for call in sandbox.calls if call.action == action]
