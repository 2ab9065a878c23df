"""The EKS image families: their variants, SSM parameters, image names, releases and user data formats."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import ClassVar, Literal

from nodeclass_provider.settings.scalars import ARCHITECTURES

STANDARD = "standard"
VARIANTS = (STANDARD, "nvidia", "neuron", "fips", "nvidia-fips", "full")
AMI_FAMILIES = ("AL2023", "AL2", "Bottlerocket", "Windows2019", "Windows2022", "Windows2025", "Custom")
LAST_AL2_KUBERNETES = "1.32"
# The AL2 and AL2023 releases that the changelog of awslabs/amazon-eks-ami marks as recalled or abandoned. Neither EC2
# nor SSM is known to mark them. An addition changes what floating classes get, so it needs an upgrade step.
WITHDRAWN = frozenset({"v20220513", "v20221027", "v20230211", "v20260128", "v20260311"})


UserDataFormat = Literal["al2023", "al2", "ubuntu", "bottlerocket", "windows"]

FAMILY_FORMATS: Mapping[str, UserDataFormat] = {
    "AL2023": "al2023",
    "AL2": "al2",
    "Bottlerocket": "bottlerocket",
    "Windows2019": "windows",
    "Windows2022": "windows",
    "Windows2025": "windows",
}


@dataclass(frozen=True)
class Build:
    """One of the images that make up a release."""

    variant: str
    architecture: str

    @property
    def cpu(self) -> str:
        """The architecture as AWS spells it."""
        return "x86_64" if self.architecture == "amd64" else self.architecture


class Family(ABC):
    """Describes how AWS names and publishes the images of one `amiFamily`."""

    builds: ClassVar[Mapping[str, tuple[str, ...]]]
    """The architectures of each variant."""
    served_by: ClassVar[Mapping[str, str]] = {}
    """Variants with no image of their own, and the variant whose image serves them."""
    in_karpenter_alias: ClassVar[tuple[str, ...]] = ()
    """The variants that Karpenter's own dated alias covers."""
    release_form: ClassVar[str]
    release_example: ClassVar[str]
    releases_are_dates: ClassVar[bool] = True

    def __init__(self, name: str) -> None:
        self.name = name
        self.alias = name.lower()

    @abstractmethod
    def parameter(self, build: Build, kubernetes: str, release: str | None) -> str | None:
        """Return the public SSM parameter of a release, or of the recommended one, or None if AWS keeps none."""

    @abstractmethod
    def image_name(self, build: Build, kubernetes: str, release: str) -> str:
        """Return the image's name as an EC2 pattern. `release` may be `*`."""

    def release_notes(self, release: str) -> str:
        """Return the URL of a release's notes."""
        return f"https://github.com/awslabs/amazon-eks-ami/releases/tag/{release}"

    def parse_release(self, text: str) -> str | None:
        """Return the release in its normal spelling, or None if the text is no release of this family."""
        match = re.fullmatch(self.release_form, text)
        if not match or (self.releases_are_dates and not _is_a_date(match[1])):
            return None
        return f"{'v' if self.release_example.startswith('v') else ''}{match[1]}"

    def image_variant(self, variant: str) -> str:
        """Return the variant whose image serves this one, which is usually itself."""
        return self.served_by.get(variant, variant)


def _is_a_date(text: str) -> bool:
    try:
        return 2018 <= date.fromisoformat(text.replace(".", "")).year < 2100  # EKS began in 2018
    except ValueError:
        return False


class _AL2023(Family):
    builds: ClassVar = {STANDARD: ARCHITECTURES, "nvidia": ARCHITECTURES, "neuron": ("amd64",)}
    in_karpenter_alias: ClassVar[tuple[str, ...]] = (STANDARD, "nvidia", "neuron")
    release_form = r"v?([0-9]{8})"
    release_example = "v20261101"

    def parameter(self, build: Build, kubernetes: str, release: str | None) -> str:
        leaf = self.image_name(build, kubernetes, release) if release else "recommended"
        return f"/aws/service/eks/optimized-ami/{kubernetes}/{self._folder(build)}/{leaf}/image_id"

    def _folder(self, build: Build) -> str:
        return f"amazon-linux-2023/{build.cpu}/{build.variant}"

    def image_name(self, build: Build, kubernetes: str, release: str) -> str:
        return f"amazon-eks-node-al2023-{build.cpu}-{build.variant}-{kubernetes}-{release}"


