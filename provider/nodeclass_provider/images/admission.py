"""Whether an image that came from elsewhere, as in a promotion, is one that the class's own searches would find."""

from __future__ import annotations

from nodeclass_provider.findings import gather_all
from nodeclass_provider.images.by_terms import search_for
from nodeclass_provider.images.catalogue import Catalogue, Search, literal
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.terms import Term
from nodeclass_provider.stored.images import Image


async def unmet_terms(image: Image, settings: SelectionSettings, catalogue: Catalogue) -> list[str]:
    """Why no term admits the image, each reading on from its name: "lacks the tag approved=true".

    Empty if one does, or if the class has an exact reference, as moving that is what a promotion is for.
    """
    terms = settings.spec.ami_selector_terms
    if not all(term.is_search for term in terms):
        return []
    unmet = await gather_all(_unmet(image, term, catalogue) for term in terms)
    return list(dict.fromkeys(reason for reasons in unmet for reason in reasons)) if all(unmet) else []


async def _unmet(image: Image, term: Term, catalogue: Catalogue) -> list[str]:
    """EC2 is the judge of each part, as only it knows the tags, and what its wildcards match."""

    async def finds(search: Search) -> bool:
        return any(found.id == image.id for found in await catalogue.search(search))

    search = search_for(term)
    if await finds(search):
        return []
    parts = {
        f"is not named {value}" if key == "name" else f"lacks the tag {key.removeprefix('tag:')}={value}": Search(
            ((key, value),), (image.owner,)
        )
        for key, value in search.filters
    }
    if search.owners:
        reason = f"belongs to {image.owner}, not to {' or '.join(search.owners)}"
        parts[reason] = Search((("name", literal(image.name)),), search.owners)
    met = await gather_all(finds(part) for part in parts.values())
    return [reason for reason, is_met in zip(parts, met, strict=True) if not is_met] or [f"does not match {term}"]
