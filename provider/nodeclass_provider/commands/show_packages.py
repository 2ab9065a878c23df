"""How every report shows the packages that change between images."""

from __future__ import annotations

from collections.abc import Mapping

from nodeclass_provider.commands.show_images import UNKNOWN
from nodeclass_provider.output import Folded, Line, Table
from nodeclass_provider.output.document import Element
from nodeclass_provider.packages.difference import PackageChange
from nodeclass_provider.packages.versions import split
from nodeclass_provider.settings.image_names import read_name
from nodeclass_provider.stored.images import ImageRecord

# A builder's list has some 500 packages, and a review must fit a screen and a comment.
_NAMED_IN_BRIEF = 4
_MOST_FOLDED = 200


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


def image_identity(image: ImageRecord) -> dict[str, object]:
    return {"id": image.id or None, "name": image.name, "release": read_name(image.name).release}
