"""Reads the `<image name>-version-info.json` that AWS's Packer template leaves on the build host."""

from __future__ import annotations

import json
from collections.abc import Mapping

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.packages.source import IN_EVERY_IMAGE, PACKAGE_NAME, VERSION, Contents, common_name

SUFFIX = "-version-info.json"


def read_package_list(text: str, *, source: str) -> Contents:
    """Parse a package list. `source` names its file in errors."""

    def invalid(message: str) -> NodeClassError:
        return NodeClassError.of("", f"{source}{message}", code="package-list-invalid", facts={"path": source})

    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        raise invalid(f", line {error.lineno}: not JSON ({error.msg})") from None
    except (ValueError, RecursionError):
        raise invalid(" is not a package list") from None
    if not (isinstance(data, dict) and isinstance(packages := data.get("packages"), dict) and packages):
        raise invalid(' has no map of names to versions under "packages"')

    versions: dict[str, str | None] = {}
    for name, value in packages.items():
        if not PACKAGE_NAME.fullmatch(name := name.strip()):
            # Passing over it would make the package look removed.
            raise invalid(f": {name[:60]!r} is not a package's name")
        # Of two kernels, the list does not say which one boots.
        common, version = common_name(name), _version(value)
        versions[common] = version if versions.get(common, version) == version else None
    versions.pop("gpg-pubkey", None)  # RPM lists a signing key as if it were a package.
    for key, names in (("binaries", IN_EVERY_IMAGE), ("kernel_modules", ("ena",))):
        if isinstance(more := data.get(key), Mapping):
            versions |= {name: _version(more[name], prefix="v") for name in names if name in more}
    return Contents(versions, is_every_rpm=True)


def _version(value: object, prefix: str = "") -> str | None:
    text = value.strip().removeprefix(prefix) if isinstance(value, str) else ""
    return text if VERSION.fullmatch(text) else None
