"""Decides what a finding may show. The fronts only say which settings are secret or private.

A message may hold a value in any form: lower-cased, cut short, one line of it, or an image that it selected. No search
of the text finds all of those. So a finding that may derive from a secret loses its words, whatever they are.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import get_args

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.settings.classes import ClassSettings, SelectionSettings
from nodeclass_provider.settings.spec import ImageSpec
from nodeclass_provider.settings.validation import Location, description_of, field_path, keys_of, keys_within, leaves
from nodeclass_provider.settings.waivers import CheckName

HIDDEN = "[secret]"
_FIELDS_NAMED = 3
_SHORTEST_MASKED = 3
_SHORTEST_LINE_MASKED = 12
_PATH_STEP = re.compile(r"\[[0-9]+\]|\.?(?P<key>[^.\[]+|\[)")
# Settings that are judged together, so that a finding about one may quote another.
_JUDGED_TOGETHER = (
    ("spec.userData", "userDataFile", "userDataFormat", "keyName", "identityLabels", "userData"),
    ("spec.userData", "userDataFile", "spec.kubelet", "spec.metadataOptions", "spec.blockDeviceMappings"),
    ("keyName", "spec.tags.KeyName"),
    ("metadata.name", "name", "fromFile"),
)


@dataclass(frozen=True)
class Secrets:
    """The values of a class that must not be printed. An instance is true if any setting is secret."""

    locations: frozenset[Location] = frozenset()
    """Where the secrets are in the settings. An argument such as `region` stands under its own name."""
    texts: frozenset[str] = frozenset()
    """The values at those locations, and any others that must not be printed."""
    private: frozenset[tuple[Location, str]] = frozenset()
    """Text that may be secret, each with its location, from a front that cannot tell.

    Nearly all of a class is private there, and hiding every finding would leave the user with nothing to go by. So a
    private value is only masked, and only in findings about its own setting. Private user data counts as a secret.
    """
    how_to_show: str = "To read the details, try the class without secrets, with anything confidential taken out."
    """The next step for a user who needs the words of a hidden finding."""

    @classmethod
    def of(cls, values: Mapping[Location, object]) -> Secrets:
        return cls(frozenset(values), frozenset(text for value in values.values() for text in texts_of(value)))

    def __bool__(self) -> bool:
        return bool(self.locations)

    def __or__(self, other: Secrets) -> Secrets:
        private = self.private | other.private
        return Secrets(self.locations | other.locations, self.texts | other.texts, private, self.how_to_show)

    def __repr__(self) -> str:
        return f"Secrets({self.fields})"

    @property
    def fields(self) -> list[str]:
        """The secret settings, as stack config spells them."""
        return sorted({field_path(location) or "every setting" for location in self.locations})

    def mask(self, text: str) -> str:
        """Return text that is not a finding, with each whole secret and each long line of one replaced."""
        return self._spellings.sub(HIDDEN, text) if self._spellings else text

    def conceal(self, finding: Finding) -> Finding:
        """Return the finding with its code, its field and a next step, and with nothing of a secret."""
        sources = [location for location in self.locations if _may_show(location, finding.field)]
        if finding.field.startswith(("spec.userData", "userData")):
            # Such a finding may quote any piece of the user data, in any form, so masking would miss some.
            sources += [at for at, _ in self.private if at[:2] == ("spec", "userData")]
        shown = self._without_words(finding, sources) if sources else self._with_values_masked(finding)
        return replace(shown, place=self.mask(finding.place), field=self._field(finding.field))

    def conceal_all(self, error: NodeClassError) -> NodeClassError:
        """Return the error with each problem concealed. Raise it `from None`: a traceback would print the original."""
        return NodeClassError(*map(self.conceal, error.problems))

    def field_with_secret(self, data: object, location: Location) -> str | None:
        """Return the first field below `location` whose text holds a secret, fit to be printed, or None."""
        for at, value in leaves(data, location):
            if isinstance(value, str) and self.mask(value) != value:
                return self.mask(field_path(at))
        return None

    def _without_words(self, finding: Finding, sources: list[Location]) -> Finding:
        """Replace the finding's message, hint and facts with the names of the settings that it may derive from."""
        nearest = [location for location in sources if _overlap(field_path(location), finding.field)]
        names = Secrets(frozenset(nearest or sources)).fields
        if len(names) > _FIELDS_NAMED:
            names = [*names[:_FIELDS_NAMED], "…"]
        message = f"the details are hidden, as they may show a secret ({', '.join(names)})"
        step = _next_step(finding.code, description_of(ClassSettings, self._field(finding.field)), self.how_to_show)
        if finding.is_error:
            return replace(finding, message=message, hint=step, facts={})
        return replace(finding, message=f"{message}. {step}", hint="", facts={})

    def _with_values_masked(self, finding: Finding) -> Finding:
        """Mask every secret in the finding, and the private values of the setting that it is about."""
        private = Secrets(texts=frozenset(text for at, text in self.private if _may_quote(finding.field, at)))
        facts = {key: self._masked(value) for key, value in finding.facts.items()}
        if private.mask(str(facts)) != str(facts):
            facts = {}
        mask = (self | private).mask if private.texts else self.mask
        return replace(finding, message=mask(finding.message), hint=mask(finding.hint), facts=facts)

    def _field(self, field: str) -> str:
        """Return a field path without the keys of a secret map, which are secret unless they name our own settings."""
        for prefix in sorted(map(field_path, self.locations), key=len):
            if not _within(field, prefix):
                continue
            for step in _PATH_STEP.finditer(field, len(prefix)):
                if step["key"] and step["key"] not in _our_keys():
                    public = field[: step.start()]
                    return f"{public}.{HIDDEN}" if public else HIDDEN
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
        """The pattern that matches each secret, as it is or quoted. It is None if there is nothing to mask."""
        whole = {text for text in self.texts if len(text) >= _SHORTEST_MASKED}
        lines = {line.strip() for text in whole for line in text.splitlines()}
        found = set(_quoted(whole | {line for line in lines if len(line) >= _SHORTEST_LINE_MASKED}))
        longest_first = sorted(found, key=len, reverse=True)
        return re.compile("|".join(map(re.escape, longest_first)), re.IGNORECASE) if found else None


