"""Parses `updateinfo.xml`, the format of Amazon Linux's and Bottlerocket's advisory feeds."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from nodeclass_provider.packages.source import PACKAGE_NAME, SEVERITIES, VERSION, Advisory
from nodeclass_provider.packages.versions import compare_builds

CVE = re.compile(r"CVE-[0-9]{4}-[0-9]{4,12}")
ADVISORY_ID = re.compile(r"(?:ALAS[A-Z0-9.+_-]{0,60}-[0-9]{4}-[0-9]{1,6}|(?:BRSA|GHSA)-[A-Z0-9-]{4,40})", re.I)

_SEVERITY_SPELLINGS = {"high": "important", "moderate": "medium"}
_KIT_LINK = re.compile(r".*/(bottlerocket-[a-z]+-kit)/blob/[^/]+/advisories/([0-9]{1,4}(?:\.[0-9]{1,4}){2})/(.+)\.toml")
_ANY_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9.+:_-]{0,79}")
_LARGEST_ENTRY = 4 * 2**20


class InvalidFeed(Exception):
    """Says why a document is no feed. The message is worded to follow the document's name."""


def read_updateinfo(chunks: Iterable[bytes]) -> list[Advisory]:
    """Parse a feed, or raise `InvalidFeed`. Only a few entries are in memory as XML at any time."""
    # This is `iterparse` without its event for each element, which would double the time.
    builder = TreeBuilder()
    document = builder.start("document", {})
    parser = XMLParser(target=builder)
    found: list[Advisory | None] = []
    unfinished_bytes = 0
    try:
        for chunk in chunks:
            if not len(document) and b"<!DOCTYPE" in chunk:
                raise InvalidFeed("is no advisory feed")
            parser.feed(chunk)
            unfinished_bytes += len(chunk)
            if len(document) and len(updates := _updates(document)) > 1:
                found += map(_advisory, updates[:-1])
                del updates[:-1]
                unfinished_bytes = 0
            if unfinished_bytes > _LARGEST_ENTRY:
                raise InvalidFeed(f"has an entry of more than {_LARGEST_ENTRY // 2**20} MiB")
        parser.close()
    except (ParseError, ValueError, LookupError):  # The last two come from an encoding that expat lacks.
        raise InvalidFeed("is not well-formed XML") from None
    found += map(_advisory, _updates(document))
    return [advisory for advisory in found if advisory]


def _updates(document: Element) -> Element:
    if document[0].tag != "updates":
        raise InvalidFeed("is no advisory feed")
    return document[0]


def _advisory(update: Element) -> Advisory | None:
    """Read one entry, or return None if it is about nothing that an EKS image has."""
    advisory_id = (update.findtext("id") or "").strip()
    if update.tag != "update" or len(update.findall("id")) != 1 or not _ANY_ID.fullmatch(advisory_id):
        raise InvalidFeed("has an entry without an id")
    if not (family := _family(advisory_id)):
        if update.get("type", "security") == "security" and not ADVISORY_ID.fullmatch(advisory_id):
            # To pass over it could hide the one advisory of a CVE that an image is exposed to.
            raise InvalidFeed(f"has an entry, {advisory_id}, that is neither Amazon Linux's nor Bottlerocket's")
        return None
    cves, kit, may_lack_cves = [], None, False
    for reference in update.iter("reference"):
        name, kind = reference.get("id", "").strip().upper(), reference.get("type")
        if CVE.fullmatch(name):
            cves.append(name)
        elif kind in ("cve", None):
            may_lack_cves = True
        elif (link := _KIT_LINK.fullmatch(reference.get("href", ""))) and link[3] == advisory_id:
            kit = link[1], link[2]
    severity = (update.findtext("severity") or "").strip().lower()
    severity = _SEVERITY_SPELLINGS.get(severity, severity)
    return Advisory(
        advisory_id,
        family,
        severity if severity in SEVERITIES else "unknown",
        tuple(dict.fromkeys(cves)),
        _fixes(update, family),
        _issued(update),
        kit,
        may_lack_cves,
    )


def _family(advisory_id: str) -> str | None:
    """Return the family that an id belongs to. Live patches and other versions of Amazon Linux have none."""
    if advisory_id.startswith(("BRSA-", "GHSA-")):
        return "Bottlerocket"
    if "LIVEPATCH" in advisory_id:
        return None
    if advisory_id.startswith("ALAS2023"):
        return "AL2023"
    # AL2's extras are spelt both ALAS2DOCKER and ALASDOCKER.
    return "AL2" if re.match(r"ALAS(?:2-|2?[A-Z])", advisory_id) else None


def _fixes(update: Element, family: str) -> dict[str, str | None]:
    """Return each package's fixed build. Epochs are left out, as no source tells those of an image."""
    builds: dict[tuple[str | None, str | None], str | None] = {}
    fixes: dict[str, str | None] = {}
    rows = ((each.get("name", ""), each.get("version"), each.get("release")) for each in update.iter("package"))
    for name, version, release in dict.fromkeys(rows):
        if "-debug" in name or name.startswith("kernel-livepatch-"):
            continue
        if (version, release) not in builds:
            text = f"{version}-{release}"
            is_readable = version and release and version[0].isdigit() and VERSION.fullmatch(text)
            builds[version, release] = text if is_readable else None
        build = builds[version, release]
        if family == "Bottlerocket":
            name = name.removeprefix("bottlerocket-")
        if name not in fixes:
            if not PACKAGE_NAME.fullmatch(name):
                return {}  # It may be the one package that the image has.
            fixes[name] = build
        elif (other := fixes[name]) != build:
            fixes[name] = other and build and (build if compare_builds(build, other) > 0 else other)
    return fixes


def _issued(update: Element) -> date | None:
    if (issued := update.find("issued")) is not None:
        with suppress(ValueError):
            return date.fromisoformat(issued.get("date", "")[:10])
    return None
