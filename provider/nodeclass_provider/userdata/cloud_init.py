"""Reads, checks and assembles the MIME parts that cloud-init runs on AL2, AL2023 and Ubuntu."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator, Sequence

from nodeclass_provider.findings import Finding, NodeClassError, guess
from nodeclass_provider.userdata import mime, shell, yaml_text
from nodeclass_provider.userdata.kinds import UserDataKind, kind_of, wrong_format_error
from nodeclass_provider.userdata.limits import line_at
from nodeclass_provider.userdata.mime import Part
from nodeclass_provider.userdata.request import FIELD, UserDataRequest, marker, user_data_error, user_data_warning

SCRIPT = "text/x-shellscript"
NODE_CONFIG = "application/node.eks.aws"
_CLOUD_CONFIG = "text/cloud-config"
_MEDIA_TYPES = {
    UserDataKind.SCRIPT: SCRIPT,
    UserDataKind.CLOUD_CONFIG: _CLOUD_CONFIG,
    UserDataKind.CLOUD_INIT: "text/plain",  # cloud-init then goes by the first line
    UserDataKind.NODE_CONFIG: NODE_CONFIG,
}
_UNTYPED = ("", "text/plain", "text/x-not-multipart")
_DIRECTIVE = "text/cloud-boothook"
"""Stands for every type whose content we do not check."""
_HANDLED = {
    _DIRECTIVE,
    *(f"{_CLOUD_CONFIG}-{form}" for form in ("archive", "jsonp")),
    *(f"{SCRIPT}-per-{when}" for when in ("boot", "instance", "once")),
    *(f"text/{name}" for name in ("jinja2", "part-handler", "upstart-job", "x-include-url", "x-include-once-url")),
}
_KARPENTER_BOUNDARY = re.compile(r"^--//(--|[ \t]|$)", re.MULTILINE)


def typed_part(media_type: str, body: str, *headers: str) -> Part:
    """Return a MIME part with this Content-Type."""
    return Part((f"Content-Type: {media_type}", *headers), body)


def user_parts(request: UserDataRequest, kind: UserDataKind, family: str, *, strict: bool) -> list[Part]:
    """Return the user's text as MIME parts. A text that is not MIME becomes one part."""
    text = request.text
    if kind in (UserDataKind.TOML, UserDataKind.WINDOWS):
        raise wrong_format_error(kind, family, "a script, cloud-config or multipart MIME")
    if kind is UserDataKind.MIME:
        if request.via_karpenter and not text.lstrip().startswith(("MIME-Version:", "Content-Type:")):
            raise NodeClassError.of(
                FIELD,
                "malformed MIME at line 1: Karpenter would not recognise the first header",
                "Spell it MIME-Version: or Content-Type:, in that case.",
                code="malformed-mime",
                facts={"line": 1},
            )
        return mime.read(text, strict=strict)
    if not text.strip():
        return []
    if request.via_karpenter or not request.adds:
        return [typed_part(_MEDIA_TYPES.get(kind, SCRIPT), text)]
    if kind is UserDataKind.UNKNOWN:
        raise NodeClassError.of(
            FIELD,
            "cannot be merged, as line 1 does not tell what it is",
            "Start a script with #! and cloud-config with #cloud-config, or write multipart MIME.",
            code="user-data-not-mergeable",
        )
    if text.isascii() or kind is UserDataKind.NODE_CONFIG:
        return [typed_part(_MEDIA_TYPES[kind], text)]
    # cloud-init reads such text correctly on its own, but garbles it inside an unencoded MIME part.
    encoded = base64.encodebytes(text.encode()).decode()
    return [typed_part(_MEDIA_TYPES[kind], encoded, "Content-Transfer-Encoding: base64")]


def check_parts(request: UserDataRequest, parts: Sequence[Part], system: str) -> Iterator[Finding]:
    """Yield a finding for each part that will never run. `system` is AL2023, AL2 or Ubuntu."""
    has_handler = any(part.media_type == "text/part-handler" or part.body.startswith("#part-handler") for part in parts)
    for part in parts:
        if (text := part.text()) is None:
            continue
        if request.via_karpenter and part.encoding != "base64":
            _refuse_karpenters_boundary(part, text.replace("\r", ""))
        if not text.strip():
            continue
        media_type = _type_on_the_node(request, part, text, system)
        if media_type == NODE_CONFIG:
            if system != "AL2023":
                yield _never_runs(part, f"is a NodeConfig, which {system} ignores", "Only AL2023 reads one.")
        elif media_type.startswith("multipart/"):
            if NODE_CONFIG in text:
                yield _never_runs(part, "nests a NodeConfig, where nodeadm does not look", "Move it to the top level.")
        elif kind_of(text) is UserDataKind.NODE_CONFIG and system == "AL2023":
            hint = f"Give it Content-Type: {NODE_CONFIG}."
            yield _never_runs(part, "is a NodeConfig, but nodeadm passes over a part of this type", hint)
        elif media_type == SCRIPT:
            yield from _check_script(request, part, text, system)
        elif media_type == _CLOUD_CONFIG:
            yield from _check_cloud_config(part, text)
        elif media_type in _UNTYPED:
            hint = "Start a script with #! and cloud-config with #cloud-config."
            yield _never_runs(part, "tells what it is by neither its Content-Type nor its first line", hint)
        elif not has_handler and media_type not in _HANDLED and not re.search("gu?n?zip|compress", media_type):
            hint = guess(media_type, (SCRIPT, _CLOUD_CONFIG, NODE_CONFIG)) or f"Use {SCRIPT} or {_CLOUD_CONFIG}."
            yield _never_runs(part, "has a Content-Type that cloud-init does not know", hint)


