"""Windows: one PowerShell script, in which ours must come before the call of Start-EKSBootstrap.ps1."""

from __future__ import annotations

import re
from collections.abc import Iterator

from nodeclass_provider.core.nodeclass.userdata import powershell
from nodeclass_provider.core.nodeclass.userdata.kinds import Kind, kind_of, unsuitable
from nodeclass_provider.core.nodeclass.userdata.limits import line_at
from nodeclass_provider.core.nodeclass.userdata.request import FIELD, Request, UserData
from nodeclass_provider.model.findings import NodeClassError, Notice

_OPENING = re.compile(r"<powershell>(\r?\n)?", re.IGNORECASE)
_CLOSING = re.compile(r"</powershell>", re.IGNORECASE)
_ANY_TAG = re.compile(r"^[ \t]*<(powershell|script|persist)>|</powershell>", re.IGNORECASE | re.MULTILINE)
_LAUNCH_AGENT_YAML = re.compile(r"^tasks:", re.MULTILINE)
_MUST_BE_FIRST = re.compile(r"(?:\s|<#(?s:.*?)#>|#.*)*+(using\s|param\s*\(|\[CmdletBinding)", re.IGNORECASE)
_EXPERIMENTAL = "is experimental on Windows: its script has never run on a Windows node."


def merge(request: Request) -> UserData:
    head, script, tail = _split(request)
    notices = tuple(_notices(request, script))
    if not request.adds:
        return UserData(request.text, notices)
    blocks = {}
    if request.authorized_key:
        blocks["key"] = powershell.key_block(request.authorized_key)
    if request.labels:
        blocks["labels"] = powershell.labels_block(request.labels)
    if request.cluster:
        blocks["bootstrap"] = powershell.bootstrap_block(request.cluster)
    for job in blocks:
        script = powershell.without_block(script, job)
    ours = "".join(blocks.values())
    if request.via_karpenter or request.cluster:
        separator = "\n" if script and not script.endswith("\n") else ""
        return UserData(head + script + separator + ours + tail, notices)
    if _MUST_BE_FIRST.match(script):
        raise NodeClassError.of(
            FIELD,
            "opens with a `using` or `param` statement, which PowerShell allows only at the very start, where the key "
            "and labels must go",
            "Use full type names and plain variables instead.",
        )
    return UserData(head + ours + script + tail, notices)


def _split(request: Request) -> tuple[str, str, str]:
    """What comes before the user's PowerShell, the PowerShell, and what comes after it, with tags where needed."""
    text = request.text
    _refuse_other_formats(text)
    if request.via_karpenter:
        if tag := _ANY_TAG.search(text):
            raise NodeClassError.of(
                FIELD,
                f"has a tag at line {line_at(text, tag.start())}, but Karpenter puts the text inside <powershell> tags",
                "Give the PowerShell commands alone.",
            )
        return "", text, ""
    if opening := _OPENING.search(text):
        if not (closing := _CLOSING.search(text, opening.end())):
            raise NodeClassError.of(FIELD, f"the <powershell> at line {line_at(text, opening.start())} is never closed")
        head = text[: opening.end()] + ("" if opening[1] else "\n")
        return head, text[opening.end() : closing.start()], text[closing.start() :]
    if request.adds and (_ANY_TAG.search(text) or _LAUNCH_AGENT_YAML.search(text)):
        raise NodeClassError.of(
            FIELD, "has no <powershell> block to merge with", "Put the script between <powershell> and </powershell>."
        )
    return "<powershell>\n", text, "</powershell>\n"


def _refuse_other_formats(text: str) -> None:
    kind = kind_of(text)
    foreign = (
        kind in (Kind.MIME, Kind.CLOUD_CONFIG, Kind.TOML)
        or (kind is Kind.SCRIPT and not re.match(r"\s*#!.*(pwsh|powershell)", text))
        # PowerShell may hold one in a here-string.
        or (kind is Kind.NODE_CONFIG and text.lstrip().startswith(("---", "apiVersion:", "kind:")))
    )
    if foreign:
        raise unsuitable(kind, "Windows", "PowerShell")


def _notices(request: Request, script: str) -> Iterator[Notice]:
    if request.authorized_key:
        yield Notice(
            "keyName",
            f"{_EXPERIMENTAL} It installs the OpenSSH server, which may delay the join by three minutes, and gives no "
            "Administrator password.",
        )
    if request.labels:
        yield Notice("identityLabels", _EXPERIMENTAL)
    if (request.via_karpenter or request.cluster) and (found := re.search(r"(?im)^exit\b(?!-)", script)):
        line = line_at(request.text, request.text.find(script) + found.start())
        yield Notice(FIELD, f"the exit at line {line} would end the script before the node joins the cluster")
    bare = script.strip() and not _ANY_TAG.search(request.text) and not _LAUNCH_AGENT_YAML.search(request.text)
    if bare and not request.via_karpenter and not request.adds:
        yield Notice(FIELD, "has no <powershell> tags, and nothing adds them here, so Windows will not run it")
