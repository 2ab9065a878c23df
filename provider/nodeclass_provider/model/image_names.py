"""What an image's name tells. EC2 has no field for family, variant or Kubernetes version, so this is all there is."""

from __future__ import annotations

import re
from dataclasses import dataclass

from nodeclass_provider.model.families import STANDARD

_VERSION = r"(?P<kubernetes>1\.[0-9]{2})"
_DATE = r"(?P<release>v[0-9]{8})"
# Not anchored, as copies often wrap the original name in a prefix or suffix.
_PUBLISHED = (
    ("AL2023", rf"amazon-eks-node-al2023-(?:x86_64|arm64)-(?P<variant>[a-z]+)(?:-[0-9]{{3}})?-{_VERSION}-{_DATE}"),
    ("AL2", rf"amazon-eks-(?:arm64-|(?P<variant>gpu)-)?node-{_VERSION}-{_DATE}"),
    (
        "Bottlerocket",
        rf"bottlerocket-aws-k8s-{_VERSION}(?:-(?P<variant>[a-z-]+))?-(?:x86_64|aarch64)"
        r"-(?P<release>v[0-9]+\.[0-9]+\.[0-9]+)",
    ),
    (
        "Windows",
        rf"Windows_Server-(?P<year>[0-9]{{4}})-English-(?P<variant>Core|Full)-EKS_Optimized-{_VERSION}"
        r"-(?P<release>[0-9]{4}\.[0-9]{2}\.[0-9]{2})",
    ),
)
_PUBLISHED_PATTERNS = [(family, re.compile(pattern)) for family, pattern in _PUBLISHED]
_FAMILY_WORDS = {"al2023": "AL2023", "al2": "AL2", "bottlerocket": "Bottlerocket", "ubuntu": "Ubuntu"}
_VARIANT_WORDS = {"gpu": "nvidia", "nvidia": "nvidia", "neuron": "neuron", "core": STANDARD}
_KUBERNETES_WORDS = {"eks", "k8s", "kube", "kubernetes", *_FAMILY_WORDS}
_DENIED = re.compile(r"(?<![a-z0-9])(?:no|non|not|without)[^a-z0-9]?(gpu|nvidia|neuron|fips)(?![a-z0-9])")
_LONE_VERSION = re.compile(r"(?<![0-9.])1\.[2-9][0-9](?![0-9]|\.[0-9])")


@dataclass(frozen=True, slots=True)
class NameFacts:
    """None wherever the name does not say."""

    family: str | None = None
    variant: str | None = None
    kubernetes: str | None = None
    release: str | None = None
    fips: bool | None = None
    """Of a private name. Any family can be built for FIPS, so there it is no part of the variant."""


def read_name(name: str) -> NameFacts:
    for family, pattern in _PUBLISHED_PATTERNS:
        if match := pattern.search(name):
            variant = (match["variant"] or STANDARD).lower()
            year = match.groupdict().get("year", "")
            return NameFacts(family + year, _VARIANT_WORDS.get(variant, variant), match["kubernetes"], match["release"])
    return _read_private_name(name)


def _read_private_name(name: str) -> NameFacts:
    denied = set(_DENIED.findall(name.lower()))
    words = set(re.split(r"[^a-z0-9]+", _DENIED.sub("", name.lower())))
    accelerators = {_VARIANT_WORDS[word] for word in words & {"gpu", "nvidia", "neuron"}}
    # 1.33 may be anybody's version number, unless the name is plainly that of a node image.
    versions = set(_LONE_VERSION.findall(name)) if words & _KUBERNETES_WORDS else set()
    return NameFacts(
        family=only({_FAMILY_WORDS[word] for word in words & _FAMILY_WORDS.keys()}),
        variant=STANDARD if "gpu" in denied and not accelerators else only(accelerators),
        kubernetes=only(versions),
        fips=False if "fips" in denied else "fips" in words or None,
    )


def only(values: set[str | None] | set[str]) -> str | None:
    """The value that all agree on, if there is one."""
    return next(iter(values)) if len(values) == 1 else None
