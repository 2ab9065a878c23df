"""Read and write multipart MIME.

Python's `email` package repairs what Go's parser, in Karpenter and nodeadm, refuses, and it knows no line numbers. So
this reader follows Go's rules, and keeps each part's headers and body as they were written.
"""

from __future__ import annotations

import base64
import itertools
import quopri
import re
from collections.abc import Sequence
from dataclasses import dataclass

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.userdata.request import FIELD

_TOKEN = r"[\w!#$%&'*+.^`|~-]+"
_HEADER = re.compile(rf"(?!--){_TOKEN} *:", re.ASCII)
_USUAL_HEADER = re.compile(r"content-|x-|mime-version|merge-type|launch-index", re.IGNORECASE)
_CONTENT_TYPE = re.compile(rf'{_TOKEN}/{_TOKEN}(\s*;\s*{_TOKEN}\s*=\s*({_TOKEN}|"[^"]*"))*\s*;?', re.ASCII)
_BOUNDARY = re.compile(r';\s*boundary\s*=\s*(?:"([^"]+)"|([^\s";]+))', re.IGNORECASE)


@dataclass(frozen=True)
class Part:
    """One part of a MIME document, as it was written."""

    headers: tuple[str, ...]
    """Each as written, with any continuation lines."""
    body: str
    line: int = 1
    """Where the body starts in the user's text."""

    def header(self, name: str) -> str:
        """Return a header's value, or an empty string if the part has none."""
        return next((h.partition(":")[2].strip() for h in self.headers if _name(h) == name.lower()), "")

    def without(self, name: str) -> tuple[str, ...]:
        """Return the part's headers without this one."""
        return tuple(header for header in self.headers if _name(header) != name.lower())

    @property
    def media_type(self) -> str:
        return self.header("Content-Type").partition(";")[0].strip().lower()

    @property
    def encoding(self) -> str:
        return self.header("Content-Transfer-Encoding").lower()

    def text(self) -> str | None:
        """Return the decoded body, or None if that is not UTF-8 text."""
        if self.encoding == "base64":
            try:
                content = base64.b64decode("".join(self.body.split()), validate=True)
            except ValueError:
                raise _malformed(self.line, "the part that starts here is declared base64, but is not") from None
        elif self.encoding == "quoted-printable":
            content = quopri.decodestring(self.body.encode())
        else:
            return self.body
        try:
            return content.decode()
        except UnicodeDecodeError:
            return None


def write(parts: Sequence[Part]) -> str:
    """Return the parts as a multipart MIME document."""
    document = enclose(parts)
    return f"MIME-Version: 1.0\n{_written(document)}"


def enclose(parts: Sequence[Part]) -> Part:
    """Return one multipart part that holds them all, under a boundary that none of them contains."""
    blocks = [_written(part) for part in parts]
    candidates = (f"nodeclass-{number}" for number in itertools.count(1))
    boundary = next(name for name in candidates if not any(f"--{name}" in block for block in blocks))
    body = "".join(f"--{boundary}\n{block}" for block in blocks) + f"--{boundary}--"
    return Part((f'Content-Type: multipart/mixed; boundary="{boundary}"',), body)


def _written(part: Part) -> str:
    return "".join(f"{header}\n" for header in part.headers) + f"\n{part.body}\n"


