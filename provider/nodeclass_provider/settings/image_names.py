"""Reads an image's family, variant, Kubernetes version and release from its name. EC2 has no field for these."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

from nodeclass_provider.settings.families import STANDARD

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
_NEGATED_WORD = re.compile(r"(?<![a-z0-9])(?:no|non|not|without)[^a-z0-9]?(gpu|nvidia|neuron|fips)(?![a-z0-9])")

_MARK = r"(?<![a-z])(?:eks|k8s|kube|kubelet|kubernetes)"
_MINOR = r"(?P<minor>[1-9][0-9])(?![0-9])"
# Words that have no version of their own, so that a number after them still belongs to what came before.
_FILLER = (
    r"(?:[^a-z0-9]+(?:nodes?|workers?|optimi[sz]ed|ami|image|base|golden|custom|hardened|standard|minimal|linux|pro"
    r"|gpu|nvidia|neuron|fips|cis|stig|x86[-_]64|amd64|arm64|aarch64|al2|al2023|ubuntu|windows"
    r"|2[0-9]\.?04|20[12][0-9]))*"
)
_MARKED_VERSIONS = (
    re.compile(rf"{_MARK}[^a-z0-9]*(?:v|ver|version)?[^a-z0-9]?1[._-]{_MINOR}"),
    re.compile(rf"{_MARK}v?1{_MINOR}"),
)
# Likely, though the number could be the builder's own. Bottlerocket is no such mark: its own versions are 1.x too.
_LIKELY_VERSIONS = (
    re.compile(rf"{_MARK}{_FILLER}[^a-z0-9]+v?1[._-]{_MINOR}"),
    re.compile(rf"(?<![a-z])(?:k8s|kube|kubelet|kubernetes|eks(?=.1..[^0-9]))[^a-z0-9]v?1{_MINOR}"),
    re.compile(rf"(?<![0-9.])1[._]{_MINOR}(?:\.[0-9]+)?[^a-z0-9]*{_MARK}(?![a-z])"),
    re.compile(rf"(?<![a-z0-9])(?:al2023|al2|ubuntu){_FILLER}[^a-z0-9]+v?1\.{_MINOR}(?!\.[0-9])"),
)
_BOTTLEROCKET_VERSION = re.compile(r"(?<=bottlerocket)[^a-z0-9]*(?:os[^a-z0-9]*)?v?1[._-][0-9]+(?:\.[0-9]+)?")
ARCHITECTURE_WORD = re.compile(
    r"(?<![a-z0-9])(?:x86[-_]?64|amd64|x86|x64|(?P<arm>arm64|aarch64|arm|graviton))(?![a-z0-9])"
)
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")

_NEVER_A_NODE = (
    ("a Bottlerocket build for ECS", r".*bottlerocket-aws-ecs-[0-9].*"),
    ("a Bottlerocket development build", r".*bottlerocket-aws-dev-(?:x86_64|aarch64)-v.*"),
)
# Whole names only: an image that was built on one of these often starts with its name.
_AMAZON_LINUX = (
    r"(?:al202[0-9]|amzn2?)-ami-{}(?:[a-z0-9.]+-)*[0-9.]*20[0-9.]{{6,}}(?:-kernel-[0-9.]+)?-(?:x86_64|arm64)"
)
_FOR_ECS = (
    ("an image for ECS", _AMAZON_LINUX.format("ecs-") + "(?:-ebs)?"),
    ("an image for ECS", r"Windows_Server-[0-9]{4}-English-(?:Core|Full)-ECS_Optimized-[0-9.]+"),
)
_STOCK = (
    ("plain Amazon Linux", _AMAZON_LINUX.format("") + "(?:-ebs|-gp2)?"),
    ("plain Windows Server", r"Windows_Server-[0-9]{4}-[A-Za-z_]+-(?:Core|Full)-(?:Base|Containers\w*|SQL\w*)-[0-9.]+"),
    ("plain Ubuntu", r"ubuntu(?:-minimal|-pro-server|-pro-minimal)?/images/[a-z0-9-]+/ubuntu-[a-z0-9.-]+-[0-9.]{8,}"),
)


@dataclass(frozen=True, slots=True)
class NameFacts:
    """What an image's name says about it. A field is None where the name does not say."""

    family: str | None = None
    variant: str | None = None
    kubernetes: str | None = None
    release: str | None = None
    fips: bool | None = None
    """Of a private name. Any family can be built for FIPS, so there it is no part of the variant."""
    kubernetes_is_a_guess: bool = False
    """The name has a number where a Kubernetes version usually stands, but does not say that it is one."""


@lru_cache(maxsize=1024)  # Each check of each class asks again.
def read_name(name: str) -> NameFacts:
    """Parse an image's name: exactly if it contains one of AWS's, and otherwise by the words in it."""
    for family, pattern in _PUBLISHED_PATTERNS:
        if match := pattern.search(name):
            variant = (match["variant"] or STANDARD).lower()
            year = match.groupdict().get("year", "")
            return NameFacts(family + year, _VARIANT_WORDS.get(variant, variant), match["kubernetes"], match["release"])
    return _read_private_name(name)


def _read_private_name(name: str) -> NameFacts:
    denied = set(_NEGATED_WORD.findall(name.lower()))
    words = set(re.split(r"[^a-z0-9]+", _NEGATED_WORD.sub("", name.lower())))
    accelerators = {_VARIANT_WORDS[word] for word in words & {"gpu", "nvidia", "neuron"}}
    plain = _BOTTLEROCKET_VERSION.sub("", _CAMEL_HUMP.sub("-", name).lower())
    marked = _versions(plain, _MARKED_VERSIONS)
    versions = marked or _versions(plain, _LIKELY_VERSIONS)
    return NameFacts(
        family=only({_FAMILY_WORDS[word] for word in words & _FAMILY_WORDS.keys()}),
        variant=STANDARD if "gpu" in denied and not accelerators else only(accelerators),
        kubernetes=only(versions),
        fips=False if "fips" in denied else "fips" in words or None,
        kubernetes_is_a_guess=len(versions) == 1 and not marked,
    )


def _versions(name: str, patterns: tuple[re.Pattern[str], ...]) -> set[str]:
    return {f"1.{match['minor']}" for pattern in patterns for match in pattern.finditer(name)}


def architectures_in(text: str) -> set[str]:
    """Return the architectures that a text mentions."""
    return {"arm64" if match["arm"] else "amd64" for match in ARCHITECTURE_WORD.finditer(text.lower())}


def without_kubelet(name: str, ami_family: str | None) -> str | None:
    """Return what kind of image this is if it is known to have no kubelet, and otherwise None.

    `Custom` user data may install a kubelet on a stock image.
    """
    kinds = [*_NEVER_A_NODE]
    if not re.search(_MARK, name.lower()):
        kinds += _FOR_ECS if ami_family in (None, "Custom") else (*_FOR_ECS, *_STOCK)
    return next((kind for kind, pattern in kinds if re.fullmatch(pattern, name)), None)


def only(values: set[str | None] | set[str]) -> str | None:
    """Return the set's single value, or None if it has none or several."""
    return next(iter(values)) if len(values) == 1 else None
