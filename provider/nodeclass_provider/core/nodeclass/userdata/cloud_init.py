"""What AL2 and AL2023 share: user data as MIME parts for cloud-init, with ours in front."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator, Sequence

from nodeclass_provider.core.nodeclass.userdata import mime, shell, yaml_text
from nodeclass_provider.core.nodeclass.userdata.kinds import Kind, unsuitable
from nodeclass_provider.core.nodeclass.userdata.limits import line_at
from nodeclass_provider.core.nodeclass.userdata.mime import Part
from nodeclass_provider.core.nodeclass.userdata.request import FIELD, Request, marker
from nodeclass_provider.model.findings import NodeClassError, Notice

SCRIPT = "text/x-shellscript"
NODE_CONFIG = "application/node.eks.aws"
_CLOUD_CONFIG = "text/cloud-config"
_MEDIA_TYPES = {
    Kind.SCRIPT: SCRIPT,
    Kind.CLOUD_CONFIG: _CLOUD_CONFIG,
    Kind.CLOUD_INIT: "text/plain",  # cloud-init then goes by the first line
    Kind.NODE_CONFIG: NODE_CONFIG,
}
_KARPENTER_BOUNDARY = re.compile(r"^--//(--|[ \t]|$)", re.MULTILINE)


def typed(media_type: str, body: str, *headers: str) -> Part:
    return Part((f"Content-Type: {media_type}", *headers), body)


def own_parts(request: Request, kind: Kind, family: str, *, strict: bool) -> list[Part]:
    """The user's text as parts: those of a MIME document, or else one."""
    text = request.text
    if kind in (Kind.TOML, Kind.WINDOWS):
        raise unsuitable(kind, family, "a script, cloud-config or multipart MIME")
    if kind is Kind.MIME:
        if request.via_karpenter and not text.lstrip().startswith(("MIME-Version:", "Content-Type:")):
            raise NodeClassError.of(
                FIELD,
                "malformed MIME at line 1: Karpenter would not recognise the first header",
                "Spell it MIME-Version: or Content-Type:, in that case.",
            )
        return mime.read(text, strict=strict)
    if not text.strip():
        return []
    if request.via_karpenter or not request.adds:
        return [typed(_MEDIA_TYPES.get(kind, SCRIPT), text)]
    if kind is Kind.UNKNOWN:
        raise NodeClassError.of(
            FIELD,
            "cannot be merged, as line 1 does not tell what it is",
            "Start a script with #! and cloud-config with #cloud-config, or write multipart MIME.",
        )
    if text.isascii() or kind is Kind.NODE_CONFIG:
        return [typed(_MEDIA_TYPES[kind], text)]
    # cloud-init reads such text correctly on its own, but garbles it inside an unencoded MIME part.
    encoded = base64.encodebytes(text.encode()).decode()
    return [typed(_MEDIA_TYPES[kind], encoded, "Content-Transfer-Encoding: base64")]


def check_parts(request: Request, parts: Sequence[Part]) -> Iterator[Notice]:
    for part in parts:
        if (text := part.text()) is None:
            continue
        if request.via_karpenter and part.encoding != "base64":
            _refuse_karpenters_boundary(part, text.replace("\r", ""))
        if part.media_type == SCRIPT and text.strip() and not text.startswith("#!"):
            yield Notice(FIELD, f"the script at line {part.line} does not start with #!, so cloud-init cannot run it")
        if part.media_type == _CLOUD_CONFIG and not text.startswith("## template:"):
            try:
                yaml_text.top_level(text)
            except yaml_text.YamlError as error:
                line = source_line(part, error.line)
                yield Notice(FIELD, f"malformed YAML at line {line}: cloud-init will ignore that cloud-config")


def source_line(part: Part, line: int) -> int:
    """Where a line of a part's text is in the user's. For an encoded part, that is where the part starts."""
    return part.line if part.encoding in ("base64", "quoted-printable") else part.line + line - 1


def _refuse_karpenters_boundary(part: Part, text: str) -> None:
    if found := _KARPENTER_BOUNDARY.search(text):
        raise NodeClassError.of(
            FIELD,
            f"line {source_line(part, line_at(text, found.start()))} starts with the MIME boundary that Karpenter "
            "puts between parts, so the part would be cut there",
            "Indent the line or build it at run time. If the text is meant as MIME, start it with MIME-Version: 1.0.",
        )


def assemble(request: Request, parts: Sequence[Part], *, units: Sequence[str], bootstrap: Part | None) -> str:
    """Our scripts, the user's parts and then the bootstrap. An earlier version of a part of ours gives way."""
    scripts = {}
    if request.authorized_key:
        scripts["key"] = shell.key_script(request.authorized_key)
    if request.labels:
        scripts["labels"] = shell.kubelet_unit_script(request.labels, units)
    # cloud-init runs scripts in the order of their file names, and one of the user's may start the kubelet.
    first = [
        typed(SCRIPT, script, f'Content-Disposition: attachment; filename="00-nodeclass-{job}"')
        for job, script in scripts.items()
    ]
    last = [bootstrap] if bootstrap else []
    replaced = [shell.opening(job) for job in scripts]
    if bootstrap:
        replaced += [shell.opening("bootstrap"), f"{marker('bootstrap')}\n"]
    return mime.write([*first, *(part for part in parts if not part.body.startswith(tuple(replaced))), *last])
