"""Parses and answers queries such as `runc<1.3.3`, written as an advisory would, and parses ids of advisories."""

from __future__ import annotations

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from nodeclass_provider.findings import Finding, NodeClassError, guess
from nodeclass_provider.packages.source import VERSION, Contents, common_name
from nodeclass_provider.packages.updateinfo import ADVISORY_ID, CVE
from nodeclass_provider.packages.versions import compare_versions, segments, split

Answer = Literal["yes", "no", "unknown"]

_OPERATORS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_QUERY = re.compile(r"\s*([A-Za-z0-9][A-Za-z0-9._+-]*)\s*(.*)", re.DOTALL)
_BOUND = re.compile(rf"\s*({'|'.join(_OPERATORS)})\s*v?([0-9]\S*?)(?:\.[*xX])?\s*")


@dataclass(frozen=True)
class Query:
    """A package, and the range of its versions that is asked about."""

    text: str
    package: str
    bounds: Sequence[tuple[str, str]]
    """All must hold. With none, any version will do."""

    @classmethod
    def parse(cls, text: str) -> Query:
        query = _QUERY.fullmatch(text)
        found = [_BOUND.fullmatch(part) for part in query[2].split(",")] if query and query[2] else []
        bounds = [(bound[1], bound[2]) for bound in found if bound and VERSION.fullmatch(bound[2])]
        if not query or len(bounds) < len(found):
            hint = "Write runc, 'runc<1.3.3' or 'runc>=1.3,<1.3.3', in quotes for the shell."
            raise NodeClassError.of("--package", f"{text!r} is not a package with versions", hint, code="invalid-value")
        name = query[1]
        if (package := common_name(name)) != name:
            bounds.append(("=", name.removeprefix(package)))
        return cls(text.strip(), package, bounds)

    def answer(self, contents: Contents) -> tuple[Answer, str | None]:
        """Return whether an image has the package in that range, and the version that it has."""
        # Or `RunC` would be ruled out by a list that has runc.
        names = {name.lower(): name for name in (*contents.absent, *contents.versions)}
        name = self.package if self.package in contents.versions else names.get(self.package.lower(), self.package)
        if not (version := contents.versions.get(name)):
            return "no" if contents.lacks(name) else "unknown", None
        answers = {_meets(version, *bound) for bound in self.bounds}
        if False in answers:
            return "no", version
        return "unknown" if None in answers else "yes", version


@dataclass(frozen=True)
class AdvisoryQuery:
    """A CVE or an advisory that is asked about."""

    text: str

    @classmethod
    def parse(cls, text: str) -> AdvisoryQuery:
        name = text.strip().upper()
        if not (CVE.fullmatch(name) or ADVISORY_ID.fullmatch(name)):
            hint = "Write one like CVE-2025-31133, ALAS2023-2025-1286 or BRSA-qflqp6rcsegb."
            raise NodeClassError.of("--advisory", f"{text!r} is no CVE or advisory", hint, code="invalid-value")
        return cls(name[:5] + name[5:].lower() if name.startswith(("BRSA-", "GHSA-")) else name)


def _meets(found: str, sign: str, bound: str) -> bool | None:
    """Return whether a version meets a bound, or None if that depends on an RPM release that is not known."""
    (version, release), (wanted_version, wanted_release) = split(found), split(bound)
    if not wanted_release:
        return bool(_OPERATORS[sign](_compare_as_far(version, wanted_version), 0))
    if not (order := compare_versions(version, wanted_version)) and not release:
        return None
    return bool(_OPERATORS[sign](order or _compare_as_far(release, wanted_release), 0))


def _compare_as_far(found: str, bound: str) -> int:
    """Compare only as many segments as the bound has.

    `1.7` stands for every 1.7.x, but not for a pre-release of 1.7.
    """
    parts, length = segments(found), len(segments(bound))
    return compare_versions(found if parts[length : length + 1] == ["~"] else ".".join(parts[:length]), bound)


def unlisted(query: Query, lists: Sequence[Contents]) -> Finding | None:
    """Return a warning if no image lists the package, so that a misspelt name is not taken for "not affected"."""
    names = {name for contents in lists for name in (*contents.versions, *contents.absent)}
    if not names or query.package.lower() in {name.lower() for name in names}:
        return None
    containing = sorted(name for name in names if query.package.lower() in name.lower())[:4]
    hint = f"There are: {', '.join(containing)}." if containing else guess(query.package, names)
    message = f"no image lists a package named {query.package}. {hint}".strip()
    return Finding.warning("--package", message, code="package-not-listed", facts={"package": query.package})
