"""The page of finding codes, from `nodeclass_provider.codes`."""

from nodeclass_provider.codes import SECTIONS
from tools.reference._markdown import blocks, code, table

_INTRODUCTION = """\
# Findings

A finding is an error, a warning or a note. Each has a code, which errors and warnings print in brackets. Match on the
code, as the wording may change.

In JSON, a finding has `code`, `severity` (`error`, `warning` or `note`), `place`, `field`, `message`, `hint` (the next
step) and `facts`.
"""


def page() -> str:
    parts = [_INTRODUCTION]
    for title, codes in SECTIONS.items():
        parts += [f"## {title}", table(["Code", "Meaning"], [(code(name), text) for name, text in codes.items()])]
    return blocks(*parts)