def texts_of(secret: object) -> Iterator[str]:
    """Yield each text and number in a secret value, as a message would print it."""
    for _, value in leaves(secret):
        if not isinstance(value, bool | None):
            # Pulumi hands 110 over as 110.0.
            yield str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _quoted(texts: Iterable[str]) -> Iterator[str]:
    """Yield each text as it is, and as Python and JSON would quote it."""
    for text in texts:
        yield from (text, repr(text)[1:-1], repr(text)[1:60].removesuffix("'"), json.dumps(text)[1:-1])


def _may_show(secret: Location, field: str) -> bool:
    """Return whether a finding about `field` may derive from the secret at a location."""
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


def _may_quote(field: str, private: Location) -> bool:
    """Return whether a finding about `field` may quote the private value at a location."""
    path = field_path(private)
    return bool(field) and (path.startswith(field) or field.startswith(path))


def _reaches_everything(secret: Location) -> bool:
    """Return whether any finding may derive from a secret.

    Every check is made against the images, and every setting may come from `fromFile`.
    """
    if not secret or secret[0] == "spec":
        return len(secret) < 2 or secret[1] in keys_of(ImageSpec)
    return secret[0] in (*keys_of(SelectionSettings), "fromFile")


def _within(field: str, outer: str) -> bool:
    return not outer or field == outer or field.startswith((f"{outer}.", f"{outer}["))


def _overlap(one: str, other: str) -> bool:
    return _within(one, other) or _within(other, one)


def _next_step(code: str, description: str, how_to_show: str) -> str:
    """Return the hint of a hidden finding, made from the setting's description in the schema."""
    # An example could happen to be the secret, and masking it would tell that it is.
    meaning = description.partition(", such as")[0].removesuffix(".")
    step = f"Check this setting: {meaning[0].lower()}{meaning[1:]}." if meaning else "Check this setting."
    step += f" {how_to_show}"
    return f"{step} If the check is wrong here, add {code} to waive." if code in get_args(CheckName) else step


@cache
def _our_keys() -> frozenset[str]:
    return frozenset(keys_within(ClassSettings))
