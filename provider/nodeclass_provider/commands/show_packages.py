"""How packages are shown: those that change between images, and the classes that run one."""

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
    """What matters, and the rest folded. Each comes with where it applies, or "" for everywhere."""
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
    is_narrowed = any(packages.values())
    rows = [
        [package.name, *_versions(package), package.change, *([where or "all"] if is_narrowed else ())]
        for package, where in packages.items()
    ]
    return Table(["Package", "Old", "New", "Change", *(["In"] if is_narrowed else ())], rows)


def _versions(package: PackageChange) -> list[str]:
    """RPM's release is noise, unless it is all that changes."""
    none = UNKNOWN if package.change == "unknown" else "-"
    return [(v if package.change == "rebuild" else split(v)[0]) if v else none for v in (package.old, package.new)]


def image_identity(image: ImageRecord) -> dict[str, object]:
    return {"id": image.id or None, "name": image.name, "release": read_name(image.name).release}
