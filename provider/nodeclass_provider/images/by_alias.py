"""Resolves an EKS alias to one release for all architectures, which is never newer than AWS recommends."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from nodeclass_provider.findings import Finding, NodeClassError, gather_all, raise_if_any
from nodeclass_provider.images.catalogue import Catalogue, Search
from nodeclass_provider.images.choice import Candidate, Choice, slot_name
from nodeclass_provider.images.policy import (
    about_image,
    entries_behind,
    exclusion,
    exclusions,
    refuse_banned,
    rejection_of,
    waiver_of,
)
from nodeclass_provider.images.references import image_id_in, launchable_images
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.families import LAST_AL2_KUBERNETES, STANDARD, Build, Family, release_order
from nodeclass_provider.settings.image_names import read_name
from nodeclass_provider.settings.scalars import minor_of
from nodeclass_provider.settings.terms import Alias, parse_parameter_name
from nodeclass_provider.stored.images import Image

_FIELD = "spec.amiSelectorTerms[0].alias"
_Release = dict[Build, Image]
_Rejected = tuple[Image, Finding]
_INCOMPLETE = Finding("", "is not published in full", "", code="not-published")


def builds_for(settings: SelectionSettings, family: Family) -> dict[Build, bool]:
    """Return the images that a class wants from a release, and whether each must exist.

    Every release has its standard images. The others reached some regions and architectures later, or never.
    """
    variants = family.in_karpenter_alias if settings.emit == "alias" else (settings.variant or STANDARD,)
    asked = bool(settings.architectures)
    return {
        Build(variant, architecture): variant == STANDARD
        or (settings.emit == "ids" and (asked or architecture == "amd64"))
        for variant in variants
        for architecture in family.builds[variant]
        if architecture in (settings.architectures or (architecture,))
    }


def slot_of(build: Build, settings: SelectionSettings) -> str:
    """Return the key under which a class keeps this build's image."""
    return slot_name(build.architecture, build.variant if settings.emit == "alias" else STANDARD)


