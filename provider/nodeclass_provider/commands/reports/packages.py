"""How packages are shown: those that change between images, and the classes that run one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from nodeclass_provider.commands.reports.images import UNKNOWN
from nodeclass_provider.findings import Finding, placed
from nodeclass_provider.lifecycle.exposure import Exposure, Exposures, PackageMatch
from nodeclass_provider.output import Document, Folded, Line, Link, Section, Table
from nodeclass_provider.output.document import Element
from nodeclass_provider.packages.difference import Difference, PackageChange
from nodeclass_provider.packages.versions import split
from nodeclass_provider.settings.families import FAMILIES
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
    blocks: list[Element] = [_table(leading)] if leading else []
    if rest:
        names = list(dict.fromkeys(package.name for package in rest))
        more = f" and {len(names) - _NAMED_IN_BRIEF} more" if len(names) > _NAMED_IN_BRIEF else ""
        brief = Line(f"Other packages: {', '.join(names[:_NAMED_IN_BRIEF])}{more}. `nodeclass diff` has them.")
        cut = [Line(f"And {len(rest) - _MOST_FOLDED} more.")] if len(rest) > _MOST_FOLDED else []
        table = _table({package: packages[package] for package in rest[:_MOST_FOLDED]})
        blocks.append(Folded(f"Other packages ({len(names)})", [table, *cut], brief))
    return blocks


def package_data(package: PackageChange) -> dict[str, object]:
    return {"name": package.name, "old": package.old, "new": package.new, "change": package.change}


def _table(packages: Mapping[PackageChange, str]) -> Table:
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


def diff_report(old: ImageRecord, new: ImageRecord, found: Difference, notices: Sequence[Finding]) -> Document:
    facts = [read_name(image.name) for image in (old, new) if found.gaps]
    links = {
        family.release_notes(f.release): None for f in facts if f.release and (family := FAMILIES.get(f.family or ""))
    }
    blocks: list[Element] = [Line(f"Old: {old.name}"), Line(f"New: {new.name}")]
    blocks += [] if found.gaps else [_table(dict.fromkeys(found.packages, ""))]
    summary = [Line.of(notice) for notice in notices]
    summary += [Line(Link("Release notes", link)) for link in links]
    if not found.packages:
        summary.append(Line("No listed package changes."))
    data = {
        "old": _image_data(old),
        "new": _image_data(new),
        "packages": [package_data(package) for package in found.packages],
        "findings": [notice.to_plain() for notice in notices],
    }
    return Document("Packages", [Section("", blocks)], data, summary)


def _image_data(image: ImageRecord) -> dict[str, object]:
    return {"id": image.id or None, "name": image.name, "release": read_name(image.name).release}


def exposure_report(title: str, environments: Sequence[Exposures]) -> Document:
    classes = [(environment, found) for environment in environments for found in environment.classes]
    has_nodes = any(environment.context for environment in environments)
    columns = ["Stack", "Class", "Image", "Package", *(["Nodes"] if has_nodes else ())]
    sections = []
    for answer, heading in (("yes", "Run it"), ("unknown", "Not known")):
        rows = [
            [environment.name, found.name, *row][: len(columns)]
            for environment, found in classes
            if found.answer == answer
            for row in _rows(found)
        ]
        sections += [Section(heading, [Table(columns, rows)])] if rows else []
    answers = [found.answer for _, found in classes]
    counts = f"{answers.count('yes')} of {len(classes)}. Not known: {answers.count('unknown')}."
    summary = [Line(f"Classes that run it: {counts}")]
    if unread := [environment.name for environment in environments if environment.problems]:
        summary.append(Line(f"Not read, so not known either: {', '.join(unread)}.", "warning"))
    if unlinked := [
        environment.name for environment in environments if environment.classes and not environment.context
    ]:
        where = f" of {', '.join(unlinked)}" if has_nodes else ""
        summary.append(Line(f"This goes by what is deployed. The nodes{where} were not read.", "note"))
    data = {
        "classes": [_exposure_data(environment, found) for environment, found in classes if found.answer != "no"],
        "ruledOut": [{"stack": e.name, "name": found.name} for e, found in classes if found.answer == "no"],
        "read": [
            {"stack": e.name, "cluster": e.context, "findings": [f.to_plain() for f in (*e.problems, *e.notices)]}
            for e in environments
        ],
    }
    return Document(title, sections, data, summary)


def exposure_notices(environments: Sequence[Exposures]) -> list[Finding]:
    """Why something is not known, once for each cause."""
    sightings = [each for environment in environments for found in environment.classes for each in found.sightings]
    gaps = [each.contents.gap for each in sightings if each.contents.gap]
    return [*dict.fromkeys(gaps), *(n for each in environments for n in placed(each.name, each.notices))]


def _rows(found: Exposure) -> Iterable[list[str]]:
    """Architectures that agree share a row. A class that only its unread nodes put in doubt shows what is deployed."""
    rows: dict[tuple[str, str], dict[str, int | None]] = {}
    for each in [each for each in found.sightings if each.answer != "no"] or found.sightings:
        label = read_name(each.image.name).release or each.image.name
        version = each.version or (UNKNOWN if each.answer == "unknown" else "none")
        key = label + ("" if each.is_deployed else " (not deployed)"), f"{each.query.package} {version}"
        rows.setdefault(key, {})[each.image.id] = each.nodes
    for key, counts in rows.items():
        yield [*key, UNKNOWN if None in counts.values() else str(sum(filter(None, counts.values())))]


def _exposure_data(environment: Exposures, found: Exposure) -> dict[str, object]:
    return {
        "stack": environment.name,
        "name": found.name,
        "runs": found.answer,
        "images": [_sighting_data(each) for each in found.sightings],
        "findings": [gap.to_plain() for gap in dict.fromkeys(s.contents.gap for s in found.sightings) if gap],
    }


def _sighting_data(each: PackageMatch) -> dict[str, object]:
    asked = {"query": each.query.text, "package": each.query.package, "version": each.version, "runs": each.answer}
    return {**_image_data(each.image), **asked, "deployed": each.is_deployed, "nodes": each.nodes}
