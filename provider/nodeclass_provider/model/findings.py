"""What we tell users: problems, which stop a run, and notices, which do not."""

from __future__ import annotations

import asyncio
import dataclasses
from collections.abc import Awaitable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from difflib import get_close_matches
from typing import Literal, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class _Finding:
    field: str
    """The setting at fault as stack config spells it, such as `spec.amiSelectorTerms[0].alias`. May be empty."""
    message: str
    """What was found, with the value. It is for people: no code reads or rewrites it."""
    _: KW_ONLY
    code: str = ""
    """Stable and kebab-case. docs/findings.md lists them all."""
    facts: Mapping[str, object] = dataclasses.field(default_factory=dict, compare=False)
    """What a program would want of the message, as JSON types under camelCase names."""
    place: str = ""
    """The stack, class or file that it is about."""

    @property
    def headline(self) -> str:
        return ": ".join(filter(None, (self.place, self.field, self.message)))

    def to_plain(self) -> dict[str, object]:
        words = {"place": self.place, "field": self.field, "message": self.message, "hint": getattr(self, "hint", "")}
        return {"code": self.code, "severity": getattr(self, "level", "error"), **words, "facts": dict(self.facts)}


@dataclass(frozen=True)
class Problem(_Finding):
    """A mistake or a fault that the user can act on."""

    hint: str = ""
    """The next step."""

    def __str__(self) -> str:
        head = f"{self.headline} [{self.code}]" if self.code else self.headline
        return f"{head}\n  {self.hint}" if self.hint else head


@dataclass(frozen=True)
class Notice(_Finding):
    """A risk (`warning`) or a fact (`note`) worth reading in a run that goes on."""

    level: Literal["warning", "note"] = "warning"

    def __str__(self) -> str:
        return f"{self.headline} [{self.code}]" if self.code and self.level == "warning" else self.headline


F = TypeVar("F", Problem, Notice)


class NodeClassError(Exception):
    """One or more problems. Every front prints these as they are, without a traceback."""

    def __init__(self, *problems: Problem) -> None:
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
        return cls(Problem(field, message, hint, code=code, facts=facts or {}))

    @property
    def codes(self) -> list[str]:
        return [problem.code for problem in self.problems]

    def under(self, prefix: str) -> NodeClassError:
        """The same problems, with their fields placed below `prefix`."""
        return NodeClassError(*(replace(p, field=".".join(filter(None, (prefix, p.field)))) for p in self.problems))


def placed(where: str, findings: Iterable[F]) -> list[F]:
    """Each under the name of the class or stack that it is about."""
    return [replace(finding, place="/".join(filter(None, (where, finding.place)))) for finding in findings]


def raise_if_any(problems: Iterable[Problem]) -> None:
    if found := tuple(problems):
        raise NodeClassError(*found)


async def gather_all(work: Iterable[Awaitable[T]]) -> list[T]:
    """Run everything at once and to the end, so that one error can list every problem."""
    problems: list[Problem] = []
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
    """A hint with the nearest known name, if any is near."""
    by_folded = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower().replace("_", ""), by_folded, n=1)
    return f"Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


def suggest(word: str, known: Iterable[str]) -> str:
    """A hint with the nearest known name, or else all of them."""
    names = list(known)
    return guess(word, names) or (f"Use one of: {', '.join(names)}." if names else "")
