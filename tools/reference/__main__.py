"""Writes the pages of docs/reference: those that are named, or else all."""

import sys

from tools.reference import FOLDER, PAGES, generate

for name in sys.argv[1:] or PAGES:
    (FOLDER / f"{name}.md").write_text(generate(name))
