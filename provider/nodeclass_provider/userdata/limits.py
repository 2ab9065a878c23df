"""What any user data must be, whatever its format."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from nodeclass_provider.findings import Finding
from nodeclass_provider.userdata.request import FIELD, doubt, fault

MAX_BYTES = 16_384

KARPENTER_ALLOWANCE = 4_096
"""An estimate: 1.5 KB of cluster certificate, then labels, taints and kubelet settings, which vary by NodePool."""

KARPENTER_LEAST = 1_500
"""The cluster's certificate and endpoint alone."""

_SHRINK = "Move long scripts into the image, or fetch them at boot."


def text_problems(text: str) -> Iterator[Finding]:
    try:
        size = len(text.encode())
    except UnicodeEncodeError as error:
        yield Finding(FIELD, f"line {line_at(text, error.start)} is not valid UTF-8", code="user-data-not-utf8")
    else:
        if size > MAX_BYTES:
            yield _too_large(size, "")


def damage(text: str) -> Iterator[Finding]:
    """What git or an editor did to a file. It comes first, as it is the true cause of whatever else is wrong."""
    if found := re.search(r"(?m)^(<{7}|>{7}|\|{7})( .*|\r?)$", text):
        line = line_at(text, found.start())
        hint = "Resolve the conflict, and remove git's markers."
        yield fault("merge-conflict", f"line {line} is a merge conflict marker", hint, code="merge-conflict", line=line)
    # A script may hold a carriage return on purpose, but not at the end of its first line or of most.
    bare = len(re.findall(r"\r(?!\n)", text))
    if bare > text.count("\n") or re.match(r"[^\r\n]*\r(?!\n)", text):
        message = "has lines that end in a bare carriage return (CR), which a node does not take for a line end"
        yield fault("line-ends", message, "Save it with LF line ends.", code="user-data-file")


def merged_size_problems(merged: str, own: str) -> Iterator[Finding]:
    if (size := len(merged.encode())) > MAX_BYTES:
        added = size - len(own.encode())
        yield _too_large(size, f" with the {added:,} added to it")


def _too_large(size: int, how: str) -> Finding:
    message = f"is {size:,} bytes{how}, and EC2 accepts {MAX_BYTES:,}"
    return Finding(FIELD, message, _SHRINK, code="user-data-too-large", facts={"bytes": size, "limit": MAX_BYTES})


def headroom(size: int) -> Iterator[Finding]:
    """`size` is what remains of the user data once Karpenter has read it."""
    room = MAX_BYTES - size
    message = f"leaves {room:,} of EC2's {MAX_BYTES:,} bytes for Karpenter's own bootstrap, which takes"
    if room < KARPENTER_LEAST:
        yield fault("no-room", f"{message} more than that, so no node would launch", _SHRINK, bytesLeft=room)
    elif room < KARPENTER_ALLOWANCE:
        message += " roughly 2,000 to 4,000. If it does not fit, no node launches."
        yield doubt("little-room", message, bytesLeft=room)


def endpoint_problems(metadata_options: Mapping[str, object] | None) -> Iterator[Finding]:
    if (metadata_options or {}).get("httpEndpoint") == "disabled":
        yield Finding(
            "spec.metadataOptions.httpEndpoint",
            "is disabled, but a node reads its user data from that endpoint, so it would never join",
            "Enable it. To keep pods away from it, set httpPutResponseHopLimit: 1 and httpTokens: required.",
            code="metadata-endpoint-off",
        )


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
