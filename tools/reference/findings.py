"""The page of finding codes, from `nodeclass_provider.codes`."""

from nodeclass_provider.codes import SECTIONS
from tools.reference._markdown import blocks, code, contents, table

_INTRODUCTION = """\
# Findings

A finding is an error, a warning or a note. Each has a code, which errors and warnings print in brackets. Match on the
code, as the wording may change. `waive` takes the codes of [the checks](settings.md#checks).

In JSON, a finding has `code`, `severity` (`error`, `warning` or `note`), `place`, `field`, `message`, `hint` (the next
step) and `facts`.
"""


def page() -> str:
    sections = [
        blocks(f"## {title}", table(["Code", "Meaning"], [(code(name), codes[name]) for name in sorted(codes)]))
        for title, codes in SECTIONS.items()
    ]
    return blocks(_INTRODUCTION, contents(blocks(*sections)), *sections)
