"""Writes a manifest as YAML that kubectl reads back as exactly the same object."""

from __future__ import annotations

import pickle
import re
from collections.abc import Mapping
from functools import lru_cache
from io import StringIO
from typing import Any

import yaml
from yaml.emitter import Emitter

from nodeclass_provider.manifest.header import HEADER

# Go reads more plain words as numbers and booleans than PyYAML does: 1e3, 0o17, 012345678901, y.
_GO_MIGHT_CONVERT = re.compile(r"[-+.0-9][-+.:_0-9a-fA-FxXoO]*|[yYnN]|=|<<")
# YAML folds these line breaks, or drops them, in every style but double quotes.
_NEEDS_ESCAPES = re.compile("[\x85\u2028\u2029]")

# PyYAML marks the end of a document whose last text ends in an empty line.
_END_OF_DOCUMENT = re.compile(r"(?<=\n)\.\.\.\n\Z")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def analyze_scalar(self, scalar: str) -> Any:
        return _analysis(scalar)


# It goes through a text letter by letter, and a stack's classes share most of their keys and values.
_analysis = lru_cache(maxsize=1024)(Emitter(StringIO(), allow_unicode=True).analyze_scalar)


def _represent_text(dumper: _Dumper, text: str) -> yaml.Node:
    style = None
    if _NEEDS_ESCAPES.search(text) or _GO_MIGHT_CONVERT.fullmatch(text):
        style = '"'
    elif "\n" in text:
        style = "|"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)


def render_yaml(manifest: Mapping[str, Any]) -> str:
    """Return the text of a manifest's file, with our header line."""
    if not isinstance(manifest.get("spec"), dict) or not manifest["spec"] or list(manifest)[-1] != "spec":
        return HEADER + dump(manifest)
    # PyYAML is slow, and a stack's classes share most fields of their specs.
    head = dump({key: value for key, value in manifest.items() if key != "spec"} | {"spec": None}).removesuffix(
        " null\n"
    )
    *fields, last = (_spec_field(pickle.dumps(field)) for field in manifest["spec"].items())
    return f"{HEADER}{head}\n{''.join(_END_OF_DOCUMENT.sub('', field) for field in fields)}{last}"


@lru_cache(maxsize=1024)
def _spec_field(pickled: bytes) -> str:
    """Return the lines of one field of a spec. A pickle can be hashed, and it tells 1 from 1.0 and from True."""
    key, value = pickle.loads(pickled)
    return dump({"spec": {key: value}}).removeprefix("spec:\n")


def dump(value: object) -> str:
    """Return a value as PyYAML writes it in our style. `render_yaml` gives the same bytes in less time."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 20)
