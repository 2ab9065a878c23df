"""Defines what the plugin asks of a data source, and reads one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from nodeclass_provider.adapters.terraform.describing import Description
from nodeclass_provider.adapters.terraform.record import TerraformRecord
from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.images.selection import Selection
from nodeclass_provider.manifest.evaluate import ClassDefinition, Evaluation
from nodeclass_provider.stored.class_record import ClassRecord
from nodeclass_provider.stored.pins import Pin
from nodeclass_provider.terraform.diagnostics import hint_for
from nodeclass_provider.terraform.session import ProviderSession


class DataSource(Protocol):
    """One `data` block, made from the attributes that are set. Its methods raise `NodeClassError` for mistakes."""

    attributes: Mapping[str, Any]

    def __init__(self, attributes: Mapping[str, Any]) -> None: ...

    def check(self) -> None:
        """Raise every mistake that can be found without AWS."""

    def record(self) -> ClassRecord:
        """Return the class's record, which has no settings if they are wrong."""

    def definition(self) -> ClassDefinition:
        """Return the class, or raise what is wrong with its settings."""

    def results(self, evaluation: Evaluation) -> dict[str, Any]:
        """Return the block's computed attributes, but for its record."""

    def attribute_path(self, field: str) -> str:
        """Return the attribute, and any path below it, that a field of stack config is. "" means none."""

    def adapt_finding(self, finding: Finding) -> Finding:
        """Return a finding without what this block must not show, and with hints in its own terms."""


def pin_result(selection: Selection) -> dict[str, Any]:
    """Return the `pin` result, or nothing if a pin was given: that one reads back as it is."""
    return {} if selection.pinned else {"pin": Pin.of(selection.images, selection.settings.selectors).to_plain()}


@dataclass(frozen=True)
class DataSourceRead:
    """The results and findings of one read of a data source."""

    source: DataSource
    results: Mapping[str, Any] = field(default_factory=dict)
    notices: Sequence[Finding] = ()
    problems: Sequence[Finding] = ()

    def description(self, session: ProviderSession) -> Description:
        """Return what a command that started the plan is told of this read."""
        findings = [*map(self.source.adapt_finding, self.problems), *map(self.source.adapt_finding, self.notices)]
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
    """Evaluate a data source. Its problems are returned, and not raised."""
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
