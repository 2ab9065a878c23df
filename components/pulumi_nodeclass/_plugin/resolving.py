"""Implements the function `resolve`, which tells what selectors give now. Pulumi gives it no stack config."""

from __future__ import annotations

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pulumi

from nodeclass_provider.adapters.files.fleet_file import blocks_for
from nodeclass_provider.adapters.pulumi.aws_access import StackAccounts
from nodeclass_provider.findings import NodeClassError, raise_if_any
from nodeclass_provider.images.selection import Scope, Selection, select
from nodeclass_provider.lifecycle.from_config import CLUSTER_ARGUMENTS
from nodeclass_provider.secrets import Secrets, texts_of
from nodeclass_provider.settings.classes import SelectionSettings, StackSettings
from nodeclass_provider.settings.spec import ImageSpec
from nodeclass_provider.settings.validation import keys_of, validate
from nodeclass_provider.stored.class_record import ACCESS_ARGUMENTS
from pulumi_nodeclass._from_config import summary
from pulumi_nodeclass._plugin import wire
from pulumi_nodeclass._plugin.package import argument_problems, entry
from pulumi_nodeclass._reporter import addressed
from pulumi_nodeclass._sdk import proto


class Resolver:
    def __init__(self) -> None:
        self._accounts = StackAccounts({})

    async def invoke(self, request: proto.InvokeRequest) -> proto.InvokeResponse:
        inputs, given = entry("functions", request.tok)["inputs"], wire.read(request.args)
        hidden = wire.secret_keys(given)
        arguments = {key: value for key, value in wire.plain(given).items() if value is not None}
        places = frozenset(("spec", key) if key in keys_of(ImageSpec) else (key,) for key in hidden)
        secrets = Secrets(places, frozenset(texts_of([arguments.get(key) for key in hidden])))
        try:
            raise_if_any(argument_problems(arguments, inputs["properties"], inputs["required"]))
            selection = await self._select(arguments)
        except NodeClassError as error:
            problems = secrets.conceal_all(error).problems
            failures = [proto.CheckFailure(property=p.field, reason=addressed([], str(p))) for p in problems]
            return proto.InvokeResponse(failures=failures)
        for notice in selection.notices:
            log = pulumi.log.warn if notice.severity == "warning" else pulumi.log.info
            log(addressed(["resolve"], str(secrets.conceal(notice))))
        response = proto.InvokeResponse()
        getattr(response, "return").CopyFrom(wire.written(summary(selection) | {"amiSelectorTerms": selection.terms}))
        return response

    async def _select(self, arguments: dict[str, Any]) -> Selection:
        def take(*keys: str) -> dict[str, Any]:
            return {key: arguments.pop(key) for key in keys if key in arguments}

        _, catalogue = self._accounts.connect(take(*ACCESS_ARGUMENTS), has_aws_provider=False)
        cluster = validate(StackSettings, take(*CLUSTER_ARGUMENTS))
        wanted = validate(SelectionSettings, {"spec": take(*keys_of(ImageSpec)), **arguments})
        # A selector has no volumes to check.
        wanted = wanted.model_copy(update={"waive": (*wanted.waive, "volume-size")})
        now, blocks = datetime.now(UTC), blocks_for(Path.cwd())
        return await select(
            wanted, Scope(catalogue, now, cluster.kubernetes_version, cluster.cluster_name, blocks=blocks)
        )
