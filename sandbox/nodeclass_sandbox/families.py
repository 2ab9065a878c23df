"""How AWS names each family's images, who owns them, and under which public parameters they appear."""

import json
import re
from abc import ABC, abstractmethod
from datetime import date, timedelta

from nodeclass_sandbox.state import Build, digest

KUBERNETES = ("1.31", "1.32", "1.33", "1.34")


class Family(ABC):
    kubernetes: tuple[str, ...] = KUBERNETES
    """The versions published unless others are asked for."""
    platform: str | None = None
    example: str
    _date_format: str

    @abstractmethod
    def kinds(self, release: str) -> list[tuple[str, str]]:
        """Architectures and variants."""

    @abstractmethod
    def image_name(self, build: Build) -> str: ...

    @abstractmethod
    def parameters(self, build: Build, image_id: str, *, recommended: bool) -> dict[str, str]:
        """Values by path below ``/aws/service/``: those that follow the recommendation, or the release's own."""

    @abstractmethod
    def owner(self, region: str) -> str: ...

    def volumes(self, build: Build) -> tuple[tuple[str, int], ...]:
        return (("/dev/xvda", 20),)

    def is_release(self, text: str) -> bool:
        return re.fullmatch(re.sub(r"\d", r"\\d", re.escape(self.example)), text) is not None

    def next_release(self, day: date, taken: set[str]) -> str:
        while (release := day.strftime(self._date_format)) in taken:
            day += timedelta(days=1)
        return release


class _AmazonLinux(Family):
    example, _date_format = "v20261101", "v%Y%m%d"

    @abstractmethod
    def _folder(self, build: Build) -> str: ...

    def owner(self, region: str) -> str:
        special = {
            "us-gov-west-1": "013241004608",
            "us-gov-east-1": "151742754352",
            "cn-north-1": "918309763551",
            "cn-northwest-1": "961992271922",
        }
        return special.get(region, "602401143452")

    def parameters(self, build: Build, image_id: str, *, recommended: bool) -> dict[str, str]:
        name = self.image_name(build)
        path = f"eks/optimized-ami/{build.kubernetes}/{self._folder(build)}/{'recommended' if recommended else name}"
        fields = {
            "schema_version": "2",
            "image_id": image_id,
            "image_name": name,
            "release_version": f"{build.kubernetes}.2-{build.release[1:]}",
        }
        return {path: json.dumps(fields), **{f"{path}/{key}": value for key, value in fields.items()}}


class _AL2023(_AmazonLinux):
    kubernetes = (*KUBERNETES, "1.35")

    def kinds(self, release: str) -> list[tuple[str, str]]:
        kinds = [("x86_64", "standard"), ("x86_64", "nvidia"), ("x86_64", "neuron"), ("arm64", "standard")]
        return [*kinds, ("arm64", "nvidia")] if release >= "v20250403" else kinds

    def image_name(self, build: Build) -> str:
        return f"amazon-eks-node-al2023-{build.architecture}-{build.variant}-{build.kubernetes}-{build.release}"

    def _folder(self, build: Build) -> str:
        return f"amazon-linux-2023/{build.architecture}/{build.variant}"


class _AL2(_AmazonLinux):
    kubernetes = ("1.31", "1.32")

    def kinds(self, release: str) -> list[tuple[str, str]]:
        return [("x86_64", "standard"), ("x86_64", "nvidia"), ("arm64", "standard")]

    def image_name(self, build: Build) -> str:
        return f"amazon-eks{self._suffix(build)}-node-{build.kubernetes}-{build.release}"

    def _folder(self, build: Build) -> str:
        return f"amazon-linux-2{self._suffix(build)}"

    def _suffix(self, build: Build) -> str:
        if build.variant == "nvidia":
            return "-gpu"
        return "-arm64" if build.architecture == "arm64" else ""


class _Bottlerocket(Family):
    example = "v1.52.0"

    def kinds(self, release: str) -> list[tuple[str, str]]:
        return [(arch, variant) for arch in ("x86_64", "arm64") for variant in ("standard", "nvidia", "fips")]

    def image_name(self, build: Build) -> str:
        architecture = "aarch64" if build.architecture == "arm64" else build.architecture
        return f"bottlerocket-{self._flavor(build)}-{architecture}-v{self._version(build)}"

    def parameters(self, build: Build, image_id: str, *, recommended: bool) -> dict[str, str]:
        version = self._version(build)
        return {
            f"bottlerocket/{self._flavor(build)}/{build.architecture}/{pointer}/{key}": value
            for pointer in (["latest"] if recommended else [build.release[1:], version])
            for key, value in (("image_id", image_id), ("image_version", version))
        }

    def owner(self, region: str) -> str:
        return {"us-east-1": "092701018921", "us-west-2": "651937483462"}.get(region) or _made_up("rocket", region)

    def volumes(self, build: Build) -> tuple[tuple[str, int], ...]:
        return ("/dev/xvda", 4 if build.variant == "nvidia" else 2), ("/dev/xvdb", 1)

    def is_release(self, text: str) -> bool:
        return re.fullmatch(r"v\d+\.\d+\.\d+", text) is not None

    def next_release(self, day: date, taken: set[str]) -> str:
        major, minor, _ = max((tuple(map(int, release[1:].split("."))) for release in taken), default=(1, 45, 0))
        return f"v{major}.{minor + 1}.0"

    def _flavor(self, build: Build) -> str:
        return f"aws-k8s-{build.kubernetes}" + ("" if build.variant == "standard" else f"-{build.variant}")

    def _version(self, build: Build) -> str:
        return f"{build.release[1:]}-{digest(build.release, length=8)}"


class _Windows(Family):
    example, _date_format, platform = "2026.11.10", "%Y.%m.%d", "windows"

    def __init__(self, year: int, kubernetes: tuple[str, ...] = KUBERNETES) -> None:
        self._year, self.kubernetes = year, kubernetes

    def kinds(self, release: str) -> list[tuple[str, str]]:
        return [("x86_64", "standard"), ("x86_64", "full")]

    def image_name(self, build: Build) -> str:
        return f"{self._stem(build)}-{build.release}"

    def parameters(self, build: Build, image_id: str, *, recommended: bool) -> dict[str, str]:
        # Earlier Windows releases have no parameter: only a search finds them.
        return {f"ami-windows-latest/{self._stem(build)}/image_id": image_id} if recommended else {}

    def owner(self, region: str) -> str:
        return {"us-east-1": "957547624766", "us-west-2": "137057727718"}.get(region) or _made_up("windows", region)

    def volumes(self, build: Build) -> tuple[tuple[str, int], ...]:
        return (("/dev/sda1", 50),)

    def _stem(self, build: Build) -> str:
        edition = "Full" if build.variant == "full" else "Core"
        return f"Windows_Server-{self._year}-English-{edition}-EKS_Optimized-{build.kubernetes}"


def _made_up(*parts: str) -> str:
    return f"{int(digest(*parts), 16) % 10**12:012}"


FAMILIES: dict[str, Family] = {
    "al2023": _AL2023(),
    "al2": _AL2(),
    "bottlerocket": _Bottlerocket(),
    "windows2019": _Windows(2019),
    "windows2022": _Windows(2022),
    "windows2025": _Windows(2025, ("1.35",)),
}


def family_named(name: str) -> Family:
    if name not in FAMILIES:
        raise ValueError(f"Unknown family {name!r}. Choose from: {', '.join(FAMILIES)}.")
    return FAMILIES[name]
