"""Checks user data under `amiFamily: Custom`, where Karpenter adds nothing and the user's text must do it all."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.settings.image_names import only
from nodeclass_provider.stored.images import Image
from nodeclass_provider.userdata import mime
from nodeclass_provider.userdata.build import FORMATS
from nodeclass_provider.userdata.kinds import UserDataKind, kind_of
from nodeclass_provider.userdata.operating_system import system_of
from nodeclass_provider.userdata.request import UNREGISTERED, UserDataRequest, user_data_error, user_data_warning


def check_custom(
    text: str, stated: str | None, kubelet: Mapping[str, object], images: Sequence[Image]
) -> Iterator[Finding]:
    """Yield a finding for each duty that the user data seems to leave out, such as Karpenter's taint.

    The text must have passed `build_user_data`. `stated` is `userDataFormat`.
    """
    # A private image may join by itself, or fetch its settings. What AWS publishes does neither.
    system = only({system_of(image) if image.owner_alias == "amazon" else None for image in images})
    if system in FORMATS and not text.strip():
        message = f"is empty, and Karpenter adds none under amiFamily Custom, so {images[0]} would never join"
        yield user_data_error("never-joins", message, "Write the whole bootstrap, or use the image's own amiFamily.")
        return
    if system in FORMATS and stated != system:
        yield from _as_read_by(system or "", text, images[0])
    if not text.strip():
        return
    readable = _readable(text)
    if UNREGISTERED not in readable:
        yield user_data_warning(
            "unregistered-taint",
            f"does not name the taint {UNREGISTERED}:NoExecute, with which a node of amiFamily Custom must register. "
            "Unless the image sets it, pods can start before the NodePool's taints are on, and an older Karpenter "
            "gives the node up.",
        )
    # The kubelet's flags, its config and Bottlerocket's settings spell the same words in three ways.
    letters = re.sub(r"[^a-z]", "", readable.lower())
    if missing := [key for key in kubelet if re.sub("^cluster|percent$", "", key.lower()) not in letters]:
        yield user_data_warning(
            "kubelet-not-applied",
            f"does not name {', '.join(missing)}. Under amiFamily Custom, Karpenter schedules by spec.kubelet but does "
            "not pass it to the node.",
            keys=missing,
        )


def _as_read_by(system: str, text: str, image: Image) -> Iterator[Finding]:
    """Check the text as user data for this operating system."""
    try:
        yield from FORMATS[system](UserDataRequest(text, None, (), via_karpenter=False, cluster=None)).findings
    except NodeClassError as error:
        for problem in error.problems:
            message = f"{problem.message}, and {image} runs {system}"
            # Karpenter's own example of Custom with an alias has this pair, and its examples must go through.
            if system == "bottlerocket" and kind_of(text) is UserDataKind.MIME:
                yield user_data_warning(problem.code, f"{message}.")
            else:
                yield user_data_error(problem.code, message, problem.hint)


def _readable(text: str) -> str:
    """Return the text with any MIME parts decoded."""
    if kind_of(text) is not UserDataKind.MIME:
        return text
    try:
        return "\n".join(part.text() or "" for part in mime.read(text, strict=False))
    except NodeClassError:
        return text