def read(text: str, *, strict: bool) -> list[Part]:
    """Parse a document into its parts. Without `strict`, allow what cloud-init reads correctly though Go does not."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    if text[:1].isspace():
        raise _malformed(1, "white space comes before the first header", "Start the text with MIME-Version: 1.0.")
    headers, start = _read_headers(lines, 0)
    document = Part(headers, "".join(lines[start:]), start + 1)
    type_line = next((n for n, line in enumerate(lines[:start], 1) if _name(line) == "content-type"), 1)
    if not document.media_type.startswith("multipart/"):
        if not strict:
            return [document]
        raise _malformed(
            type_line, "the document is not multipart", 'Give it Content-Type: multipart/mixed; boundary="...".'
        )
    if not (declared := _BOUNDARY.search(document.header("Content-Type"))):
        raise _malformed(type_line, "Content-Type names no boundary", 'Add ; boundary="..." to it.')
    if strict and not _CONTENT_TYPE.fullmatch(document.header("Content-Type")):
        raise _malformed(
            type_line, "Content-Type cannot be parsed", 'Write multipart/mixed; boundary="...", with the quotes.'
        )
    delimiter = f"--{declared[1] or declared[2]}"
    first = next((n for n in range(start, len(lines)) if lines[n].rstrip() in (delimiter, f"{delimiter}--")), None)
    if first is None:
        raise _malformed(
            type_line,
            "the boundary declared here opens no part, so nothing in the document would run",
            "Open each part with an unindented line of two hyphens and the boundary.",
        )
    return _read_parts(lines, first, delimiter, strict)


def _read_parts(lines: list[str], at: int, delimiter: str, strict: bool) -> list[Part]:
    crlf = lines[at].endswith("\r\n")
    # Go ends a part at any line like this, and only then looks at whether it is a well-formed boundary.
    ends_part = re.compile(rf"{re.escape(delimiter)}(--|[ \t\r\n]|\Z)")
    parts: list[Part] = []
    while at < len(lines):
        mark = lines[at].rstrip(" \t\r\n")
        if mark not in (delimiter, f"{delimiter}--"):
            raise _malformed(at + 1, "text follows the boundary on its line")
        if strict and lines[at].endswith("\n") and lines[at].endswith("\r\n") != crlf:
            raise _malformed(at + 1, "the boundary lines mix CRLF and LF endings")
        if mark != delimiter and any(line.rstrip() == delimiter for line in lines[at + 1 : -1]):
            raise _malformed(
                at + 1,
                "this boundary closes the document, so the parts after it would not run",
                "Only the last boundary ends in two hyphens.",
            )
        # Karpenter's own examples end on an opening boundary: Go takes the end of input there for the end.
        if mark != delimiter or at + 1 == len(lines):
            break
        headers, start = _read_headers(lines, at + 1)
        end = next((n for n in range(start, len(lines)) if ends_part.match(lines[n])), len(lines))
        body = "".join(lines[start:end])
        _check_for_swallowed_body(lines, at + 1, start, body)
        if end < len(lines):
            body = body.removesuffix("\r\n" if crlf and body.endswith("\r\n") else "\n")
        elif strict:
            raise _malformed(
                at + 1,
                "the part that opens here is never closed",
                "End the text with a line of two hyphens, the boundary and two more hyphens.",
            )
        if headers or body.strip():
            parts.append(Part(headers, body, start + 1))
        at = end
    return parts


def _read_headers(lines: list[str], start: int) -> tuple[tuple[str, ...], int]:
    """Return the headers from `start` on, and the index of the line after the blank one that ends them."""
    headers: list[str] = []
    for at in range(start, len(lines)):
        line = lines[at].removesuffix("\n").removesuffix("\r")
        if not line:
            return tuple(headers), at + 1
        if headers and line[0] in " \t":
            headers[-1] += f"\n{line}"
        elif _HEADER.match(line):
            headers.append(line)
        else:
            raise _no_blank_line(at + 1)
    return tuple(headers), len(lines)


def _check_for_swallowed_body(lines: list[str], start: int, end: int, body: str) -> None:
    """Refuse a body that follows the headers without a blank line. YAML there parses as more headers, and is lost."""
    for at in range(start, end):
        stray = _HEADER.match(lines[at]) and not _USUAL_HEADER.match(lines[at])
        if stray and (not body.strip() or _name(lines[at]) in ("apiversion", "kind", "spec")):
            raise _no_blank_line(at + 1)


def _name(header: str) -> str:
    return header.partition(":")[0].strip().lower()


def _no_blank_line(line: int) -> NodeClassError:
    return _malformed(line, "this is read as a header, but is none", "Put an empty line after the last header.")


def _malformed(line: int, reason: str, hint: str = "") -> NodeClassError:
    return NodeClassError.of(
        FIELD, f"malformed MIME at line {line}: {reason}", hint, code="malformed-mime", facts={"line": line}
    )
