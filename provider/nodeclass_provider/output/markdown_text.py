"""Any text as GitHub Markdown that shows just that text."""

from __future__ import annotations

import re
from urllib.parse import quote

from nodeclass_provider.output.document import Cell, Link
from nodeclass_provider.output.text import harmless

# GitHub finds these after it has parsed the Markdown, so a backslash does not stop them. A code span does.
_ACTED_ON_BY_GITHUB = re.compile(
    r"""
      (?<![a-z0-9])@[a-z0-9]            # mention
    | @[\w-]*\.[\w-]                    # e-mail address
    | \#[0-9] | (?<![a-z0-9])gh-[0-9]   # issue
    | :// | www\. | mailto: | xmpp:     # address
    | :(?![0-9]{2}:)[\w+-]+:            # emoji, but not a time of day
    | \$                                # formula
    """,
    re.IGNORECASE | re.VERBOSE,
)
# An underscore within a word, as in x86_64, starts no emphasis.
_MARKUP = re.compile(r"[\\`*\[\]<|~]|^#|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_MARKER = re.compile(r"^([0-9]+(?=[.)](?: |$))|(?=[-+>]))")


def inline(cell: Cell, *, in_table: bool = False) -> str:
    if not isinstance(cell, Link):
        return " ".join(_word(word, in_table) for word in harmless(cell).split())
    url = harmless(cell.url)
    if not url.startswith(("https://", "http://")):
        return inline(f"{cell.text} ({url})", in_table=in_table)
    target = re.sub(r"&(?=#?\w+;)", "&amp;", quote(url, safe="%/:?#=&@+,;!~"))
    return f"[{inline(harmless(cell.text) or url, in_table=in_table)}]({target})"


def paragraph(cell: Cell) -> str:
    """As `inline`, for the start of a line, where `-`, `>` or `1.` would open a block."""
    return _BLOCK_MARKER.sub(r"\1\\", inline(cell))


def _word(word: str, in_table: bool) -> str:
    if not _ACTED_ON_BY_GITHUB.search(word):
        return _MARKUP.sub(r"\\\g<0>", word)
    code = word.rstrip(".,;")
    punctuation = word[len(code) :]
    fence = "`" * (max(map(len, re.findall("`+", code)), default=0) + 1)
    padding = " " if len(fence) > 1 else ""
    # A table is split into cells before code spans are seen.
    code = code.replace("|", "\\|") if in_table else code
    return f"{fence}{padding}{code}{padding}{fence}{punctuation}"
