"""Advisories for the releases that the sandbox has published, in the format of AWS's feeds. They are made up."""

import gzip
import re
from collections.abc import Iterator

from nodeclass_sandbox.notes import packages_of
from nodeclass_sandbox.state import State

PATH = "/_sandbox/advisories/"

_FEED = "updateinfo.xml.gz"
_AT_TAG = re.compile(r"bottlerocket/(v[0-9.]+)/(?:Twoliter|variants/aws-k8s-(1\.[0-9]+)[a-z-]*/Cargo)\.toml")
_KIT = "https://github.com/bottlerocket-os/bottlerocket-kernel-kit/blob/develop/advisories"


def document(state: State, name: str) -> bytes | None:
    """Return a file of the folder at `PATH`, or None if there is no such file."""
    if not name:
        return f"{_FEED}\n".encode()
    if name == _FEED:
        entries = "".join([*_amazon_linux(state), *_bottlerocket(state)])
        return gzip.compress(f"<updates>{entries}</updates>".encode(), mtime=0)
    wanted = _AT_TAG.fullmatch(name)
    if not wanted or wanted[1] not in _bottlerocket_releases(state):
        return None
    if kubernetes := wanted[2]:
        kernel = "6.12" if kubernetes >= "1.33" else "6.1"
        return f'[package.metadata.build-variant]\nincluded-packages = ["kernel-{kernel}"]\n'.encode()
    kits = (f'[[kit]]\nname = "bottlerocket-{kit}-kit"\nversion = "{wanted[1][1:]}"\n' for kit in ("core", "kernel"))
    return "".join(kits).encode()


def _amazon_linux(state: State) -> Iterator[str]:
    """Yield an advisory for each release: its kernel fixes a CVE that is numbered with the release's date."""
    fixes: dict[tuple[str, str], dict[str, str]] = {}
    for (family, _, release), (_, builds) in state.releases.items():
        for build in builds if family in ("al2023", "al2") else ():
            kernels = {name: version for name, version in packages_of(family, build).items() if "kernel" in name}
            fixes.setdefault((family, release), {}).update(kernels)
    for (family, release), kernels in sorted(fixes.items()):
        advisory_id = f"ALAS{family[2:]}-2099-{release[3:]}"
        yield _entry(advisory_id, f"CVE-2099-{release[1:]}", kernels)


def _bottlerocket(state: State) -> Iterator[str]:
    for release in _bottlerocket_releases(state):
        number = "".join(part.zfill(2) for part in release[1:].split("."))
        advisory_id = f"BRSA-sandbox{number}"
        link = f'<reference href="{_KIT}/{release[1:]}/{advisory_id}.toml" id="{advisory_id}" type="brsa"/>'
        kernels = {f"kernel-{series}": f"{series}.50-1.br1" for series in ("6.1", "6.12")}
        yield _entry(advisory_id, f"CVE-2099-{number}", kernels, link)


def _bottlerocket_releases(state: State) -> list[str]:
    return sorted({release for family, _, release in state.releases if family == "bottlerocket"})


def _entry(advisory_id: str, cve: str, fixes: dict[str, str], link: str = "") -> str:
    packages = "".join(
        '<package name="{}" epoch="1" version="{}" release="{}" arch="x86_64"/>'.format(name, *build.split("-"))
        for name, build in fixes.items()
    )
    return (
        f'<update type="security"><id>{advisory_id}</id><severity>Important</severity>'
        f'<references><reference id="{cve}" type="cve"/>{link}</references>'
        f"<pkglist><collection>{packages}</collection></pkglist></update>"
    )
