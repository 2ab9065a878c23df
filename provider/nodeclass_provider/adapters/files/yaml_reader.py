"""Reads manifests and other YAML that users write, as kubectl would."""

from __future__ import annotations

from nodeclass_provider.adapters.files.yaml_scalars import KUBECTL_BOOLEANS
from nodeclass_provider.adapters.files.yaml_tree import parse


def load_documents(text: str, *, source: str, field: str = "") -> list[object]:
    """Return each document that is not empty as plain data. Errors name `field`, `source` and the line.

    Keys, dates and digits with a leading zero stay the strings that were typed, where kubectl would change them.
    """
    roots = parse(text.removeprefix("\ufeff"), booleans=KUBECTL_BOOLEANS, source=source, field=field)
    return [document for root in roots if (document := root.value()) is not None]
