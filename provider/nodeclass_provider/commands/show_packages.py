"""How every report shows the packages and the advisories that change between images."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from nodeclass_provider.commands.show_images import UNKNOWN
from nodeclass_provider.output import Folded, Line, Table
from nodeclass_provider.output.document import Element
from nodeclass_provider.packages.advisories import AdvisoryChanges, AdvisoryMatch, counted
from nodeclass_provider.packages.difference import PackageChange
from nodeclass_provider.packages.versions import split
from nodeclass_provider.settings.image_names import read_name
from nodeclass_provider.stored.images import ImageRecord

# A builder's list has some 500 packages, and a review must fit a screen and a comment.
_NAMED_IN_BRIEF = 4
_MOST_FOLDED = 200
_WORST_SHOWN = 3
_CVES_SHOWN = 2


def package_blocks(packages: Mapping[PackageChange, str]) -> list[Element]:
    """Show the packages that matter in a table, and fold the rest away.

    Each package maps to the classes or images in which it changes, or to "" if it does in all.
    """
    rest = sorted(
        (p for p in packages if not p.matters), key=lambda p: not (p.change == "downgrade" or p.crosses_major)
    )
    leading = {package: where for package, where in packages.items() if package.matters}
    blocks: list[Element] = [package_table(leading)] if leading else []
    if rest:
        names = list(dict.fromkeys(package.name for package in rest))
        more = f" and {len(names) - _NAMED_IN_BRIEF} more" if len(names) > _NAMED_IN_BRIEF else ""
        brief = Line(f"Other packages: {', '.join(names[:_NAMED_IN_BRIEF])}{more}. `nodeclass diff` has them.")
        cut = [Line(f"And {len(rest) - _MOST_FOLDED} more.")] if len(rest) > _MOST_FOLDED else []
        table = package_table({package: packages[package] for package in rest[:_MOST_FOLDED]})
        blocks.append(Folded(f"Other packages ({len(names)})", [table, *cut], brief))
    return blocks


def package_data(package: PackageChange) -> dict[str, object]:
    return {"name": package.name, "old": package.old, "new": package.new, "change": package.change}


def package_table(packages: Mapping[PackageChange, str]) -> Table:
    columns = ["Package", "Old", "New", "Change"]
    rows = [[package.name, *_versions(package), package.change] for package in packages]
    if any(packages.values()):
        columns.append("In")
        for row, where in zip(rows, packages.values(), strict=True):
            row.append(where or "all")
    return Table(columns, rows)


def _versions(package: PackageChange) -> list[str]:
    """Return the old and new version. RPM's release number is left out, unless it is all that changes."""

    def shown(version: str | None) -> str:
        if not version:
            return UNKNOWN if package.change == "unknown" else "-"
        return version if package.change == "rebuild" else split(version)[0]

    return [shown(package.old), shown(package.new)]


def advisory_blocks(parts: Sequence[AdvisoryChanges], *, whole: bool = False) -> list[Element]:
    """Show the counts by severity and the worst few advisories, and fold the rest away unless `whole` is set."""
    found = AdvisoryChanges.combined(parts)
    kinds = (
        ("returns", "Brings back", found.returned),
        ("unknown", "Not known to keep the fix of", found.in_doubt),
        ("fixed", "Fixes", found.fixed),
    )
    counts = [f"{words} {counted(matches)}." for _, words, matches in kinds if matches]
    rows = [[match.id, match.severity, match.package, _cves(match), word] for word, _, each in kinds for match in each]
    columns = ["Advisory", "Severity", "Package", "CVEs", "Change"]
    shown = len(rows) if whole else _WORST_SHOWN
    blocks: list[Element] = [Line(" ".join(counts)), Table(columns, rows[:shown])] if rows else []
    if rest := rows[shown:]:
        cut = [Line(f"And {len(rest) - _MOST_FOLDED} more.")] if len(rest) > _MOST_FOLDED else []
        brief = Line(f"Other advisories: {len(rest)}. `nodeclass diff` has them.")
        blocks.append(Folded(f"Other advisories ({len(rest)})", [Table(columns, rest[:_MOST_FOLDED]), *cut], brief))
    return [*blocks, *map(Line.of, found.gaps)]


def _cves(match: AdvisoryMatch) -> str:
    more = f" +{len(match.cves) - _CVES_SHOWN}" if len(match.cves) > _CVES_SHOWN else ""
    return ", ".join(match.cves[:_CVES_SHOWN]) + more or "-"


def advisories_data(parts: Sequence[AdvisoryChanges]) -> dict[str, object]:
    found = AdvisoryChanges.combined(parts)
    lists = {"fixed": found.fixed, "returned": found.returned}
    return {key: [asdict(match) | {"cves": list(match.cves)} for match in matches] for key, matches in lists.items()}


def image_identity(image: ImageRecord) -> dict[str, object]:
    return {"id": image.id or None, "name": image.name, "release": read_name(image.name).release}
