"""Checks that apply to user data of every format: its size, its encoding and its line ends."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from nodeclass_provider.findings import Finding
from nodeclass_provider.userdata.request import FIELD, user_data_error, user_data_warning

MAX_BYTES = 16_384

KARPENTER_ALLOWANCE = 4_096
"""An estimate: 1.5 KB of cluster certificate, then labels, taints and kubelet settings, which vary by NodePool."""

KARPENTER_LEAST = 1_500
"""The cluster's certificate and endpoint alone."""

_SHRINK = "Move long scripts into the image, or fetch them at boot."


def text_problems(text: str) -> Iterator[Finding]:
    """Yield an error if the user's text is not UTF-8, or is too large for EC2."""
    try:
        size = len(text.encode())
    except UnicodeEncodeError as error:
        message = f"line {line_at(text, error.start)} is not valid UTF-8"
        yield Finding(
            FIELD, message, "Save the text as UTF-8, and put any binary data in base64.", code="user-data-not-utf8"
        )
    else:
        if size > MAX_BYTES:
            yield _too_large(size, "")


def damaged_file_problems(text: str) -> Iterator[Finding]:
    """Yield an error for merge conflict markers, and for bare carriage returns.

    Callers report these first, as they cause whatever else is wrong.
    """
    if found := re.search(r"(?m)^(<{7}|>{7}|\|{7})( .*|\r?)$", text):
        line = line_at(text, found.start())
        hint = "Resolve the conflict, and remove git's markers."
        yield user_data_error(
            "merge-conflict", f"line {line} is a merge conflict marker", hint, code="merge-conflict", line=line
        )
    # A script may hold a carriage return on purpose, but not at the end of its first line or of most.
    bare = len(re.findall(r"\r(?!\n)", text))
    if bare > text.count("\n") or re.match(r"[^\r\n]*\r(?!\n)", text):
        message = "has lines that end in a bare carriage return (CR), which a node does not take for a line end"
        yield user_data_error("line-ends", message, "Save it with LF line ends.", code="user-data-file")


def merged_size_problems(merged: str, own: str) -> Iterator[Finding]:
    """Yield an error if the user data is too large for EC2 with our additions."""
    if (size := len(merged.encode())) > MAX_BYTES:
        added = size - len(own.encode())
        yield _too_large(size, f" with the {added:,} added to it")


def _too_large(size: int, how: str) -> Finding:
    message = f"is {size:,} bytes{how}, and EC2 accepts {MAX_BYTES:,}"
    return Finding(FIELD, message, _SHRINK, code="user-data-too-large", facts={"bytes": size, "limit": MAX_BYTES})


def headroom_findings(size: int) -> Iterator[Finding]:
    """Report user data that leaves too little room for Karpenter's bootstrap.

    `size` is what remains of the user data once Karpenter has read it.
    """
    room = MAX_BYTES - size
    message = f"leaves {room:,} of EC2's {MAX_BYTES:,} bytes for Karpenter's own bootstrap, which takes"
    if room < KARPENTER_LEAST:
        yield user_data_error("no-room", f"{message} more than that, so no node would launch", _SHRINK, bytesLeft=room)
    elif room < KARPENTER_ALLOWANCE:
        message += " roughly 2,000 to 4,000. If it does not fit, no node launches."
        yield user_data_warning("little-room", message, bytesLeft=room)


def endpoint_problems(metadata_options: Mapping[str, object] | None) -> Iterator[Finding]:
    """Yield an error if the metadata endpoint, from which a node reads its user data, is disabled."""
    if (metadata_options or {}).get("httpEndpoint") == "disabled":
        yield Finding(
            "spec.metadataOptions.httpEndpoint",
            "is disabled, but a node reads its user data from that endpoint, so it would never join",
            "Enable it. To keep pods away from it, set httpPutResponseHopLimit: 1 and httpTokens: required.",
            code="metadata-endpoint-off",
        )


def line_at(text: str, offset: int) -> int:
    """Return the number of the line that holds this offset, counting from 1."""
    return text.count("\n", 0, offset) + 1
