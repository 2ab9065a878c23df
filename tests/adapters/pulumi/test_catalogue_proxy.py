"""The process that asks AWS with a program's credentials."""

import asyncio
import sys
from pathlib import Path

import pytest

from nodeclass_provider.adapters.once import cancel_and_wait
from nodeclass_provider.adapters.pulumi.catalogue_proxy import ProgramEnvironment, ProxyCatalogue, ProxyClient
from nodeclass_provider.findings import NodeClassError
from nodeclass_sandbox import PROD_ACCOUNT


def accounts(python, variables, questions):
    async def ask():
        proxy = ProxyClient(ProgramEnvironment(str(python), Path(python).parent, variables, {}))
        serving = asyncio.create_task(proxy.serve())
        await asyncio.sleep(0.1)
        asked = [ProxyCatalogue(proxy, {}, False).account for _ in range(questions)]
        found = [(await asyncio.gather(each(), return_exceptions=True))[0] for each in asked]
        await cancel_and_wait(serving)
        return found

    return asyncio.run(asyncio.wait_for(ask(), 60))


def test_it_starts_at_the_first_question_and_only_once(sandbox, tmp_path):
    (python := tmp_path / "python").write_text(f'#!/bin/sh\necho started >>starts\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    variables = sandbox.env(tmp_path, account=PROD_ACCOUNT)
    assert accounts(python, variables, 0) == []
    assert not (tmp_path / "starts").exists()
    assert accounts(python, variables, 2) == [PROD_ACCOUNT] * 2
    assert (tmp_path / "starts").read_text() == "started\n"


@pytest.mark.parametrize("script", ["#!/bin/sh\nexit 1\n", None])
def test_each_question_fails_if_it_ends_or_cannot_start(tmp_path, script):
    if script:
        (tmp_path / "python").write_text(script)
        (tmp_path / "python").chmod(0o755)
    errors = accounts(tmp_path / "python", {}, 2)
    assert [(type(error), error.codes) for error in errors] == [(NodeClassError, ["pulumi-failed"])] * 2
