"""Finds where a user's script runs a command or changes a file.

It matches lines, following plain variables and `cd`, and is not a shell parser. A command that is computed or fetched
is not seen.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nodeclass_provider.findings import Finding
from nodeclass_provider.userdata.cloud_init import source_line
from nodeclass_provider.userdata.mime import Part
from nodeclass_provider.userdata.request import UserDataRequest, marker, user_data_warning

BOOTSTRAP = "/etc/eks/bootstrap.sh"

_COMMENT = re.compile(r"(^|\s)#.*")
_HERE_DOCUMENT = re.compile(r"""(?<!<)<<-?[ \t]*['"\\]?([A-Za-z_]\w*)""")
_BEFORE_COMMAND = re.compile(
    # An opening of a command, also as an item of cloud-config's runcmd, and then whatever only passes it on.
    r"""(^|[;&|({]|\b(then|do|else)\s|^\s*-\s+\[?|\bruncmd:\s*\[+)\s*['"]?"""
    r"((\S*/)?(sudo|exec|env|eval|bash|sh|source|\.|if|while|until|!|time|timeout|nohup|nice|retry\w*)\s+"
    r"""((-u\s+\w+|-[\w=-]+|[0-9]+[smh]?)\s+)*+['"]?|\w+=\S*\s+){0,9}(/usr/bin/)?$"""
)
_SHORTHAND = re.compile(
    r"""\b(?P<set>\w+)=['"]?(?P<value>[^\s'";&|$]*)|\bcd\s+['"]?(?P<folder>[^\s'";&|]*)"""
    r"|\$\{(?P<braced>\w+)\}|\$(?P<bare>\w+)|(?<![\w/.$-])\./"
)
_EKS_PATH = re.compile(r"/etc/(eks|kubernetes)(/[\w./-]{0,80})?")
_STARTS_KUBELET = re.compile(r"ExecStart=[\w/.-]*/kubelet(?![\w./-])")
_LOOK_BACK = 200
_CHANGES_FILES = re.compile(r"\b(sed|jq|yq|tee|perl|cp|mv|patch)\s|>\s*['\"]?/etc/")
_ASKS_FOR_THE_OS = re.compile(r"(command -v|which|type|-[def])\s+\S*nodeadm|/etc/(os|system)-release")
_AFTER_A_TEST = re.compile(r"(\[|\b(test|if|command|which|grep)\s).*(&&|\|\||\bthen\s)")
_FILE_TEST = re.compile(r"""(\[|\btest)\s+(!\s+)?-[a-z]\s+['"]?$""")
_OPENS_BRANCH = re.compile(r"(?:^|;)\s*(?:if|case)\s")
_CLOSES_BRANCH = re.compile(r"(?:^|;)\s*(?:fi|esac)\b")


@dataclass(frozen=True)
class Use:
    """A line of the user's text that runs a command or changes a file."""

    line: int
    is_call: bool
    is_certain: bool
    """It is in no branch, and in no text that the script only writes."""


def uses(parts: Sequence[Part], name: str) -> Iterator[Use]:
    """Yield each place where `name` is run, or edited as a file.

    Branches are skipped in a script that tests which OS it is on.
    """
    for part in parts:
        text = part.text() or ""
        last_step = name.rpartition("/")[2]
        if last_step not in text or marker("") in text[:40] or part.media_type.startswith("application/node.eks"):
            continue
        is_portable = bool(_ASKS_FOR_THE_OS.search(text))
        paths: dict[str, str] = {}
        for number, typed, in_block, is_written in _lines(text):
            line = _expand_paths(typed, paths, is_certain=not (in_block or is_written or _OPENS_BRANCH.search(typed)))
            changes_files = _CHANGES_FILES.search(line) if name in line else None
            for found in re.finditer(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", line):
                before = line[max(0, found.start() - _LOOK_BACK) : found.start()]
                is_call = bool(_BEFORE_COMMAND.search(before))
                in_branch = in_block or bool(_AFTER_A_TEST.search(before))
                if (is_call or changes_files) and not (in_branch and is_portable) and not _FILE_TEST.search(before):
                    yield Use(source_line(part, number), is_call, not (in_branch or is_written))


def lost_labels(request: UserDataRequest, parts: Sequence[Part]) -> Iterator[Finding]:
    """Warn if the user's script gives the kubelet its own command, which drops the flag with our labels."""
    if not request.labels:
        return
    for part in parts:
        for number, line, _, _ in _lines(part.text() or ""):
            if _STARTS_KUBELET.search(line):
                at = source_line(part, number)
                message = f"line {at} gives the kubelet a command of its own, so nodes would lack identityLabels."
                yield user_data_warning(
                    "labels-lost", f"{message} Add flags through the family's bootstrap instead.", line=at
                )


def first_call(parts: Sequence[Part], name: str) -> Use | None:
    """Return the first place where `name` is run, or None."""
    return next((use for use in uses(parts, name) if use.is_call), None)


def _expand_paths(line: str, paths: dict[str, str], *, is_certain: bool) -> str:
    """Expand the variables and `./` in a line that stand for EKS paths. `paths` carries them to the next line."""

    def step(found: re.Match[str]) -> str:
        if found["set"] or found["folder"] is not None:
            key, path = found["set"] or "./", found["value"] if found["set"] else f"{found['folder'].rstrip('/')}/"
            paths.pop(key, None)
            if is_certain and _EKS_PATH.fullmatch(path):
                paths[key] = path
            return found[0]
        return paths.get(found["braced"] or found["bare"] or "./", found[0])

    return _SHORTHAND.sub(step, line)


def _lines(text: str) -> Iterator[tuple[int, str, bool, bool]]:
    """Yield each line's number and code, whether it is in a branch, and whether it is text for a file."""
    depth, closing, section = 0, "", ""
    is_script = text.lstrip().startswith("#!")
    for number, whole in enumerate(text.split("\n"), 1):
        line = _COMMENT.sub("", whole)
        if not is_script and (key := re.match(r"\w+(?=:)", line)):
            section = key[0]
        yield number, line, depth > 0, bool(closing) or section == "write_files"
        if closing:
            closing = "" if whole.strip() == closing else closing
        else:
            depth += len(_OPENS_BRANCH.findall(line)) - len(_CLOSES_BRANCH.findall(line))
            closing = opened[1] if (opened := _HERE_DOCUMENT.search(line)) else ""
