"""An image that a term found, with what stands against it."""

from __future__ import annotations

from dataclasses import dataclass

from nodeclass_provider.core.images.policy import Objection
from nodeclass_provider.model.catalogue import Image
from nodeclass_provider.model.terms import Term

FIELD = "spec.amiSelectorTerms"


@dataclass(slots=True, eq=False)
class Match:
    image: Image
    term: Term
    found_by: str
    unfit: str | None = None
    """Why this is not the kind of image that the class wants."""
    objection: Objection | None = None
    """Why an image of the right kind may not be used."""
    no_kubelet: bool = False

    @property
    def rule(self) -> str | None:
        return "no-kubelet" if self.no_kubelet else self.objection.rule if self.objection else None
