"""The images that a class gets, with the reasons."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from nodeclass_provider.findings import Finding
from nodeclass_provider.settings.families import STANDARD
from nodeclass_provider.settings.image_names import only, read_name
from nodeclass_provider.stored.images import Image


@dataclass(frozen=True, slots=True)
class Candidate:
    """An image that was considered for a class."""

    image: Image
    found_by: str
    reason: str
    """Why it was chosen, or why it lost."""


@dataclass(frozen=True)
class Choice:
    """The images chosen for a class, and the candidates that lost."""

    chosen: Mapping[str, Candidate]
    """By slot: see `slot_name`."""
    rivals: tuple[Candidate, ...] = ()
    notices: tuple[Finding, ...] = ()

    @property
    def ids(self) -> dict[str, str]:
        return {slot: candidate.image.id for slot, candidate in self.chosen.items()}

    @property
    def images(self) -> list[Image]:
        return [candidate.image for candidate in self.chosen.values()]

    @property
    def release(self) -> str | None:
        return only({read_name(image.name).release for image in self.images})


def slot_name(architecture: str, variant: str = STANDARD) -> str:
    """Return the key under which a class keeps an image.

    That is its architecture, and with `emit: alias` also its variant, as in `amd64-nvidia`.
    """
    return architecture if variant == STANDARD else f"{architecture}-{variant}"


def architecture_of(slot: str) -> str:
    return slot.partition("-")[0]
