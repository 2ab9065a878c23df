"""What EC2 demands of any user data, whatever its format."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from nodeclass_provider.core.nodeclass.userdata.request import FIELD
from nodeclass_provider.model.findings import Notice, Problem

MAX_BYTES = 16_384

KARPENTER_ALLOWANCE = 4_096
"""An estimate: 1.5 KB of cluster certificate, then labels, taints and kubelet settings, which vary by NodePool."""

_SHRINK = "Move long scripts into the image, or fetch them at boot."


def text_problems(text: str) -> Iterator[Problem]:
    try:
        size = len(text.encode())
    except UnicodeEncodeError as error:
        yield Problem(FIELD, f"line {line_at(text, error.start)} is not valid UTF-8")
    else:
        if size > MAX_BYTES:
            yield Problem(FIELD, f"is {size:,} bytes, and EC2 accepts {MAX_BYTES:,}", _SHRINK)


def merged_size_problems(merged: str, own: str) -> Iterator[Problem]:
    if (size := len(merged.encode())) > MAX_BYTES:
        added = size - len(own.encode())
        yield Problem(
            FIELD, f"is {size:,} bytes with the {added:,} added to it, and EC2 accepts {MAX_BYTES:,}", _SHRINK
        )


def headroom_notices(merged: str) -> Iterator[Notice]:
    if (room := MAX_BYTES - len(merged.encode())) < KARPENTER_ALLOWANCE:
        yield Notice(
            FIELD,
            f"leaves {room:,} of EC2's {MAX_BYTES:,} bytes for Karpenter's own bootstrap, which takes roughly 2,000 "
            "to 4,000. If it does not fit, no node launches.",
        )


def endpoint_problems(metadata_options: Mapping[str, object] | None) -> Iterator[Problem]:
    if (metadata_options or {}).get("httpEndpoint") == "disabled":
        yield Problem(
            "spec.metadataOptions.httpEndpoint",
            "is disabled, but a node reads its user data from that endpoint, so it would never join",
            "Enable it. To keep pods away from it, set httpPutResponseHopLimit: 1 and httpTokens: required.",
        )


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
