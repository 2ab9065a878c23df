"""One read of a data source: its results with the record, its findings, and what a command is told of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from nodeclass_provider.adapters.terraform.describing import Description
from nodeclass_provider.adapters.terraform.record import Details
from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.terraform.hints import hint_for
from nodeclass_provider.terraform.session import Session
from nodeclass_provider.terraform.source import Source


@dataclass(frozen=True)
class Outcome:
    source: Source
    results: Mapping[str, Any] = field(default_factory=dict)
    notices: Sequence[Finding] = ()
    problems: Sequence[Finding] = ()

    def description(self, session: Session) -> Description:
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


async def outcome_of(source: Source, session: Session) -> Outcome:
    try:
        answer = await source.read(session.scope())
    except NodeClassError as error:
        return Outcome(source, problems=error.problems)
    pin, required = source.attributes.get("pin"), source.attributes.get("require_pin", False)
    details = Details.of(session.with_access(source.record()), answer.side, pin, require_pin=required)
    return Outcome(source, {**answer.attributes, "record": details.attribute()}, answer.notices)
