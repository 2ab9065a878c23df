"""Reads which kits and packages a Bottlerocket image has, from the project's source at a release's tag.

Bottlerocket publishes no package versions, and two releases with one kernel version can differ in their fixes.
"""

from __future__ import annotations

import re
import tomllib
from contextlib import suppress

_NAME = re.compile(
    r"bottlerocket-(?P<variant>aws-k8s-1\.[0-9]{2}(?:-[a-z]+)*)-(?:x86_64|aarch64)"
    r"-(?P<release>v[0-9]{1,3}\.[0-9]{1,4}\.[0-9]{1,3})(?:-[0-9a-f]{7,})?"
)
_KIT_VERSION = re.compile(r"[0-9]{1,4}(\.[0-9]{1,4}){2}")
_NOT_THAT_FILE = (ValueError, LookupError, TypeError, RecursionError)


def variant_and_release(name: str) -> tuple[str, str] | None:
    """Return the variant and the release of an image that is named exactly like AWS's, and otherwise None."""
    return (image["variant"], image["release"]) if (image := _NAME.fullmatch(name)) else None


def read_kit_versions(text: str) -> dict[str, str]:
    """Return each kit's version from a `Twoliter.toml`, or nothing if the text is not one."""
    with suppress(*_NOT_THAT_FILE):
        kits = {str(kit["name"]): kit["version"] for kit in tomllib.loads(text)["kit"]}
        if all(map(_KIT_VERSION.fullmatch, kits.values())):
            return kits
    return {}


def read_included_packages(text: str) -> frozenset[str]:
    """Return the packages in a variant's `Cargo.toml` as advisories name them, or nothing if the text is not one."""
    with suppress(*_NOT_THAT_FILE):
        names = tomllib.loads(text)["package"]["metadata"]["build-variant"]["included-packages"]
        included = {re.sub(r"^kubelet-", "kubernetes-", name) for name in names}
        if not any(name.startswith("containerd") for name in included):
            included |= {"containerd", "containerd-1.7"}  # The default, under its earlier name and its later one
        # An advisory names the source package of `kmod-6.12-nvidia-r580-tesla` and `nvidia-container-toolkit-k8s`.
        return frozenset(included | {re.sub(r"-(tesla|k8s)$", "", name) for name in included})
    return frozenset()