def _type_on_the_node(request: UserDataRequest, part: Part, text: str, system: str) -> str:
    """Return the type that cloud-init will take a part for.

    It goes by the first line of plain text, and from 20.3, which AL2 lacks, by that of a script too.
    """
    stated, kind = part.media_type, kind_of(text)
    if (
        system == "AL2"
        and request.via_karpenter
        and not request.adds
        and kind_of(request.text) is not UserDataKind.MIME
    ):
        return SCRIPT
    if stated not in _UNTYPED and (stated != SCRIPT or system == "AL2"):
        return stated
    return {
        UserDataKind.SCRIPT: SCRIPT,
        UserDataKind.CLOUD_CONFIG: _CLOUD_CONFIG,
        UserDataKind.CLOUD_INIT: _DIRECTIVE,
    }.get(kind, stated)


def _check_script(request: UserDataRequest, part: Part, text: str, system: str) -> Iterator[Finding]:
    kind = kind_of(text)
    if kind in (UserDataKind.CLOUD_CONFIG, UserDataKind.CLOUD_INIT):
        hint = "Make it a MIME part with its own Content-Type."
        yield _never_runs(part, f"is {kind.value}, but will be passed on as a shell script", hint)
    elif text.startswith("#!") or _only_comments(text):
        return
    elif system == "AL2" and (request.via_karpenter or kind_of(request.text) is UserDataKind.MIME):
        # Amazon's build of cloud-init for AL2 starts each script through a shell.
        message = f"the script at line {part.line} does not start with #!. AL2 gives it to sh; others do not run it."
        yield user_data_warning("no-interpreter", message, line=part.line)
    else:
        yield _never_runs(part, "does not start with #!", "Make #!/bin/bash its very first characters.")


def _check_cloud_config(part: Part, text: str) -> Iterator[Finding]:
    if text.startswith("## template:"):
        return
    try:
        if yaml_text.top_level(text) is None:
            yield _never_runs(part, "is typed as cloud-config, but is no YAML mapping", "Correct its Content-Type.")
    except yaml_text.YamlError as error:
        line = source_line(part, error.line)
        message = f"malformed YAML at line {line}, so cloud-init will ignore that cloud-config"
        yield user_data_error("never-runs", message, "Correct the YAML.", line=line)


def _only_comments(text: str) -> bool:
    return all(line.lstrip().startswith("#") for line in text.splitlines() if line.strip())


def _never_runs(part: Part, reason: str, hint: str) -> Finding:
    return user_data_error(
        "never-runs", f"the text at line {part.line} {reason}, so it will not run", hint, line=part.line
    )


def source_line(part: Part, line: int) -> int:
    """Convert a line number in a part to one in the user's text. An encoded part gives its first line."""
    return part.line if part.encoding in ("base64", "quoted-printable") else part.line + line - 1


def _refuse_karpenters_boundary(part: Part, text: str) -> None:
    if found := _KARPENTER_BOUNDARY.search(text):
        raise NodeClassError.of(
            FIELD,
            f"line {source_line(part, line_at(text, found.start()))} starts with the MIME boundary that Karpenter "
            "puts between parts, so the part would be cut there",
            "Indent the line or build it at run time. If the text is meant as MIME, start it with MIME-Version: 1.0.",
            code="karpenter-boundary",
        )


def assemble(
    request: UserDataRequest, parts: Sequence[Part], user: str, label_script: str, bootstrap: Part | None
) -> str:
    """Write one MIME document of our scripts, the user's parts and the bootstrap, in that order.

    A part that an earlier merge added is replaced.
    """
    scripts = {}
    if request.authorized_key:
        scripts["key"] = shell.key_script(request.authorized_key, user)
    if request.labels:
        scripts["labels"] = label_script
    # cloud-init runs scripts in the order of their file names, and one of the user's may start the kubelet.
    first = [
        typed_part(SCRIPT, script, f'Content-Disposition: attachment; filename="00-nodeclass-{job}"')
        for job, script in scripts.items()
    ]
    last = [bootstrap] if bootstrap else []
    replaced = [shell.opening(job) for job in scripts]
    if bootstrap:
        replaced += [shell.opening("bootstrap"), f"{marker('bootstrap')}\n"]
    return mime.write([*first, *(part for part in parts if not part.body.startswith(tuple(replaced))), *last])
