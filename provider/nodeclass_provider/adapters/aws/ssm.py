"""Reads parameters from SSM in batches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from nodeclass_provider.adapters.aws.connection import Connection
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.catalogue import Parameter
from nodeclass_provider.settings.terms import ParameterName

_NAMES_PER_CALL = 10
_SHARING = "Another account's parameter must also exist, be in the advanced tier and be shared through AWS RAM."


def split_names(names: Sequence[ParameterName]) -> list[list[ParameterName]]:
    """Split names into batches in which no path occurs twice.

    AWS does not say how it answers for two labels, or two accounts, of one path.
    """
    full: list[list[ParameterName]] = []
    filling: list[dict[str, ParameterName]] = []
    for name in names:
        if (batch := next((batch for batch in filling if _bare(name.path) not in batch), None)) is None:
            filling.append(batch := {})
        batch[_bare(name.path)] = name
        if len(batch) == _NAMES_PER_CALL:
            filling.remove(batch)
            full.append(list(batch.values()))
    return full + [list(batch.values()) for batch in filling]


def read_parameters(
    connection: Connection, names: Sequence[ParameterName]
) -> dict[ParameterName, Parameter | NodeClassError]:
    """Return each parameter, or the error that reading it met. Those that do not exist are left out."""
    from nodeclass_provider.adapters.aws.faults import DENIED, AwsFault

    try:
        reply = connection.call("ssm", "GetParameters", Names=[name.text for name in names])
    except AwsFault as fault:
        if fault.is_outage:
            raise
        if len(names) == 1:
            # SSM denies another account's parameter alike when it is absent, not shared, or not allowed by IAM.
            sharing = f" {_SHARING}" if names[0].region and fault.code in DENIED else ""
            problems = (
                replace(p, message=f"cannot read {names[0]}: {p.message}", hint=p.hint + sharing)
                for p in fault.problems
            )
            return {names[0]: NodeClassError(*problems)}
        # One denied name sinks its batch. Asking singly puts the blame on the right class.
        return {key: value for name in names for key, value in read_parameters(connection, [name]).items()}

    found = {_bare(raw["Name"]): Parameter(raw["Value"], raw["Type"]) for raw in reply.get("Parameters", [])}
    absent = {_bare(name) for name in reply.get("InvalidParameters", [])}
    return {
        name: found.get(_bare(name.path))
        or NodeClassError.of("", f"SSM's reply says nothing about {name}", "Run again.", code="aws-incomplete-reply")
        for name in names
        if _bare(name.path) not in absent
    }


def _bare(name: str) -> str:
    """Return a name's path alone. A reply may spell it as an ARN, with a selector, or without the leading slash."""
    return name.rpartition(":parameter/")[2].partition(":")[0].lstrip("/")
