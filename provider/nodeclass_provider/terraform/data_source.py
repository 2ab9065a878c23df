"""One read of a data source: its results with the record, its findings, and what a command is told of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from nodeclass_provider.adapters.terraform.describing import Description
from nodeclass_provider.adapters.terraform.record import TerraformRecord
from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.terraform.diagnostics import hint_for
from nodeclass_provider.terraform.session import ProviderSession
from nodeclass_provider.terraform.source import DataSource


@dataclass(frozen=True)
class DataSourceRead:
    source: DataSource
    results: Mapping[str, Any] = field(default_factory=dict)
    notices: Sequence[Finding] = ()
    problems: Sequence[Finding] = ()

    def description(self, session: ProviderSession) -> Description:
        findings = [*map(self.source.in_own_words, self.problems), *map(self.source.in_own_words, self.notices)]
        return Description(
            of="source",
            record=self.results.get("record"),
            declared=session.with_access(self.source.record()),
            access=session.access,
            pin=self.source.attributes.get("pin"),
            require_pin=self.source.attributes.get("require_pin", False),
            file=self.source.attributes.get("file"),
            problems=tuple(replace(each, hint=hint_for(each)) for each in findings if each.is_error),
            notices=tuple(each for each in findings if not each.is_error),
        )


async def read_data_source(source: DataSource, session: ProviderSession) -> DataSourceRead:
    pin, required = source.attributes.get("pin"), source.attributes.get("require_pin", False)
    try:
        session.refuse_unknown_settings()
        definition = source.definition()
        evaluation = await session.evaluate(definition, pin, require_pin=required)
        results = source.results(evaluation)
    except NodeClassError as error:
        return DataSourceRead(source, problems=error.problems)
    record = TerraformRecord.of(session.with_access(source.record()), evaluation.state, pin, require_pin=required)
    return DataSourceRead(source, {**results, "record": record.attribute()}, (*definition.notices, *evaluation.notices))
