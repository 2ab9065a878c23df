"""Parses the entries of `exclude`: releases, AMI ids and image names.

A mistyped release or id is refused, and never taken for a name.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from nodeclass_provider.settings.families import FAMILIES, parse_any_release
from nodeclass_provider.settings.scalars import IMAGE_ID, InvalidValue, kind_of, stripped

_FORMS = "Write a release (v20261101, v1.52.0, 2026.11.10), an id (ami-…) or an image's whole name."
_NAME = re.compile(r"[A-Za-z0-9()\[\] ./'@_-]{3,128}")  # EC2's rule
_TRUNCATED_ID = re.compile(r"ami-(?:[0-9a-f]{1,7}|[0-9a-f]{9,16})")  # An id has 8 digits or 17.
_EKS_RELEASE_VERSION = re.compile(r"v?1\.[0-9]+\.[0-9]+-(20[0-9]{6})")
_PREFIXES = "|".join(["release", *(family.alias for family in FAMILIES.values())])
_TYPO = re.compile(
    "|".join(
        (
            r"ami[-_ ]*[0-9a-z]*",
            r"ami-(?:[0-9a-f]{8}|[0-9a-f]{17})[ .].*",
            r"[a-z]{0,4}[-_ ]?[0-9a-f]{15,}",
            r"@?v?[-_. ]?[0-9][0-9._/ -]*",
            r"[a-z]{0,2}[0-9][0-9a-z]{5,9}",
            r"v[0-9][0-9a-z]*",
            r"[a-z]{0,2}[0-9]+(\.[0-9a-z]+)+(-[0-9a-f]*)?",
            rf"({_PREFIXES})(@.*|[-_ ]v[0-9.]+| [0-9.]+)",
            r"latest|recommended",
            # AWS's names less their start, their Kubernetes version or their commit, or with an owner in front.
            r"(al2023-)?((x86_64|arm64)-[a-z]+-)?1\.[0-9]{2}(\.[0-9]+)?-v[0-9]{8}",
            r"amazon-eks-(arm64-|gpu-)?node(-al2023)?(-x86_64|-arm64)?(-standard|-nvidia|-neuron)?-v[0-9]{8}",
            r"bottlerocket-aws-k8s-1\.[0-9]{2}(-[a-z-]+)?-(x86_64|aarch64)-v[0-9.]+",
            r"(amazon|[0-9]{12})/.*",
        )
    )
)


def parse_exclusion(value: object) -> str:
    """Return an entry of `exclude` in its normal spelling, or raise `InvalidValue`."""
    # An unquoted 20261101 arrives as a number, and can only have been that.
    text = str(value) if type(value) is int else stripped(value)
    folded = text.lower()
    if _TRUNCATED_ID.fullmatch(folded):
        raise InvalidValue(
            f"{value!r} is not a whole AMI id", "An id has 17 digits after ami-, or 8 if it is very old."
        )
    if (match := _EKS_RELEASE_VERSION.fullmatch(folded)) and (release := parse_any_release(match[1])):
        raise InvalidValue(f"{value!r} is a node group's release version, not a release", f"Write {release}.")
    if found := folded if IMAGE_ID.fullmatch(folded) else parse_any_release(folded):
        return found
    if any(re.fullmatch(family.release_form, folded) for family in FAMILIES.values()):
        raise InvalidValue(f"{value!r} is not a release, as there is no such date", "Check its year, month and day.")
    if "*" in text or "?" in text:
        raise InvalidValue(f"{kind_of(value)} has a wildcard, which exclude does not take", _FORMS)
    if not can_be_listed(text):
        raise InvalidValue(f"{kind_of(value)} is neither a release nor an AMI id, nor a valid image name", _FORMS)
    return text


def can_be_listed(name: str) -> bool:
    """Return whether `exclude` reads this text as an image's name.

    An image that is named like a release or an id must be listed by its id.
    """
    folded = name.lower()
    if not _NAME.fullmatch(name) or name != name.strip() or parse_any_release(folded):
        return False
    return not (_TYPO.fullmatch(folded) or all(map(_TYPO.fullmatch, folded.split())))


def ids_and_names(entries: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split entries into AMI ids and image names, and leave releases out."""
    ids = [entry for entry in entries if IMAGE_ID.fullmatch(entry)]
    return ids, [entry for entry in entries if entry not in ids and not parse_any_release(entry)]
