"""Looks up resources and functions in the package's schema."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from nodeclass_provider.findings import Finding, NodeClassError, guess, suggest

SCHEMA_FILE = Path(__file__).with_name("schema.json")
SCHEMA: dict[str, Any] = json.loads(SCHEMA_FILE.read_bytes())


def entry(section: str, token: str) -> Mapping[str, Any]:
    if token not in SCHEMA[section]:
        raise NodeClassError.of("", f"this plugin has no {token}", suggest(token, SCHEMA[section]), code="no-such-type")
    found: Mapping[str, Any] = SCHEMA[section][token]
    return found


def argument_problems(given: Mapping[str, Any], known: Mapping[str, Any], required: list[str]) -> Iterator[Finding]:
    """Yield a finding for each unknown or missing argument. Not every language has an SDK that checks names."""
    for key in sorted(given.keys() - known.keys()):
        yield Finding(key, "is not an argument", guess(key, known) or "Remove it.", code="unknown-key")
    for key in required:
        if given.get(key) is None:
            yield Finding(key, "is missing", known[key]["description"], code="missing-setting")
