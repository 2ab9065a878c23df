"""Resolves terms other than an alias. The terms are ORed, and the best match of each architecture wins."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime

from nodeclass_provider.findings import Finding, NodeClassError, gather_all, raise_if_any
from nodeclass_provider.images.builds import FIELD, Match, hold_back, in_step
from nodeclass_provider.images.catalogue import Catalogue, Search, literal
from nodeclass_provider.images.choice import Candidate, Choice
from nodeclass_provider.images.policy import (
    about_image,
    entries_behind,
    exclusions,
    facts_of,
    refuse_banned,
    rejection_of,
)
from nodeclass_provider.images.references import image_from_parameter, launchable_images
from nodeclass_provider.images.variants import other_variants, refuse_a_mix
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.image_names import architectures_in, without_kubelet
from nodeclass_provider.settings.scalars import ARCHITECTURES
from nodeclass_provider.settings.terms import Term
from nodeclass_provider.stored.images import Image

_SHARED_TAG = "ec2:SharedTag/"


def search_for(term: Term) -> Search:
    """Return the EC2 search for a term that selects by name or tags."""
    tags = term.tags or {}
    filters = [("name", term.name)] if term.name else []
    filters += [(f"tag:{key}", value) for key, value in sorted(tags.items())]
    # Anyone can publish an image under any name or shared tag. Other tags are the account's own.
    strangers_could_match = term.name or any(key.startswith(_SHARED_TAG) for key in tags)
    default_owners = ("self", "amazon") if strangers_could_match else ()
    return Search(tuple(filters), (term.owner,) if term.owner else default_owners)


async def choose_by_terms(settings: SelectionSettings, catalogue: Catalogue, now: datetime) -> Choice:
    """Choose the best usable image for each architecture, or raise an error that says why there is none."""
    if settings.karpenter_chooses:
        return await _choose_as_karpenter(settings, catalogue, now)
    terms = settings.spec.ami_selector_terms
    found = await gather_all(_find(index, term, catalogue) for index, term in enumerate(terms))
    excluded = await exclusions([image for images in found for image in images], settings, catalogue)
    matches = _classify(list(zip(terms, found, strict=True)), excluded, settings, now)
    eligible = [match for match in matches if not (match.unfit or match.rejection)]
    refuse_a_mix([match.image for match in eligible], settings)

    ranked = _ranked(eligible, now)
    winners = {match.image.architecture: match for match in reversed(ranked)}
    empty = {index: term for index, term in enumerate(terms) if not found[index]}
    wanted: Sequence[str | None] = settings.architectures or _offered_architectures(
        matches, list(empty.values()), settings
    )
    if missing := [name for name in wanted or [None] if name not in winners]:
        place = f"account {await catalogue.account()} in {await catalogue.region()}"
        raise NodeClassError(*(_no_match(name, matches, settings, place, sorted(winners)) for name in missing))

    notices = _unmatched(terms, found)
    if "mixed-builds" not in settings.waive and (together := in_step(winners, ranked, matches, settings)) != winners:
        notices.append(hold_back(winners, together, ranked, settings))
        winners = together
    rivals = [
        Candidate(match.image, match.found_by, _why_it_lost(match, winners, now))
        for match in _ranked(matches, now)
        if match is not winners.get(match.image.architecture)
    ]
    notices += [
        Finding.note(
            FIELD,
            f"{match.image} is not used: it {_why_it_lost(match, winners, now)}.",
            code="term-unused",
            facts=facts_of(match.image),
        )
        for match in ranked
        if not match.term.is_search and match is not winners[match.image.architecture]
    ]
    chosen = {
        name: Candidate(match.image, match.found_by, "the newest match" if match.term.is_search else "named exactly")
        for name, match in sorted(winners.items())
    }
    return Choice(chosen, tuple(rivals), tuple(notices))


async def _choose_as_karpenter(settings: SelectionSettings, catalogue: Catalogue, now: datetime) -> Choice:
    """Choose each architecture's image on its own: current before deprecated, then newest, then greatest name.

    Karpenter passes nothing over, so an image that we would leave out wins here, and then fails its check.
    """
    terms = settings.spec.ami_selector_terms

    async def find(index: int, term: Term) -> list[Image]:
        # Karpenter limits only a search by name to its own and Amazon's images.
        images = await _find(index, term, catalogue, any_owner=not (term.name or term.owner))
        return [image for image in images if image.state == "available" and image.architecture in ARCHITECTURES]

    found = await gather_all(find(index, term) for index, term in enumerate(terms))
    matches = [(image, term) for term, images in zip(terms, found, strict=True) for image in images]
    if not matches:
        place = f"account {await catalogue.account()} in {await catalogue.region()}"
        raise NodeClassError(_no_match(None, [], settings, place, []))
    matches.sort(key=lambda match: match[0].id)
    # Karpenter compares creation times in whole seconds.
    matches.sort(key=lambda m: (not m[0].is_deprecated(now), int(m[0].created.timestamp()), m[0].name), reverse=True)
    chosen: dict[str, Candidate] = {}
    for image, term in matches:
        chosen.setdefault(image.architecture, Candidate(image, str(term), "what Karpenter takes"))
    choice = Choice(dict(sorted(chosen.items())), notices=tuple(_unmatched(terms, found)))
    refuse_a_mix([*choice.images, *(image for image, _ in matches if not image.is_deprecated(now))], settings)
    await refuse_banned(choice.images, settings, catalogue)
    return choice


def _unmatched(terms: Sequence[Term], found: Sequence[Sequence[Image]]) -> list[Finding]:
    return [
        Finding.warning(f"{FIELD}[{index}]", f"{term} matches no image.", code="term-unmatched")
        for index, term in enumerate(terms)
        if not found[index]
    ]


async def unmet_terms(image: Image, settings: SelectionSettings, catalogue: Catalogue) -> list[str]:
    """Return why no term matches the image, as phrases such as "lacks the tag approved=true".

    The list is empty if a term matches, or if the class has an exact reference, as moving that is what a promotion is
    for.
    """
    terms = settings.spec.ami_selector_terms
    if not all(term.is_search for term in terms):
        return []
    unmet = await gather_all(_unmet(image, term, catalogue) for term in terms)
    if not all(unmet):
        return []
    return list(dict.fromkeys(reason for reasons in unmet for reason in reasons))


async def _unmet(image: Image, term: Term, catalogue: Catalogue) -> list[str]:
    """Return the parts of a term that the image does not match.

    EC2 is asked about each, as only it knows the tags, and what its wildcards match.
    """

    async def finds(search: Search) -> bool:
        return any(found.id == image.id for found in await catalogue.search(search))

    search = search_for(term)
    if await finds(search):
        return []
    parts = {}
    for key, value in search.filters:
        reason = f"is not named {value}" if key == "name" else f"lacks the tag {key.removeprefix('tag:')}={value}"
        parts[reason] = Search(((key, value),), (image.owner,))
    if search.owners:
        reason = f"belongs to {image.owner}, not to {' or '.join(search.owners)}"
        parts[reason] = Search((("name", literal(image.name)),), search.owners)
    met = await gather_all(finds(part) for part in parts.values())
    return [reason for reason, is_met in zip(parts, met, strict=True) if not is_met] or [f"does not match {term}"]


def _offered_architectures(matches: Sequence[Match], empty: Sequence[Term], settings: SelectionSettings) -> list[str]:
    """Return the architectures that must resolve when the class lists none.

    One still counts if its last image was disabled, or if its own term finds nothing.
    """
    offered = {match.image.architecture for match in matches if not match.unfit}
    retired = [m.image for m in matches if m.image.state in ("disabled", "deregistered") and not m.no_kubelet]
    unwanted = other_variants(retired, settings)
    once = {image.architecture for image in retired if image.id not in unwanted}
    named = {name for term in empty for name in architectures_in(f"{term.name} {term.tags}")}
    return [name for name in ARCHITECTURES if name in offered or (offered and name in once | named)]


async def _find(index: int, term: Term, catalogue: Catalogue, *, any_owner: bool = False) -> Sequence[Image]:
    try:
        if term.id:
            return await launchable_images([term.id], catalogue)
        if term.ssm_parameter:
            return [await image_from_parameter(term.ssm_parameter, catalogue)]
        search = search_for(term)
        return await catalogue.search(Search(search.filters, ()) if any_owner else search)
    except NodeClassError as error:
        raise error.under(f"{FIELD}[{index}]") from None


def _classify(
    found: Sequence[tuple[Term, Sequence[Image]]],
    excluded: Mapping[str, Finding],
    settings: SelectionSettings,
    now: datetime,
) -> list[Match]:
    """Return a `Match` for each image found, marked if it cannot be used.

    A search may leave images out, but an exact reference to an unusable image is an error.
    """
    every = [image for _, images in found for image in images]
    to_check = () if "no-kubelet" in settings.waive else every
    kubeletless = {image.id: kind for image in to_check if (kind := without_kubelet(image.name, settings.spec.family))}
    wrong_variant = other_variants([i for i in every if i.state == "available" and i.id not in kubeletless], settings)
    matches: dict[str, Match] = {}
    problems = []
    for term, images in found:
        found_by = str(term)
        for image in images:
            match = Match(image, term, found_by, no_kubelet=image.id in kubeletless)
            if image.state != "available":
                match.unfit = f"is {image.state}"
            elif image.architecture not in (settings.architectures or ARCHITECTURES):
                match.unfit = f"is for {image.architecture}"
            elif match.no_kubelet:
                match.unfit = f"is {kubeletless[image.id]}, which has no kubelet"
                if not term.is_search:
                    hint = _no_kubelet_hint(settings)
                    problems.append(about_image(image, Finding(FIELD, match.unfit, hint, code="no-kubelet")))
            elif reason := wrong_variant.get(image.id):
                match.unfit = reason
                if not term.is_search:
                    hint = "Change variant, or select another image. A class has one variant."
                    problems.append(about_image(image, Finding("variant", reason, hint, code="wrong-variant")))
            elif rejection := excluded.get(image.id) or rejection_of(image, term, settings, now):
                match.rejection = rejection
                if not term.is_search:
                    problems.append(about_image(image, rejection))
            # Terms are ORed, so one term that admits an image is enough.
            if image.id not in matches or (matches[image.id].rejection and not match.rejection):
                matches[image.id] = match
    raise_if_any(problems)
    return list(matches.values())


def _no_kubelet_hint(settings: SelectionSettings) -> str:
    return f"Select an image for EKS. If this one does join a cluster, set {settings.waiving('no-kubelet')}."


def _ranked(matches: Sequence[Match], now: datetime) -> list[Match]:
    """Sort matches best first: current before deprecated, then newest, then greatest name, then least id."""
    by_id = sorted(matches, key=lambda match: match.image.id)
    return sorted(by_id, key=lambda m: (not m.image.is_deprecated(now), m.image.created, m.image.name), reverse=True)


def _why_it_lost(match: Match, winners: dict[str, Match], now: datetime) -> str:
    if reason := match.unfit or (match.rejection and match.rejection.message):
        return reason
    image, winner = match.image, winners[match.image.architecture].image
    if image.is_deprecated(now) != winner.is_deprecated(now):
        return f"is deprecated, and {winner.id} is not"
    if image.created != winner.created:
        return f"is older than {winner.id}"
    return f"is as old as {winner.id}, whose {'name is greater' if image.name != winner.name else 'id is less'}"


def _no_match(
    architecture: str | None, matches: Sequence[Match], settings: SelectionSettings, place: str, resolved: Sequence[str]
) -> Finding:
    """Return the error for an architecture without a usable image, with the matches that were left out."""
    terms = settings.spec.ami_selector_terms
    relevant = [match for match in matches if architecture in (None, match.image.architecture)]
    message = f"no usable {architecture + ' ' if architecture else ''}image matches {' | '.join(map(str, terms))}"
    message += f" for {place}"
    hints = []
    if relevant:
        # Of those that are too young, the oldest qualifies first.
        young = [match for match in relevant if match.rejection and match.rejection.code == "too-young"]
        shown = sorted(young, key=lambda match: (match.image.created, match.image.id))[:1]
        rest = set(relevant) - set(young)
        shown += sorted(rest, key=lambda match: (match.image.created, match.image.id), reverse=True)[:3]
        reasons = [f"{m.image} {m.rejection.message if m.rejection else m.unfit}" for m in shown]
        more = f"; and {len(relevant) - len(shown)} more" if len(relevant) > len(shown) else ""
        message += f". Left out: {'; '.join(reasons)}{more}"
        hints += list(dict.fromkeys(match.rejection.hint for match in shown if match.rejection))
        if any(match.no_kubelet for match in relevant):
            hints.append(_no_kubelet_hint(settings))
    elif matches:
        message += f". The matches are for {' and '.join(sorted({match.image.architecture for match in matches}))}"
    elif any(term.tags for term in terms):
        hints.append("Tags do not travel with a shared image: select it by name and owner, or by a shared parameter.")
    elif any(term.name and not term.owner for term in terms):
        hints.append("Without an owner, only this account's and Amazon's images are searched. Set owner for others.")
    if resolved:
        hints.append(f"If you do not need {architecture}, set architectures: [{', '.join(resolved)}].")
    rejections = [match.rejection for match in relevant if match.rejection]
    facts = {
        "architecture": architecture,
        "reasons": sorted({rejection.code for rejection in rejections}),
        "entries": entries_behind(rejections),
    }
    hint = " ".join(hints) or "Check the terms, the account and the region."
    return Finding(FIELD, message, hint, code="architecture-missing" if resolved else "no-match", facts=facts)