@dataclass(frozen=True)
class AliasResolver:
    """Finds the images of one family for one class and Kubernetes version."""

    settings: SelectionSettings
    family: Family
    kubernetes: str
    catalogue: Catalogue
    now: datetime

    async def choose(self, release: str | None) -> Choice:
        """Choose the images of this release or, given None, of the newest release that qualifies."""
        if self.settings.karpenter_chooses:
            return await self._as_karpenter(release)
        images = await self._release_images(release)
        notices = []
        if release:
            raise_if_any(about_image(image, rejection) for image, rejection in await self._rejections(images))
            return await self._choice(images, release, "the release that was asked for")

        if len(releases := _releases_of(images)) > 1:
            images = await self._release_images(releases[0])
            message = f"AWS recommends {releases[-1]} for only some images so far; taking {releases[0]} for all."
            facts = {"release": releases[0], "passedOver": [releases[-1]]}
            notices.append(Finding.note("", message, code="stepped-back", facts=facts))
        rejections = await self._rejections(images)
        # An alias is an exact reference, so a refused deprecation is an error, and no reason to step back.
        if reasons := [entry for entry in rejections if entry[1].code != "deprecated"]:
            choice = await self._step_back(images, reasons[0])
        else:
            raise_if_any(about_image(image, rejection) for image, rejection in rejections)
            choice = await self._choice(images, None, "recommended by AWS")
        return replace(choice, notices=(*notices, *choice.notices))

    async def _as_karpenter(self, release: str | None) -> Choice:
        """Take whatever each build's parameter names. Karpenter skips a missing one, and never steps back."""
        try:
            images = await self._published(release, list(self._builds), strict=True)
        except NodeClassError as error:
            raise error.under(_FIELD) from None
        notices = []
        if missing := self._missing_builds(images):
            message = await self._not_published_message(release, missing)
            facts = self._not_published_facts(release, missing)
            if not images:
                raise NodeClassError.of(_FIELD, message, self._hint(release, images), code="not-published", facts=facts)
            notices.append(Finding.warning(_FIELD, f"{message}.", code="not-published", facts=facts))
        await refuse_banned(list(images.values()), self.settings, self.catalogue)
        chosen = {
            slot_of(build, self.settings): Candidate(image, self._found_by(release), "what Karpenter takes")
            for build, image in images.items()
        }
        return Choice(dict(sorted(chosen.items())), notices=tuple(notices))

    async def for_pin(self, text: str) -> Choice:
        """Choose the images of a release that the user named. As for any pin, age and deprecation do not count."""
        if not (release := self.family.parse_release(text.strip().lower())):
            hint = f"One looks like {self.family.release_example}."
            raise NodeClassError.of(
                "release", f"{text!r} is not a release of {self.family.name}", hint, code="invalid-release"
            )
        images = await self._release_images(release)
        return await self._choice(images, release, "the release that was asked for")

    async def recommended_release(self) -> str | None:
        """Return the release that AWS recommends, or the oldest if that differs between the images."""
        return next(iter(_releases_of(await self._release_images(None))), None)

    @property
    def _builds(self) -> dict[Build, bool]:
        return builds_for(self.settings, self.family)

    def _missing_builds(self, images: _Release) -> list[Build]:
        """Return the required builds that are not among these images."""
        return [build for build, needed in self._builds.items() if needed and build not in images]

    async def _release_images(self, release: str | None) -> _Release:
        """Return a release's images, or the recommended ones. Raises an error if a required one is missing."""
        try:
            images = await self._published(release, list(self._builds), strict=True)
        except NodeClassError as error:
            raise error.under(_FIELD) from None
        if missing := self._missing_builds(images):
            message, facts = (
                await self._not_published_message(release, missing),
                self._not_published_facts(release, missing),
            )
            raise NodeClassError.of(_FIELD, message, self._hint(release, images), code="not-published", facts=facts)
        return images

    async def _step_back(self, newest: _Release, first: _Rejected) -> Choice:
        """Choose the newest earlier release that qualifies, or raise an error if none does."""
        passed_over = [first]
        region = await self.catalogue.region()
        for release, listed in await self._earlier_releases(newest):
            # The listing alone rules most releases out, with no further request.
            refused = [exclusion(image, self.settings, region) or self._rejection(image) for image in listed]
            if all(refused) and refused[0]:
                passed_over.append((listed[0], refused[0]))
                continue
            images = await self._published(release, list(self._builds), strict=False)
            if self._missing_builds(images):
                passed_over.append((listed[0], _INCOMPLETE))
            elif rejections := await self._rejections(images):
                passed_over.append(rejections[0])
            elif await self._dropped(images):
                passed_over.append((listed[0], replace(_INCOMPLETE, code="mixed-builds")))
            else:
                reasons = "; ".join(f"{_release_name(image)} {why.message}" for image, why in passed_over[:3])
                facts = {"release": release, "passedOver": [_release_name(image) for image, _ in passed_over]}
                return replace(
                    await self._choice(images, None, "the newest release that qualifies"),
                    rivals=tuple(Candidate(image, self._found_by(None), why.message) for image, why in passed_over),
                    notices=(
                        Finding.note("", f"taking {release}, since {reasons}.", code="stepped-back", facts=facts),
                    ),
                )

        too_young = [entry for entry in passed_over if entry[1].code == "too-young"]
        image, rejection = too_young[-1] if too_young else first
        problem = about_image(f"no {self.family.name} release qualifies: {_release_name(image)}", rejection)
        if rules := sorted({rule for _, why in passed_over if (rule := waiver_of(why))} - {waiver_of(rejection)}):
            problem = replace(
                problem, hint=f"{problem.hint} To allow earlier ones, set {self.settings.waiving(*rules)}."
            )
        entries = entries_behind(why for _, why in passed_over)
        raise NodeClassError(replace(problem, facts={**problem.facts, "entries": entries}))

    async def _dropped(self, images: _Release) -> list[Build]:
        """Return the builds that this release lacks and an earlier one had. Nodes may be running on them."""
        sample = next(iter(images.values()))
        if "mixed-builds" in self.settings.waive or not (release := read_name(sample.name).release):
            return []
        absent = [build for build in self._builds if build not in images]
        listings = await gather_all(self._search(build, "*", sample.owner) for build in absent)
        return [
            build
            for build, listed in zip(absent, listings, strict=True)
            if any(release_order(_release_name(image)) < release_order(release) for image in listed)
        ]

    async def _earlier_releases(self, newest: _Release) -> list[tuple[str, list[Image]]]:
        """List earlier releases, newest first, each with its images of one build.

        One search finds them all, where SSM would give ten to a page.
        """
        build, sample = next(iter(newest.items()))
        ceiling = release_order(read_name(sample.name).release or "")
        listed: dict[str, list[Image]] = {}
        for image in await self._search(build, "*", sample.owner):
            if (release := read_name(image.name).release) and release_order(release) < ceiling:
                listed.setdefault(release, []).append(image)
        return sorted(listed.items(), key=lambda entry: release_order(entry[0]), reverse=True)

    async def _published(self, release: str | None, builds: Sequence[Build], *, strict: bool) -> _Release:
        """Look up a release's images through SSM.

        If a parameter names an unusable image, that is an error with `strict`, and otherwise the result is empty.
        """
        paths = {build: self.family.parameter(build, self.kubernetes, release) for build in builds}
        if release and None in paths.values():
            return await self._published_by_name(release, builds)
        names = {build: parse_parameter_name(path) for build, path in paths.items()}
        parameters = await self.catalogue.parameters(list(names.values()))
        ids = {build: image_id_in(parameters[name], name) for build, name in names.items() if name in parameters}
        if strict:
            await launchable_images(list(ids.values()), self.catalogue, origin=f", from {Alias(self.family, release)},")
        found = await self.catalogue.images(list(ids.values()))
        if any(id_ not in found or found[id_].state != "available" for id_ in ids.values()):
            return {}
        return {build: found[id_] for build, id_ in ids.items()}

    async def _published_by_name(self, release: str, builds: Sequence[Build]) -> _Release:
        images = {}
        # AWS's account differs by region. The recommended image tells us which it is here.
        for build, current in (await self._published(None, builds, strict=True)).items():
            if matches := await self._search(build, release, current.owner):
                images[build] = matches[0]
        return images

    async def _search(self, build: Build, release: str, owner: str) -> list[Image]:
        """Return a build's available images, newest first and then by id."""
        search = Search((("name", self.family.image_name(build, self.kubernetes, release)),), (owner,))
        available = [image for image in await self.catalogue.search(search) if image.state == "available"]
        return sorted(available, key=lambda image: (self.now - image.created, image.id))

    def _rejection(self, image: Image) -> Finding | None:
        return rejection_of(image, self.settings.spec.ami_selector_terms[0], self.settings, self.now)

    async def _rejections(self, images: _Release) -> list[_Rejected]:
        """Return each image that may not be used, with the reason.

        Reasons that waiting does not cure come first. Then comes the youngest image, as it decides when the release
        qualifies.
        """
        excluded = await exclusions(list(images.values()), self.settings, self.catalogue)
        found = [(image, why) for image in images.values() if (why := excluded.get(image.id) or self._rejection(image))]
        return sorted(found, key=lambda entry: (entry[1].code == "too-young", self.now - entry[0].created))

    def _not_published_facts(self, release: str | None, builds: Sequence[Build]) -> dict[str, object]:
        slots = [slot_of(build, self.settings) for build in builds]
        return {"release": release, "kubernetesVersion": self.kubernetes, "slots": slots}

    async def _not_published_message(self, release: str | None, builds: Sequence[Build]) -> str:
        kinds = " or ".join(f"{build.variant} {build.architecture}" for build in builds)
        where = f"Kubernetes {self.kubernetes} in {await self.catalogue.region()}"
        return f"AWS publishes no {kinds} image of {Alias(self.family, release)} for {where}"

    def _hint(self, release: str | None, found: _Release) -> str:
        if self.family.name == "AL2" and minor_of(self.kubernetes) > minor_of(LAST_AL2_KUBERNETES):
            return f"AL2 ends with Kubernetes {LAST_AL2_KUBERNETES}. Move to al2023 or bottlerocket."
        if complete := sorted(
            {build.architecture for build in found} - {b.architecture for b in self._missing_builds(found)}
        ):
            line = f"architectures: [{', '.join(complete)}]"
            return f"If the release is new, try again later. If the class needs no such nodes, set {line}."
        if release:
            return "Check the release. A new one reaches regions on different days, and old Windows images go private."
        return "Check the Kubernetes version, the variant and the region."

    def _found_by(self, release: str | None) -> str:
        return f"alias={Alias(self.family, release)}"

    async def _choice(self, images: _Release, asked: str | None, reason: str) -> Choice:
        if dropped := await self._dropped(images):
            release = asked or _releases_of(images)[0]
            kept = ", ".join(sorted({build.architecture for build in images}))
            line = f"architectures: [{kept}]" if self.settings.emit == "ids" else self.settings.waiving("mixed-builds")
            raise NodeClassError.of(
                _FIELD,
                f"{await self._not_published_message(release, dropped)}, though it did for earlier releases",
                f"Name another release, or to go without, set {line}.",
                code="architecture-missing",
                facts=self._not_published_facts(release, dropped),
            )
        chosen = {
            slot_of(build, self.settings): Candidate(image, self._found_by(asked), reason)
            for build, image in images.items()
        }
        return Choice(dict(sorted(chosen.items())))


def _releases_of(images: _Release) -> list[str]:
    """Return the releases that these images belong to, oldest first."""
    return sorted(
        {release for image in images.values() if (release := read_name(image.name).release)}, key=release_order
    )


def _release_name(image: Image) -> str:
    return read_name(image.name).release or image.id