class _AL2(_AL2023):
    builds: ClassVar = {STANDARD: ARCHITECTURES, "nvidia": ("amd64",), "neuron": ("amd64",)}
    served_by: ClassVar = {"neuron": "nvidia"}
    in_karpenter_alias = (STANDARD, "nvidia")

    def _folder(self, build: Build) -> str:
        return f"amazon-linux-2{self._flavour(build)}"

    def image_name(self, build: Build, kubernetes: str, release: str) -> str:
        return f"amazon-eks{self._flavour(build)}-node-{kubernetes}-{release}"

    @staticmethod
    def _flavour(build: Build) -> str:
        if build.variant != STANDARD:
            return "-gpu"
        return "-arm64" if build.architecture == "arm64" else ""


class _Bottlerocket(Family):
    builds: ClassVar = {
        **dict.fromkeys((STANDARD, "nvidia", "fips", "nvidia-fips"), ARCHITECTURES),
        "neuron": ("amd64",),
    }
    served_by: ClassVar = {"neuron": STANDARD}
    in_karpenter_alias = (STANDARD, "nvidia")
    release_form = r"v?([0-9](?:\.(?:0|[1-9][0-9]*)){2})(?:-[0-9a-f]{7,})?"
    releases_are_dates = False
    release_example = "v1.52.0"

    def parameter(self, build: Build, kubernetes: str, release: str | None) -> str:
        leaf = release.removeprefix("v") if release else "latest"
        return f"/aws/service/bottlerocket/{self._stem(build, kubernetes)}/{build.cpu}/{leaf}/image_id"

    def image_name(self, build: Build, kubernetes: str, release: str) -> str:
        cpu = "aarch64" if build.architecture == "arm64" else build.cpu
        return f"bottlerocket-{self._stem(build, kubernetes)}-{cpu}-{release}-*"

    def release_notes(self, release: str) -> str:
        return f"https://github.com/bottlerocket-os/bottlerocket/releases/tag/{release}"

    def _stem(self, build: Build, kubernetes: str) -> str:
        variant = self.image_variant(build.variant)
        return f"aws-k8s-{kubernetes}" + ("" if variant == STANDARD else f"-{variant}")


class _Windows(Family):
    builds: ClassVar = {STANDARD: ("amd64",), "full": ("amd64",)}
    release_form = r"v?([0-9]{4}\.[0-9]{2}\.[0-9]{2})"
    release_example = "2026.11.10"

    def parameter(self, build: Build, kubernetes: str, release: str | None) -> str | None:
        return None if release else f"/aws/service/ami-windows-latest/{self._stem(build, kubernetes)}/image_id"

    def image_name(self, build: Build, kubernetes: str, release: str) -> str:
        return f"{self._stem(build, kubernetes)}-{release}"

    def release_notes(self, release: str) -> str:
        return "https://docs.aws.amazon.com/eks/latest/userguide/eks-ami-versions-windows.html"

    def _stem(self, build: Build, kubernetes: str) -> str:
        edition = "Core" if build.variant == STANDARD else "Full"
        return f"Windows_Server-{self.name.removeprefix('Windows')}-English-{edition}-EKS_Optimized-{kubernetes}"


FAMILIES: Mapping[str, Family] = {
    family.name: family
    for family in (
        _AL2023("AL2023"),
        _AL2("AL2"),
        _Bottlerocket("Bottlerocket"),
        *(_Windows(f"Windows{year}") for year in (2019, 2022, 2025)),
    )
}


def parse_any_release(text: str) -> str | None:
    """Return the release in its normal spelling, or None if the text is no release of any family."""
    return next(filter(None, (family.parse_release(text) for family in FAMILIES.values())), None)


def release_order(release: str) -> tuple[int, ...]:
    """Return a key that sorts the releases of one family, oldest first."""
    return tuple(int(number) for number in re.findall(r"[0-9]+", release))


def format_of(family: str, stated: str | None) -> str | None:
    """Return the format of a class's user data, or None if neither its family nor `userDataFormat` tells."""
    # Karpenter has no family for Ubuntu, whose EKS images take AL2's bootstrap call.
    return stated if (family, stated) == ("AL2", "ubuntu") else FAMILY_FORMATS.get(family, stated)
