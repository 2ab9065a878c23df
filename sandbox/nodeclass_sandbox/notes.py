"""Release notes for the AL2 and AL2023 releases that the sandbox has published, in AWS's format. They are made up."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date
from itertools import groupby

from nodeclass_sandbox.families import FAMILIES
from nodeclass_sandbox.state import Build, State

PATH = "/_sandbox/CHANGELOG.md"

_CONTAINERD_2 = "v20260715"
_EMPTY = "\N{EM DASH}"


def changelog(state: State, withdrawn: Collection[str]) -> str:
    builds: dict[str, dict[str, dict[tuple[str, Build], None]]] = {}
    for (family, _, release), (_, published) in state.releases.items():
        for build in published if family in ("al2023", "al2") else ():
            builds.setdefault(release, {}).setdefault(build.kubernetes, {})[family, build] = None
    lines = ["# Changelog"]
    for release, minors in sorted(builds.items(), reverse=True):
        lines.append(f"\n# {'[Recalled] ' if release in withdrawn else ''}AMI Release {release}\n")
        for minor, images in sorted(minors.items(), reverse=True):
            lines += [f"<details>\n<summary><b>Kubernetes {minor}</b></summary>", *_tables(list(images)), "</details>"]
    return "\n".join(lines) + "\n"


def _tables(images: Sequence[tuple[str, Build]]) -> Iterable[str]:
    first = images[0][1]
    version = f'<td rowspan="{len(images)}">{first.kubernetes}.2-{first.release[1:]}</td>'
    yield "<table>\n<tr><th>AMI Names</th><th>Release version</th>"
    for index, (family, build) in enumerate(images):
        yield f"<tr><td>{FAMILIES[family].image_name(build)}</td>{'' if index else version}</tr>"
    yield "</table>"
    for family in dict.fromkeys(family for family, _ in images):
        columns = {_column(family, build): packages_of(family, build) for each, build in images if each == family}
        yield f"<table>\n<tr><th>Package</th>{''.join(f'<th>{column}</th>' for column in columns)}</tr>"
        for name in sorted({name for packages in columns.values() for name in packages}):
            runs = groupby(packages.get(name, _EMPTY) for packages in columns.values())
            cells = "".join(f'<td colspan="{len(list(run))}">{value}</td>' for value, run in runs)
            yield f"<tr><td>{name}</td>{cells}</tr>"
        yield "</table>"


def _column(family: str, build: Build) -> str:
    cpu = "ARM_64" if build.architecture == "arm64" else "x86_64"
    if family == "al2":
        return f"AL2_{cpu}{'_GPU' if build.variant == 'nvidia' else ''}"
    return f"AL2023_{cpu}_{build.variant.upper()}"


def packages_of(family: str, build: Build) -> dict[str, str]:
    """Return an image's packages. They follow from the release's name alone, and never go down."""
    year, month, day = (int(build.release[1:5]), int(build.release[5:7]), int(build.release[7:]))
    days = max((date(max(year, 1), 1, 1) - date(2024, 1, 1)).days + (month - 1) * 30 + day, 0)
    is_new = family == "al2023" and build.release >= _CONTAINERD_2
    system = "amzn2023" if family == "al2023" else "amzn2"
    series = "5.10" if family == "al2" else "6.12" if build.kubernetes >= "1.33" else "6.1"
    # Each release has a kernel build of its own, so that it alone fixes its advisory, whatever today's date is.
    kernel = {
        "kernel6.12" if series == "6.12" else "kernel": f"{series}.{days // 10}-{year % 100}.{month}.{day}.{system}"
    }
    versions = {
        "containerd": "2.1.4" if is_new else "1.7.27",
        "runc": "1.3.3" if is_new else "1.2.6",
        "amazon-ssm-agent": f"3.3.{days // 30}.0",
        **({"kmod-nvidia-latest-dkms": f"580.{days // 60}.03"} if build.variant == "nvidia" else {}),
        **({"aws-neuronx-dkms": f"2.{days // 60}.0.0"} if build.variant == "neuron" else {}),
    }
    return kernel | {name: f"{version}-1.{system}" for name, version in versions.items()}
