"""An image that a term found, with what stands against it."""

from __future__ import annotations

from dataclasses import dataclass

from nodeclass_provider.findings import Finding
from nodeclass_provider.settings.terms import Term
from nodeclass_provider.stored.images import Image

FIELD = "spec.amiSelectorTerms"


@dataclass(slots=True, eq=False)
class Match:
    image: Image
    term: Term
    found_by: str
    unfit: str | None = None
    """Why this is not the kind of image that the class wants."""
    objection: Finding | None = None
    """Why an image of the right kind may not be used."""
    no_kubelet: bool = False
