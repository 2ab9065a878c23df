"""Which parts of a resource's arguments are unknown or secret. No engine is needed."""

import asyncio
from pathlib import Path

import pulumi
import pytest

from pulumi_nodeclass._inputs import Settled, settle, settle_now


def output(value, *, known=True, secret=False):
    async def at_once(result):
        return result

    return pulumi.Output(set(), *(asyncio.ensure_future(at_once(part)) for part in (value, known, secret)))


def test_settling_now_leaves_everything_for_settling_later():
    async def program():
        async def later():
            return "ops"

        role, token = output(None, known=False), output("hunter2", secret=True)
        spec = {"role": role, "tags": {output("team"): "a"}, "terms": ({"id": token}, Path("a"))}
        arguments = {"settings": {"spec": spec, "keyName": later()}, "region": output("eu-west-1", secret=True)}
        now, settled = settle_now("general", arguments), Settled()
        await settle("general", arguments, settled)
        return now, settled, role

    now, settled, role = asyncio.run(program())
    assert now.values["settings"] == {
        "spec": {"role": None, "tags": None, "terms": [{"id": None}, "a"]},
        "keyName": None,
    }
    assert [at[-1] for at in now.unknown] == ["role", "tags", "id", "keyName", "region"]
    assert now.sources.keys() == settled.sources.keys()
    assert now.sources["settings", "spec", "role"] is settled.sources["settings", "spec", "role"] is role

    assert (settled.values["settings"]["keyName"], settled.unknown) == ("ops", [("settings", "spec", "role")])
    assert settled.secrets.locations == {("spec", "terms", 0, "id"), ("region",)}
    assert settled.secrets.mask("Hunter2 in eu-west-1") == "[secret] in [secret]"


def test_a_cycle_is_refused():
    spec = {}
    spec["tags"] = spec
    with pytest.raises(pulumi.RunError, match="nested-too-deep"):
        settle_now("general", {"spec": spec})
