"""Prints docs/findings.md."""

from nodeclass_provider.codes import SECTIONS

_INTRODUCTION = """\
# Findings

Each error, warning and note has a stable code. Errors and warnings print it in brackets. JSON has `findings`, each with
`code`, `severity` (`error`, `warning` or `note`), `place`, `field`, `message`, `hint` and `facts`.
Match on the code, as the wording may change.

A class's `waive` takes only [the checks that are listed for it](choosing.md#checks-at-preview), and `--allow` only
[a promotion's refusals](pins.md#refusals).
"""


def findings_page() -> str:
    parts = [_INTRODUCTION]
    for title, codes in SECTIONS.items():
        rows = "".join(f"| `{code}` | {meaning} |\n" for code, meaning in codes.items())
        parts.append(f"## {title}\n\n| Code | Meaning |\n|---|---|\n{rows}")
    return "\n".join(parts)


if __name__ == "__main__":
    print(findings_page(), end="")
