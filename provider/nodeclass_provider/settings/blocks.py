"""A block in the fleet file, which names a release or an image that no class may use. It cannot be waived."""

from __future__ import annotations

import re
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from nodeclass_provider.settings.exclusions import parse_exclusion
from nodeclass_provider.settings.families import STANDARD, VARIANTS, parse_any_release
from nodeclass_provider.settings.scalars import QUOTE_IT, InvalidValue, OneOrMore, Text, correct_spelling, stripped
from nodeclass_provider.settings.validation import Model


def parse_variant(value: object) -> str:
    """Return a variant's proper name. `gpu` is accepted for `nvidia`, and `core` for `standard`."""
    text = stripped(value).lower()
    if (variant := {"gpu": "nvidia", "core": STANDARD}.get(text, text)) not in VARIANTS:
        raise InvalidValue(f"unknown variant {value!r}", correct_spelling(text, VARIANTS))
    return variant


def _release(value: object) -> str:
    if not parse_any_release(entry := parse_exclusion(value)):
        raise InvalidValue(
            f"{value!r} is not a release", "One looks like v20261101. For an id or a name, write `image:`."
        )
    return entry


def _image(value: object) -> str:
    if parse_any_release(entry := parse_exclusion(value)):
        raise InvalidValue(f"{value!r} is a release, not an image", f"Write `release: {entry}`.")
    return entry


def _owner(value: object) -> str:
    text = str(value) if type(value) is int else stripped(value).lower()
    if not re.fullmatch(r"[0-9]{12}|amazon|aws-marketplace", text):
        raise InvalidValue(f"{value!r} is not an owner", f"Give an account's 12 digits, or amazon. {QUOTE_IT}")
    return text


Variant = Annotated[str, BeforeValidator(parse_variant), Field(json_schema_extra={"enum": list(VARIANTS)})]
_Image = Annotated[str, BeforeValidator(_image)]


class Block(Model):
    """A release or an image that no class may use."""

    release: Annotated[str, BeforeValidator(_release)] | None = None
    """A release, such as `v20261101`, for every architecture."""
    variants: Annotated[tuple[Variant, ...], Field(min_length=1), OneOrMore] | None = None
    """Only these variants of the release. Default: all."""
    image: _Image | None = None
    """An AMI id or an image's whole name. Its copies are blocked too."""
    same_as: Annotated[tuple[_Image, ...], OneOrMore] = ()
    """The image's name and its original's id, by which other regions recognize it. `block` adds them to an id."""
    owner: Annotated[str, BeforeValidator(_owner)] | None = None
    """Only this account's image of that name. Default: any account's."""
    reason: Text | None = None
    """Why. Every message about the block shows it."""

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if bool(self.release) == bool(self.image):
            found = "both a release and an image" if self.release else "neither a release nor an image"
            raise InvalidValue(f"has {found}", "Give each entry one of them.", code="conflicting-settings")
        misplaced = {"owner": self.owner, "sameAs": self.same_as} if self.release else {"variants": self.variants}
        if key := next((key for key, value in misplaced.items() if value), None):
            message = f"does not go with {'a release' if self.release else 'an image'}"
            raise InvalidValue(message, "Remove it.", key=key, code="conflicting-settings")
        return self

    @property
    def subject(self) -> str:
        """The release or the image that is blocked."""
        return self.release or self.image or ""

    @property
    def words(self) -> tuple[str, ...]:
        """The subject, and the other ids and names of the same image."""
        return (self.subject, *self.same_as)

    @property
    def verdict(self) -> str:
        """The words that follow an image's name in a message, such as "is blocked (reason)", on one line."""
        return f"is blocked ({' '.join(self.reason.split())})" if self.reason else "is blocked"

    @property
    def label(self) -> str:
        return f"{self.subject} ({', '.join(self.variants)})" if self.variants else self.subject
