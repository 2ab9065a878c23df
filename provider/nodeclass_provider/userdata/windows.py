"""Merges Windows user data: one PowerShell script, in which our part must precede Start-EKSBootstrap.ps1."""

from __future__ import annotations

import re
from collections.abc import Iterator

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.userdata import powershell
from nodeclass_provider.userdata.kinds import UserDataKind, kind_of, wrong_format_error
from nodeclass_provider.userdata.limits import line_at
from nodeclass_provider.userdata.request import (
    FIELD,
    MergedUserData,
    UserDataRequest,
    marker,
    second_bootstrap,
    user_data_error,
)

_OPENING = re.compile(r"<powershell>(\r?\n)?", re.IGNORECASE)
_CLOSING = re.compile(r"</powershell>", re.IGNORECASE)
_ANY_TAG = re.compile(r"^[ \t]*<(powershell|script|persist)>|</powershell>", re.IGNORECASE | re.MULTILINE)
_LAUNCH_AGENT_YAML = re.compile(r"^tasks:", re.MULTILINE)
_MUST_BE_FIRST = re.compile(r"(?:\s|<#(?s:.*?)#>|#.*)*+(using\s|param\s*\(|\[CmdletBinding)", re.IGNORECASE)
_NOT_CODE = re.compile(r"""(?s)<#.*?#>|#[^\n]*|@(['"])\r?\n.*?\n\1@|'[^']*'|"(?:`.|[^"`])*\"""")
_ENDS_THE_SCRIPT = re.compile(r"(?im)(?:^|;)[ \t]*(exit|return|throw)(?![\w-])")
_EXPERIMENTAL = "is experimental on Windows: its script has never run on a Windows node."


def merge(request: UserDataRequest) -> MergedUserData:
    """Check Windows user data, and add what the request asks for."""
    head, script, tail = _split(request)
    findings = tuple(_findings(request, script))
    if not request.adds:
        return MergedUserData(request.text, findings)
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
        return MergedUserData(head + script + separator + ours + tail, findings)
    if _MUST_BE_FIRST.match(script):
        raise NodeClassError.of(
            FIELD,
            "opens with a `using` or `param` statement, which PowerShell allows only at the very start, where the key "
            "and labels must go",
            "Use full type names and plain variables instead.",
            code="user-data-not-mergeable",
        )
    return MergedUserData(head + ours + script + tail, findings)


def _split(request: UserDataRequest) -> tuple[str, str, str]:
    """Return the text before the user's PowerShell, the PowerShell, and the text after it, with any needed tags."""
    text = request.text
    _refuse_other_formats(text)
    if request.via_karpenter:
        if tag := _ANY_TAG.search(text):
            raise NodeClassError.of(
                FIELD,
                f"has a tag at line {line_at(text, tag.start())}, but Karpenter puts the text inside <powershell> tags",
                "Give the PowerShell commands alone.",
                code="powershell-tags",
            )
        return "", text, ""
    if opening := _OPENING.search(text):
        if not (closing := _CLOSING.search(text, opening.end())):
            raise NodeClassError.of(
                FIELD,
                f"the <powershell> at line {line_at(text, opening.start())} is never closed",
                "Add </powershell> after the script's last line.",
                code="powershell-tags",
            )
        head = text[: opening.end()] + ("" if opening[1] else "\n")
        return head, text[opening.end() : closing.start()], text[closing.start() :]
    if request.adds and (_ANY_TAG.search(text) or _LAUNCH_AGENT_YAML.search(text)):
        raise NodeClassError.of(
            FIELD,
            "has no <powershell> block to merge with",
            "Put the script between <powershell> and </powershell>.",
            code="powershell-tags",
        )
    return "<powershell>\n", text, "</powershell>\n"


def _refuse_other_formats(text: str) -> None:
    kind = kind_of(text)
    foreign = (
        kind in (UserDataKind.MIME, UserDataKind.CLOUD_CONFIG, UserDataKind.TOML)
        or (kind is UserDataKind.SCRIPT and not re.match(r"\s*#!.*(pwsh|powershell)", text))
        # PowerShell may hold one in a here-string.
        or (kind is UserDataKind.NODE_CONFIG and text.lstrip().startswith(("---", "apiVersion:", "kind:")))
    )
    if foreign:
        raise wrong_format_error(kind, "Windows", "PowerShell")


def _findings(request: UserDataRequest, script: str) -> Iterator[Finding]:
    if request.authorized_key:
        message = (
            f"{_EXPERIMENTAL} It installs the OpenSSH server, which may delay the join by three minutes, and gives no "
            "Administrator password."
        )
        yield Finding.note("keyName", message, code="experimental-on-windows")
    if request.labels:
        yield Finding.note("identityLabels", _EXPERIMENTAL, code="experimental-on-windows")
    if request.via_karpenter or request.cluster:
        yield from _check_before_bootstrap(request, script)
    bare = script.strip() and not _ANY_TAG.search(request.text) and not _LAUNCH_AGENT_YAML.search(request.text)
    if bare and not request.via_karpenter and not request.adds:
        message = "has no <powershell> tags, and nothing adds them here, so Windows will not run it"
        yield user_data_error("never-runs", message, "Put the script between <powershell> and </powershell>.")


def _check_before_bootstrap(request: UserDataRequest, script: str) -> Iterator[Finding]:
    """Check a script that the bootstrap will follow: it must neither exit nor run the bootstrap itself."""
    first_line = line_at(request.text, request.text.find(script))
    code = _NOT_CODE.sub(lambda found: "_" + "\n" * found[0].count("\n"), script)
    for found in _ENDS_THE_SCRIPT.finditer(code):
        if code.count("{", 0, found.start()) == code.count("}", 0, found.start()):
            line = first_line + code.count("\n", 0, found.start())
            message = f"the {found[1].lower()} at line {line} would end the script before the node joins the cluster"
            yield user_data_error("never-joins", message, "Remove it: the bootstrap follows your text.", line=line)
            break
    if marker("bootstrap") not in script and (call := re.search(r"(?i)-EKSClusterName\s", code)):
        yield second_bootstrap(request, first_line + code.count("\n", 0, call.start()))
