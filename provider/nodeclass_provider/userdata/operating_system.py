"""Checks that what we add to user data works on the operating system of the chosen images."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from nodeclass_provider.findings import Finding
from nodeclass_provider.settings.families import FAMILY_FORMATS, format_of
from nodeclass_provider.settings.image_names import read_name
from nodeclass_provider.stored.images import Image

_FIRST_WITH_DEFAULT_IMAGE = (1, 34, 0)
"""Before this release of Bottlerocket, a bootstrap container without a `source` is an error at boot."""

_WITH_EC2_USER = ("rhel", "redhat", "almalinux", "sles", "suse")
"""EKS images of these are often built with Amazon Linux's scripts, so a user who says so is believed."""
_OTHERS = (*_WITH_EC2_USER, "centos", "coreos", "debian", "fedora", "flatcar", "nixos", "rocky", "rockylinux", "talos")
_OTHER = re.compile(rf"(?<![a-z])({'|'.join(_OTHERS)})(?![a-z])")
_SHARED = {
    ("al2", "al2023"): {"keyName", "identityLabels"},
    # AL2's bootstrap.sh overwrites the one unit that AL2023's script edits.
    ("al2023", "al2"): {"keyName"},
    ("al2", "ubuntu"): {"clusterName"},
    ("ubuntu", "al2"): {"clusterName"},
}
"""By format and OS: the settings whose additions work all the same."""


def system_of(image: Image) -> str | None:
    """Return the user data format that suits the image, or else the name of its OS, or None if neither is known."""
    if image.windows:
        return "windows"
    if family := read_name(image.name).family:
        return FAMILY_FORMATS.get(family, family.lower())
    if found := _OTHER.search(image.name.lower()):
        return found[1]
    return "ubuntu" if re.search(r"(?<![a-z])(ubuntu|focal|jammy|noble)(?![a-z])", image.name.lower()) else None


def check_additions(
    family: str, stated: str | None, asked: Sequence[str], images: Sequence[Image], bottlerocket_release: str | None
) -> Iterator[Finding]:
    """Yield a finding if an addition would do nothing on one of the images.

    `stated` is `userDataFormat`. `asked` names the settings that add to the user data.
    """
    if not (written_for := format_of(family, stated)):
        return
    by_system = {system_of(image): image for image in reversed(images)}
    for system, image in by_system.items():
        if system is None and written_for == "windows":
            system = "linux"
        if system in (None, written_for) or (system in _WITH_EC2_USER and stated in ("al2", "al2023")):
            continue
        assert system
        if failing := [name for name in asked if name not in _SHARED.get((written_for, system), ())]:
            yield Finding(
                "userDataFormat",
                f"{image} runs {system}, and the user data is written for {written_for}, so "
                f"{' and '.join(failing)} would not work",
                _hint(family, system, written_for, failing),
                code="user-data-os",
                facts={"imageId": image.id, "os": system, "format": written_for, "settings": failing},
            )
    if written_for == "bottlerocket" and "identityLabels" in asked:
        yield from _check_release(bottlerocket_release)


def _hint(family: str, system: str, written_for: str, failing: Sequence[str]) -> str:
    if system in _WITH_EC2_USER and written_for in ("al2", "al2023"):
        return f"If it is built as Amazon Linux's EKS images are, set userDataFormat: {written_for}."
    if system not in ("ubuntu", *FAMILY_FORMATS.values()):
        return f"No userDataFormat fits it. Remove {' and '.join(failing)}, and use your own user data."
    if format_of(family, system) != system:
        return f"Correct amiFamily, and with AL2 or Custom set userDataFormat: {system}."
    return f"Set userDataFormat: {system}, which replaces any running nodes."


def _check_release(release: str | None) -> Iterator[Finding]:
    oldest = f"v{'.'.join(map(str, _FIRST_WITH_DEFAULT_IMAGE))}"
    needs = f"needs Bottlerocket {oldest} or later"
    if not (version := re.match(r"v?(\d+)\.(\d+)\.(\d+)", release or "")):
        yield Finding.warning(
            "identityLabels",
            f"{needs}. That is unchecked, as the image's name gives no release. An older one may fail to boot.",
            code="user-data-os",
            facts={"needs": oldest},
        )
    elif tuple(map(int, version.groups())) < _FIRST_WITH_DEFAULT_IMAGE:
        yield Finding(
            "identityLabels",
            f"{needs}, and the image is {release}",
            "Choose a newer release. Or remove identityLabels, and label running nodes with `nodeclass nodes --label`.",
            code="bottlerocket-too-old",
            facts={"needs": oldest, "release": release},
        )
