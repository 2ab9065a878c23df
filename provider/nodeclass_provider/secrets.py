"""Keeps secrets out of what is printed.

A message may hold a value in any form: lower-cased, cut short, one line of it, or an image that it selected. No search
of the text finds all of those. So a finding that may derive from a secret loses its words, whatever they are.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, get_args

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.settings.classes import ClassSettings, SelectionSettings
from nodeclass_provider.settings.spec import ImageSpec
from nodeclass_provider.settings.validation import Location, description_of, field_path, keys_of, keys_within, leaves
from nodeclass_provider.settings.waivers import CheckName

HIDDEN = "[secret]"
_SHORTEST_MASKED = 3
_SHORTEST_LINE_MASKED = 12
# Settings that are judged together, so that a finding about one may quote another.
_JUDGED_TOGETHER = (
    ("spec.userData", "userDataFile", "userDataFormat", "keyName", "identityLabels", "userData"),
    ("spec.userData", "userDataFile", "spec.kubelet", "spec.metadataOptions", "spec.blockDeviceMappings"),
    ("keyName", "spec.tags.KeyName"),
    ("metadata.name", "name", "fromFile"),
)


@dataclass(frozen=True)
class Secrets:
    """True if any setting is secret."""

    locations: frozenset[Location] = frozenset()
    """Within a class's settings. An argument that is no setting, such as `region`, stands under its own name."""
    texts: frozenset[str] = frozenset()
    """The values at those locations, and any others that must not be printed."""

    @classmethod
    def of(cls, values: Mapping[Location, object]) -> Secrets:
        return cls(frozenset(values), frozenset(text for value in values.values() for text in texts_of(value)))

    def __bool__(self) -> bool:
        return bool(self.locations)

    def __or__(self, other: Secrets) -> Secrets:
        return Secrets(self.locations | other.locations, self.texts | other.texts)

    def __repr__(self) -> str:
        return f"Secrets({self.fields})"

    @property
    def fields(self) -> list[str]:
        """The secret settings, as stack config spells them."""
        return sorted({field_path(location) or "every setting" for location in self.locations})

    def mask(self, text: str) -> str:
        """For text that is no finding. It finds whole secrets and their longer lines, and nothing else."""
        return self._spellings.sub(HIDDEN, text) if self._spellings else text

    def conceal(self, finding: Finding) -> Finding:
        """The finding with its code, its field and a next step, and with nothing of a secret."""
        place, field = self.mask(finding.place), self._field(finding.field)
        sources = [location for location in self.locations if _may_show(location, finding.field)]
        if not sources:
            facts = {key: self._masked(value) for key, value in finding.facts.items()}
            hint: dict[str, Any] = {"hint": self.mask(finding.hint)} if finding.is_error else {}
            return replace(finding, place=place, field=field, message=self.mask(finding.message), facts=facts, **hint)

        nearest = [location for location in sources if _overlap(field_path(location), finding.field)] or sources
        names = Secrets(frozenset(nearest)).fields
        message = (
            f"the details are hidden, as they may show a secret ({', '.join(names[:3])}{', …' * (len(names) > 3)})"
        )
        step = _next_step(finding.code, description_of(ClassSettings, field))
        words: dict[str, Any] = (
            {"message": message, "hint": step} if finding.is_error else {"message": f"{message}. {step}"}
        )
        return replace(finding, place=place, field=field, facts={}, **words)

    def conceal_all(self, error: NodeClassError) -> NodeClassError:
        """Raise it `from None`: a traceback would print the original."""
        return NodeClassError(*map(self.conceal, error.problems))

    def _field(self, field: str) -> str:
        """The keys of a secret map are part of the secret, unless they are our own words."""
        for prefix in sorted(map(field_path, self.locations), key=len):
            if _within(field, prefix):
                for step in re.finditer(r"\[[0-9]+\]|\.?([^.\[]+|\[)", field[len(prefix) :]):
                    if step[1] and step[1] not in _our_keys():
                        return ".".join(filter(None, (field[: len(prefix) + step.start()], HIDDEN)))
        steps = re.findall(r"[^.\[\]]+", field)
        return field if all(step.isdigit() or step in _our_keys() for step in steps) else self.mask(field)

    def _masked(self, value: object) -> object:
        if isinstance(value, Mapping):
            return {self._masked(key): self._masked(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._masked(item) for item in value]
        return self.mask(value) if isinstance(value, str) else value

    @cached_property
    def _spellings(self) -> re.Pattern[str] | None:
        whole = {text for text in self.texts if len(text) >= _SHORTEST_MASKED}
        lines = {line.strip() for text in whole for line in text.splitlines()}
        found = set(_quoted(whole | {line for line in lines if len(line) >= _SHORTEST_LINE_MASKED}))
        longest_first = sorted(found, key=len, reverse=True)
        return re.compile("|".join(map(re.escape, longest_first)), re.IGNORECASE) if found else None


def texts_of(secret: object) -> Iterator[str]:
    for _, value in leaves(secret):
        if not isinstance(value, bool | None):
            # Pulumi hands 110 over as 110.0.
            yield str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _quoted(texts: Iterable[str]) -> Iterator[str]:
    for text in texts:
        yield from (text, repr(text)[1:-1], repr(text)[1:60].removesuffix("'"), json.dumps(text)[1:-1])


def _may_show(secret: Location, field: str) -> bool:
    path = field_path(secret)
    if _reaches_everything(secret):
        return True
    if not field:
        # Such a finding is about the images, the object's name or the way to AWS, and not about the rest of a class.
        return secret[0] not in keys_of(ClassSettings) or _overlap(path, "metadata.name")
    return _overlap(path, field) or any(
        any(_overlap(path, name) for name in group) and any(_within(field, name) for name in group)
        for group in _JUDGED_TOGETHER
    )


def _reaches_everything(secret: Location) -> bool:
    """Every check is made against the images, and every setting may come from the file."""
    if not secret or secret[0] == "spec":
        return len(secret) < 2 or secret[1] in keys_of(ImageSpec)
    return secret[0] in (*keys_of(SelectionSettings), "fromFile")


def _within(field: str, outer: str) -> bool:
    return not outer or field == outer or field.startswith((f"{outer}.", f"{outer}["))


def _overlap(one: str, other: str) -> bool:
    return _within(one, other) or _within(other, one)


def _next_step(code: str, description: str) -> str:
    # An example could happen to be the secret, and masking it would tell that it is.
    meaning = description.partition(", such as")[0].removesuffix(".")
    step = f"Check this setting: {meaning[0].lower()}{meaning[1:]}." if meaning else "Check this setting."
    step += " To read the details, try the class without secrets, with anything confidential taken out."
    return f"{step} If the check is wrong here, add {code} to waive." if code in get_args(CheckName) else step


@cache
def _our_keys() -> frozenset[str]:
    return frozenset(keys_within(ClassSettings))
