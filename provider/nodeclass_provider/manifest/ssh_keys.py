"""Finds the SSH key in a manifest's user data, so that a change of key can be named with both fingerprints."""

from __future__ import annotations

import base64
import hashlib
import re
from contextlib import suppress

from nodeclass_provider.findings import Finding
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.compare import Comparison
from nodeclass_provider.manifest.drift import replacing
from nodeclass_provider.settings.validation import dig
from nodeclass_provider.userdata.request import SIGNATURE

_OUR_KEY = re.compile(rf" (AAAA[A-Za-z0-9+/]+={{0,2}}) {re.escape(SIGNATURE)}\b")
# Bottlerocket keeps the key in the admin container's own user data, which is base64.
_ADMIN_DATA = re.compile(r"""user-data["']?\s*=\s*["']([A-Za-z0-9+/]+={0,2})["']""")


def key_change(old: ClassState, new: ClassState) -> Finding | None:
    """Return the change of SSH key, or None unless both manifests have a key and the two differ."""
    before, after = _fingerprint(old), _fingerprint(new)
    if not (before and after) or before == after:
        return None
    return replacing(f"the SSH key changes from {before} to {after}", "keyName")


def with_fingerprints(comparison: Comparison, old: ClassState, new: ClassState) -> Comparison:
    """Add the change of SSH key to a comparison whose user data differs. A manifest's digests do not show it."""
    if "userData" not in comparison.fields or not (change := key_change(old, new)):
        return comparison
    return Comparison([change, *(finding for finding in comparison.findings if finding.field != change.field)])


def _fingerprint(state: ClassState) -> str | None:
    """Return the fingerprint of the key that `keyName` added, as `ssh-keygen -l` prints it, or None."""
    text = dig(state.manifest, "spec", "userData")
    if not isinstance(text, str):
        return None
    with suppress(ValueError):  # A file that was edited by hand may hold anything.
        decoded = [base64.b64decode(data).decode(errors="replace") for data in _ADMIN_DATA.findall(text)]
        if key := _OUR_KEY.search("\n".join([text, *decoded])):
            digest = hashlib.sha256(base64.b64decode(key[1])).digest()
            return f"SHA256:{base64.b64encode(digest).decode().rstrip('=')}"
    return None
