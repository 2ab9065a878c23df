"""`data "nodeclass_ami"`: one selector term and the rules for choosing, as flat attributes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from nodeclass_provider.core.images.selection import Scope, select
from nodeclass_provider.model.settings import SelectionSettings
from nodeclass_provider.model.validation import validate
from nodeclass_provider.terraform.source import Answer

# The attribute for each key of stack config.
_TERM = {
    "alias": "alias",
    "id": "image_id",
    "ssmParameter": "ssm_parameter",
    "name": "name",
    "tags": "tags",
    "owner": "owner",
}
_RULES = {
    "includeDeprecated": "include_deprecated",
    "architectures": "architectures",
    "variant": "variant",
    "minimumAge": "minimum_age",
    "exclude": "exclude",
    "waive": "waive",
}
_ATTRIBUTES = _TERM | _RULES
_FIELD = re.compile(r"(?:spec\.amiSelectorTerms\[0\]\.)?(?P<key>\w*)(?P<rest>.*)", re.DOTALL)
# "id" is the key only in a list of keys; elsewhere it is the English word.
_KEY = re.compile(
    r"\b(ssmParameter|includeDeprecated|minimumAge)\b|(?<=alias, )id\b|(?<=alias and )id\b|(?<=combines )id\b"
)
_ASSIGNMENT = re.compile(rf"\b([Ss]et (?:{'|'.join(_RULES.values())})): (\[[^\]]*\]|[\w-]+)")


class Ami:
    def __init__(self, attributes: Mapping[str, Any]) -> None:
        self._attributes = attributes

    def check(self) -> None:
        self._settings()

    async def read(self, scope: Scope) -> Answer:
        selection = await select(self._settings(), scope)
        images = selection.images
        found = {"ids": list(images.ids.values()), "ids_by_architecture": images.ids}
        return Answer({**found, "release": images.release, "family": images.ami_family}, selection.notices)

    def place(self, field: str) -> str:
        if (match := _FIELD.fullmatch(field)) and match["key"] in _ATTRIBUTES:
            return _ATTRIBUTES[match["key"]] + match["rest"]
        if field.startswith("spec"):
            return next((name for name in _TERM.values() if name in self._attributes), "")
        return ""

    def reword(self, text: str) -> str:
        return _ASSIGNMENT.sub(_as_hcl, _KEY.sub(lambda key: _ATTRIBUTES[key[0]], text))

    def _settings(self) -> SelectionSettings:
        return validate(SelectionSettings, {"spec": {"amiSelectorTerms": [self._pick(_TERM)]}, **self._pick(_RULES)})

    def _pick(self, names: Mapping[str, str]) -> dict[str, Any]:
        return {key: self._attributes[name] for key, name in names.items() if name in self._attributes}


def _as_hcl(assignment: re.Match[str]) -> str:
    value = assignment[2] if assignment[2] in ("true", "false") else re.sub(r"[\w.-]+", r'"\g<0>"', assignment[2])
    return f"{assignment[1]} = {value}"
