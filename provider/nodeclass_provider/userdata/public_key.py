"""Converts an EC2 key pair's public key to a line of `authorized_keys`."""

from __future__ import annotations

import base64
import re

from nodeclass_provider.userdata.request import SIGNATURE

_LINE = re.compile(r"([a-z0-9@.-]+)[ \t]+([A-Za-z0-9+/]+={0,2})(?:[ \t].*)?")


def authorized_key(public_key: str) -> str | None:
    """Return the key with our comment in place of its own, or None unless it is one OpenSSH key.

    EC2 may change a key's own comment.
    """
    if not (match := _LINE.fullmatch(public_key.strip())):
        return None
    algorithm, encoded = match.groups()
    try:
        blob = base64.b64decode(encoded, validate=True)
    except ValueError:
        return None
    # The wire format opens with the algorithm's name again, after its length.
    if not blob.startswith(len(algorithm).to_bytes(4, "big") + algorithm.encode()):
        return None
    return f"{algorithm} {encoded} {SIGNATURE}"
