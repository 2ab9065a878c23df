"""Plans a class in this process, through boto3 against the sandbox."""

import asyncio
from datetime import UTC, datetime

import pytest

from nodeclass_provider.adapters.aws.catalogue import AwsCatalogue
from nodeclass_provider.adapters.aws.connection import Connection
from nodeclass_provider.adapters.files.local import LocalFiles
from nodeclass_provider.images.selection import Scope
from nodeclass_provider.manifest.plan import plan_class
from nodeclass_provider.settings.access import Access
from nodeclass_provider.settings.layers import load_class
from tests.support.project import NETWORK


class Planner:
    def __init__(self, sandbox, home):
        self._env = {name: value for name, value in sandbox.env(home).items() if name.startswith("AWS_")}
        self._connection = Connection(Access(region="us-west-2"))

    def __call__(self, raw, *, name="general", defaults=None, kubernetes="1.33", now=None):
        settings = load_class(name, raw, {"spec": NETWORK} if defaults is None else defaults, LocalFiles()).settings
        with pytest.MonkeyPatch.context() as patch:
            for variable, value in self._env.items():
                patch.setenv(variable, value)
            scope = Scope(AwsCatalogue(self._connection), now or datetime.now(UTC), kubernetes)
            return asyncio.run(plan_class(name, settings, scope))
