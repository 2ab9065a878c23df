"""Terms other than an alias: ORed, then one winner for each architecture."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from nodeclass_provider.core.images.policy import Objection, objection_to
from nodeclass_provider.core.images.references import image_from_parameter, launchable_images
from nodeclass_provider.core.images.variants import other_variants, refuse_a_mix
from nodeclass_provider.model.catalogue import Catalogue, Image, Search
from nodeclass_provider.model.choice import Candidate, Choice
from nodeclass_provider.model.findings import NodeClassError, Notice, Problem, gather_all, raise_if_any
from nodeclass_provider.model.scalars import ARCHITECTURES
from nodeclass_provider.model.settings import SelectionSettings
from nodeclass_provider.model.terms import Term

FIELD = "spec.amiSelectorTerms"
_SHARED_TAG = "ec2:SharedTag/"


@dataclass(slots=True, eq=False)
class _Match:
    image: Image
    term: Term
    found_by: str
    unfit: str | None = None
    """Why this is not the kind of image that the class wants."""
    objection: Objection | None = None
    """Why an image of the right kind may not be used."""


def search_for(term: Term) -> Search:
    tags = term.tags or {}
    filters = [("name", term.name)] if term.name else []
    filters += [(f"tag:{key}", value) for key, value in sorted(tags.items())]
    # Anyone can publish an image under any name or shared tag. Other tags are the account's own.
    strangers_could_match = term.name or any(key.startswith(_SHARED_TAG) for key in tags)
    default_owners = ("self", "amazon") if strangers_could_match else ()
    return Search(tuple(filters), (term.owner,) if term.owner else default_owners)


async def choose_by_terms(settings: SelectionSettings, catalogue: Catalogue, now: datetime) -> Choice:
    terms = settings.spec.ami_selector_terms
    found = await gather_all(_find(index, term, catalogue) for index, term in enumerate(terms))
    matches = _judge(list(zip(terms, found, strict=True)), settings, now)
    fit = [match for match in matches if not match.unfit]
    eligible = [match for match in fit if not match.objection]
    refuse_a_mix([match.image for match in eligible], settings)

    ranked = _ranked(eligible, now)
    winners = {match.image.architecture: match for match in reversed(ranked)}
    wanted: Sequence[str | None] = settings.architectures or sorted({match.image.architecture for match in fit})
    if missing := [name for name in wanted or [None] if name not in winners]:
        place = f"account {await catalogue.account()} in {await catalogue.region()}"
        raise NodeClassError(*(_no_match(name, matches, terms, place, bool(winners)) for name in missing))

    rivals = [
        Candidate(match.image, match.found_by, _why_it_lost(match, winners, now))
        for match in _ranked(matches, now)
        if match is not winners.get(match.image.architecture)
    ]
    notices = [
        Notice(f"{FIELD}[{index}]", f"{term} matches no image.") for index, term in enumerate(terms) if not found[index]
    ]
    notices += [
        Notice(FIELD, f"{match.image} is not used: it {_why_it_lost(match, winners, now)}.", "note")
        for match in ranked
        if not match.term.is_search and match is not winners[match.image.architecture]
    ]
    if not settings.architectures:
        notices += _dropped_architectures(matches, winners)
    chosen = {
        name: Candidate(match.image, match.found_by, "the newest match" if match.term.is_search else "named exactly")
        for name, match in sorted(winners.items())
    }
    return Choice(chosen, tuple(rivals), tuple(notices))


async def _find(index: int, term: Term, catalogue: Catalogue) -> Sequence[Image]:
    try:
        if term.id:
            return await launchable_images([term.id], catalogue)
        if term.ssm_parameter:
            return [await image_from_parameter(term.ssm_parameter, catalogue)]
        return await catalogue.search(search_for(term))
    except NodeClassError as error:
        raise error.under(f"{FIELD}[{index}]") from None


def _judge(found: Sequence[tuple[Term, Sequence[Image]]], settings: SelectionSettings, now: datetime) -> list[_Match]:
    """One entry for each image. A search may leave images out; an exact reference that is refused is an error."""
    usable = [image for _, images in found for image in images if image.state == "available"]
    wrong_variant = other_variants(usable, settings)
    matches: dict[str, _Match] = {}
    problems = []
    for term, images in found:
        found_by = str(term)
        for image in images:
            match = _Match(image, term, found_by)
            if image.state != "available":
                match.unfit = f"is {image.state}"
            elif image.architecture not in (settings.architectures or ARCHITECTURES):
                match.unfit = f"is for {image.architecture}"
            elif reason := wrong_variant.get(image.id):
                match.unfit = reason
                if not term.is_search:
                    problems.append(Problem("variant", f"{image} {reason}", "Give each variant a class of its own."))
            elif objection := objection_to(image, term, settings, now):
                match.objection = objection
                if not term.is_search:
                    problems.append(objection.against(image))
            # Terms are ORed, so one term that admits an image is enough.
            if image.id not in matches or (matches[image.id].objection and not match.objection):
                matches[image.id] = match
    raise_if_any(problems)
    return list(matches.values())


def _ranked(matches: Sequence[_Match], now: datetime) -> list[_Match]:
    """Best first: current before deprecated, then newest, then greatest name, then least id."""
    by_id = sorted(matches, key=lambda match: match.image.id)
    return sorted(by_id, key=lambda m: (not m.image.is_deprecated(now), m.image.created, m.image.name), reverse=True)


def _why_it_lost(match: _Match, winners: dict[str, _Match], now: datetime) -> str:
    if reason := match.unfit or (match.objection and match.objection.reason):
        return reason
    image, winner = match.image, winners[match.image.architecture].image
    if image.is_deprecated(now) != winner.is_deprecated(now):
        return f"is deprecated, and {winner.id} is not"
    if image.created != winner.created:
        return f"is older than {winner.id}"
    return f"is as old as {winner.id}, whose {'name is greater' if image.name != winner.name else 'id is less'}"


def _dropped_architectures(matches: Sequence[_Match], winners: dict[str, _Match]) -> list[Notice]:
    """Only available images count, but an architecture must not vanish silently when its last one is disabled."""
    unavailable = [match.image for match in matches if match.image.state != "available"]
    newest = {image.architecture: image for image in sorted(unavailable, key=lambda image: (image.created, image.id))}
    return [
        Notice(FIELD, f"this class gets no {name} image: {image} is {image.state}.")
        for name in ARCHITECTURES
        if name not in winners and (image := newest.get(name))
    ]


def _no_match(
    architecture: str | None, matches: Sequence[_Match], terms: Sequence[Term], place: str, others_resolved: bool
) -> Problem:
    relevant = [match for match in matches if architecture in (None, match.image.architecture)]
    message = f"no usable {architecture + ' ' if architecture else ''}image matches {' | '.join(map(str, terms))}"
    message += f" for {place}"
    hints = []
    if relevant:
        # Of those that are too young, the oldest qualifies first.
        young = [match for match in relevant if match.objection and match.objection.setting == "minimumAge"]
        shown = sorted(young, key=lambda match: (match.image.created, match.image.id))[:1]
        rest = set(relevant) - set(young)
        shown += sorted(rest, key=lambda match: (match.image.created, match.image.id), reverse=True)[:3]
        reasons = [f"{m.image} {m.objection.reason if m.objection else m.unfit}" for m in shown]
        more = f"; and {len(relevant) - len(shown)} more" if len(relevant) > len(shown) else ""
        message += f". Left out: {'; '.join(reasons)}{more}"
        hints += list(dict.fromkeys(match.objection.hint for match in shown if match.objection))
    elif matches:
        message += f". The matches are for {' and '.join(sorted({match.image.architecture for match in matches}))}"
    elif any(term.tags for term in terms):
        hints.append("Tags do not travel with a shared image: select it by name and owner, or by a shared parameter.")
    elif any(term.name and not term.owner for term in terms):
        hints.append("Without an owner, only this account's and Amazon's images are searched. Set owner for others.")
    if others_resolved:
        hints.append(f"If you do not need {architecture}, list the others in architectures.")
    return Problem(FIELD, message, " ".join(hints) or "Check the terms, the account and the region.")
