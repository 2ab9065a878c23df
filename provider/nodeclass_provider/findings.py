"""Findings, and the exception that carries those which stop a run."""

from __future__ import annotations

import asyncio
import dataclasses
from collections.abc import Awaitable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from difflib import get_close_matches
from typing import Literal, TypeVar

from nodeclass_provider.codes import CODES

T = TypeVar("T")


Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True)
class Finding:
    """Something that we tell a user. An error stops a run, and a warning or a note does not."""

    field: str
    """The setting at fault as stack config spells it, such as `spec.amiSelectorTerms[0].alias`. May be empty."""
    message: str
    """What was found, with the value. It is for people, and no code reads it."""
    hint: str = ""
    """The next step."""
    _: KW_ONLY
    code: str = ""
    """One of `codes.CODES`. Only a check leaves it empty, as its findings are given the check's name."""
    severity: Severity = "error"
    facts: Mapping[str, object] = dataclasses.field(default_factory=dict, compare=False)
    """What a program would want of the message, as JSON types under camelCase names."""
    place: str = ""
    """The stack, class or file that it is about."""

    def __post_init__(self) -> None:
        assert not self.code or self.code in CODES, f"{self.code} is not in codes.py"

    @classmethod
    def warning(
        cls, field: str, message: str, *, code: str = "", facts: Mapping[str, object] | None = None, place: str = ""
    ) -> Finding:
        return cls(field, message, code=code, severity="warning", facts=facts or {}, place=place)

    @classmethod
    def note(
        cls, field: str, message: str, *, code: str = "", facts: Mapping[str, object] | None = None, place: str = ""
    ) -> Finding:
        return cls(field, message, code=code, severity="note", facts=facts or {}, place=place)

    @property
    def is_error(self) -> bool:
        return self.severity == "error"

    @property
    def headline(self) -> str:
        """The place, the field and the message, on one line."""
        return ": ".join(filter(None, (self.place, self.field, self.message)))

    def as_warning(self, lead: str = "") -> Finding:
        """Return an error as one line that stops nothing, with `lead` in front of its message."""
        return replace(self, message=f"{lead}{self.message}. {self.hint}".strip(), hint="", severity="warning")

    def to_plain(self) -> dict[str, object]:
        """Return the finding as `--json` prints it."""
        words = {"place": self.place, "field": self.field, "message": self.message, "hint": self.hint}
        return {"code": self.code, "severity": self.severity, **words, "facts": dict(self.facts)}

    def __str__(self) -> str:
        head = f"{self.headline} [{self.code}]" if self.code and self.severity != "note" else self.headline
        return f"{head}\n  {self.hint}" if self.hint else head


class NodeClassError(Exception):
    """Carries one or more errors. Every front end prints them as they are, without a traceback."""

    def __init__(self, *problems: Finding) -> None:
        # What is wrong with the whole run, such as missing credentials, is not repeated for each field that met it.
        general = {problem for problem in problems if not problem.field}
        self.problems = tuple(dict.fromkeys(p for p in problems if not p.field or replace(p, field="") not in general))
        super().__init__(*self.problems)

    def __str__(self) -> str:
        return "\n".join(str(problem) for problem in self.problems)

    @classmethod
    def of(
        cls, field: str, message: str, hint: str = "", *, code: str = "", facts: Mapping[str, object] | None = None
    ) -> NodeClassError:
        """Create an exception with a single finding."""
        return cls(Finding(field, message, hint, code=code, facts=facts or {}))

    @property
    def codes(self) -> list[str]:
        return [problem.code for problem in self.problems]

    def under(self, prefix: str) -> NodeClassError:
        """Return the same problems, with their fields placed below `prefix`."""
        return NodeClassError(*(replace(p, field=".".join(filter(None, (prefix, p.field)))) for p in self.problems))


def placed(where: str, findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings with `where`, the name of a class or a stack, in front of their place."""
    return [replace(finding, place="/".join(filter(None, (where, finding.place)))) for finding in findings]


def raise_if_any(problems: Iterable[Finding]) -> None:
    """Raise these findings as one `NodeClassError`, if there are any."""
    if found := tuple(problems):
        raise NodeClassError(*found)


async def gather_all(work: Iterable[Awaitable[T]]) -> list[T]:
    """Run everything at once and to the end, so that one error can list every problem."""
    problems: list[Finding] = []
    results: list[T] = []
    for outcome in await asyncio.gather(*work, return_exceptions=True):
        if isinstance(outcome, NodeClassError):
            problems += outcome.problems
        elif isinstance(outcome, BaseException):
            raise outcome
        else:
            results.append(outcome)
    raise_if_any(problems)
    return results


def guess(word: str, known: Iterable[str]) -> str:
    """Return a hint with the nearest known name, if any is near."""
    by_folded = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower().replace("_", ""), by_folded, n=1)
    return f"Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a hint with the nearest known name, or else all of them."""
    names = list(known)
    return guess(word, names) or (f"Use one of: {', '.join(names)}." if names else "")


def or_raise(result: T | NodeClassError) -> T:
    """Return a result that was read ahead of need, or raise the error that reading it gave."""
    if isinstance(result, NodeClassError):
        raise result
    return result


async def or_error(work: Awaitable[T]) -> T | NodeClassError:
    """Return the result, or the error in its place."""
    try:
        return await work
    except NodeClassError as error:
        return error
