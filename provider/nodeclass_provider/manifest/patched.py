"""Handles what changes in a manifest on its way to the cluster: patches, and the variables that Flux fills in.

The manifest's annotations say this, so a file, a commit and state all tell it without the class's settings.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from nodeclass_provider.settings.classes import ClassSettings
from nodeclass_provider.settings.scalars import ANNOTATION_PREFIX
from nodeclass_provider.settings.spec import ImageSpec
from nodeclass_provider.settings.spec_checks import placeholders
from nodeclass_provider.settings.validation import dig, keys_of

_PATCHED = f"{ANNOTATION_PREFIX}patched-fields"
_ESCAPED = f"{ANNOTATION_PREFIX}escaped-for"
VARIABLE = "${"
"""Flux takes this for the start of a variable wherever it stands, and fails on bash's `${array[@]}`."""
_ESCAPED_DOLLAR = "$$"


def patch_annotations(settings: ClassSettings) -> dict[str, str]:
    """Return the annotations for `patchedFields` and `escapeForFlux`. A class with neither has none."""
    found = {_PATCHED: ",".join(sorted(set(settings.patched_fields))), _ESCAPED: settings.escape_for_flux and "flux"}
    return {key: value for key, value in found.items() if value}


def patched_fields(manifest: Mapping[str, Any]) -> list[str]:
    """Return the fields of the spec that the manifest lists as patched, or that hold a placeholder."""
    spec = dig(manifest, "spec")
    if not isinstance(spec, Mapping):
        return []
    fields = {name.strip() for name in str(dig(manifest, "metadata", "annotations", _PATCHED) or "").split(",")}
    fields |= {key for key, value in spec.items() if isinstance(key, str) and any(placeholders({key: value}, {}))}
    # Elsewhere a `${` in user data is the shell's.
    if _is_escaped(manifest) and VARIABLE in str(spec.get("userData")).replace(_ESCAPED_DOLLAR, ""):
        fields.add("userData")
    return sorted(fields - {"", *keys_of(ImageSpec)})


def escaped_for_flux(user_data: str, our_script: str) -> str:
    """Return the user data with `$${` in the lines of our script. The user's own variables stay for Flux to fill in."""
    ours = {line.strip() for line in our_script.splitlines()}
    lines = user_data.splitlines(keepends=True)
    return "".join(line.replace(VARIABLE, f"${VARIABLE}") if line.strip() in ours else line for line in lines)


def user_data_in_cluster(manifest: Mapping[str, Any]) -> object:
    """Return the manifest's user data as Karpenter gets it, which is after Flux has undone the escapes."""
    text = dig(manifest, "spec", "userData")
    return text.replace(_ESCAPED_DOLLAR, "$") if isinstance(text, str) and _is_escaped(manifest) else text


def _is_escaped(manifest: Mapping[str, Any]) -> bool:
    """Return whether Flux has yet to read the manifest. An escape in a live object is one that nothing has undone."""
    is_live = dig(manifest, "metadata", "generation") is not None
    return dig(manifest, "metadata", "annotations", _ESCAPED) == "flux" and not is_live
