"""Checks manifests that are applied as they were written, and compares them with other manifests or a cluster."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from nodeclass_provider.cluster.sync import state_in_cluster, without_patched
from nodeclass_provider.findings import Finding, NodeClassError, gather_all, raise_if_any
from nodeclass_provider.images.bans import bans_of
from nodeclass_provider.images.catalogue import Catalogue
from nodeclass_provider.images.checks import CheckInput, run_checks
from nodeclass_provider.images.policy import about_image, with_waive_option
from nodeclass_provider.lifecycle.changes import Change
from nodeclass_provider.lifecycle.review import with_impact
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.evaluate import ClassDefinition, EvaluationContext, evaluate_class
from nodeclass_provider.manifest.reading import state_of_manifest
from nodeclass_provider.settings.access import with_access_options
from nodeclass_provider.settings.classes import ClassSettings, SelectionSettings, StackSettings
from nodeclass_provider.settings.plain_manifests import PlainManifest, load_written
from nodeclass_provider.settings.validation import dig
from nodeclass_provider.settings.waivers import CheckName, apply_waivers
from nodeclass_provider.stored.class_record import ClassRecord, Delivery
from nodeclass_provider.stored.images import ImageRecord
from nodeclass_provider.stored.snapshot import ClusterSnapshot
from nodeclass_provider.userdata import Additions, build_user_data, check_custom

# What a stack has as settings is here the file itself, or a flag.
_FIELDS = {"fromFile": "", "kubernetesVersion": "--kubernetes-version", "clusterName": "--cluster-name"}


@dataclass(frozen=True)
class CheckedClass:
    """A class in a file, with what was found in it."""

    written: PlainManifest
    state: ClassState
    """Its images are unknown if AWS was not asked, or if it has errors."""
    settings: ClassSettings | None
    findings: Sequence[Finding]

    @property
    def has_errors(self) -> bool:
        return any(finding.is_error for finding in self.findings)


@dataclass(frozen=True)
class Checker:
    """Checks and compares classes for one cluster's version, in one account and region."""

    context: EvaluationContext
    cluster: StackSettings
    catalogue: Catalogue | None
    """None if AWS is not to be asked."""
    waive: Sequence[str] = ()

    async def check(self, written: PlainManifest) -> CheckedClass:
        """Run a preview's checks on the class, with the images that Karpenter would choose."""
        state = replace(state_of_manifest(written.as_v1), images=None)
        settings, findings = None, []
        try:
            loaded = load_written(written, self.waive)
            settings, findings = loaded.settings, list(loaded.notices)
            is_fixed = all(term.is_fixed for term in settings.spec.ami_selector_terms)
            state = replace(state, alias=settings.emit == "alias", pinned=is_fixed)
            if self.catalogue:
                evaluation = await evaluate_class(self._definition(written, settings), self.catalogue, self.context)
                state = replace(state, images=evaluation.state.images)
                findings += evaluation.notices
            else:
                findings += self._check_text(settings.under(self.context.blocks))
        except NodeClassError as error:
            findings = [*error.problems, *findings]
        return CheckedClass(written, state, settings, [_with_flags(finding) for finding in findings])

    async def changes_since(
        self, old: Sequence[PlainManifest], new: Sequence[CheckedClass], place: str, *, same_tree: bool
    ) -> list[Change]:
        """Compare the classes with earlier manifests. With `same_tree`, a class that moves to another file shows."""

        async def change(before: PlainManifest | None, after: CheckedClass | None) -> Change:
            was = await self._earlier_state(before, after, place) if before else None
            if not after:
                assert before
                return Change(before.path, before.name, was, None)
            if same_tree and before and was:
                was = replace(was, delivery=Delivery(file=before.path))
                after = replace(after, state=replace(after.state, delivery=Delivery(file=after.written.path)))
            found = self._change(was, after)
            if not (before and was):
                return found
            if was.images or after.state.images:
                return found
            if _terms(before) == _terms(after.written):
                return replace(found, floats_unchanged=not after.has_errors)
            return replace(found, doubts=[*found.doubts, f"amiSelectorTerms changes{_to_what(after)}"])

        return await gather_all(change(before, after) for before, after in _pairs(old, new, place))

    async def changes_in(self, snapshot: ClusterSnapshot, new: Sequence[CheckedClass]) -> list[Change]:
        """Compare the classes with a cluster's. Its others may come from elsewhere, so none counts as removed."""

        async def change(after: CheckedClass) -> Change:
            live = state_in_cluster(snapshot, after.written.name)
            live, patched = without_patched(live, after.state) if live else (None, [])
            found = self._change(live and await self._described(live, after), after)
            return with_impact(replace(found, patched=patched, is_only_live=True), snapshot)

        return await gather_all(map(change, new))

    def _change(self, old: ClassState | None, new: CheckedClass) -> Change:
        # Terms that could not be read do not show that a pin was removed.
        state = replace(new.state, pinned=old.pinned) if old and not new.settings else new.state
        return Change(
            new.written.path,
            new.written.name,
            old,
            state,
            new.findings,
            doubts=["the class has errors"] if new.has_errors else (),
            blocks_unread=bool(self.context.blocks and not new.state.images),
        )

    def _definition(self, written: PlainManifest, settings: SelectionSettings) -> ClassDefinition:
        return ClassDefinition(
            ClassRecord(name=written.name, object_name=written.name),
            settings,
            is_whole=True,
            kubernetes_version=self.cluster.kubernetes_version,
            cluster_name=self.cluster.cluster_name,
        )

    def _check_text(self, settings: ClassSettings) -> list[Finding]:
        """Run those of the checks that need no image."""
        spec, plain = settings.spec, settings.spec.passed_through()
        assert spec.family, "Spec validates that"
        raise_if_any(_named_and_banned(settings))
        kubelet = plain.get("kubelet", {})
        findings = run_checks(CheckInput(settings, [], self.cluster.kubernetes_version, "", self.context.now))
        findings += build_user_data(
            spec.family,
            spec.user_data,
            Additions(),
            metadata_options=plain.get("metadataOptions"),
            kubelet=kubelet,
            waive=settings.waive,
        ).notices
        if spec.family == "Custom":
            findings += apply_waivers(check_custom(spec.user_data or "", None, kubelet, []), settings.waive)
        return findings

    async def _earlier_state(self, old: PlainManifest, new: CheckedClass | None, place: str) -> ClassState:
        """Return an earlier class with the images in its status, or else those that its terms give now.

        Karpenter resolves the terms again every few minutes, so those are the images that it has.
        """
        # A change may be there to correct the old class, whose faults must not hide its images.
        lenient = replace(self, context=EvaluationContext(self.context.now), waive=get_args(CheckName))
        from_text = await replace(lenient, catalogue=None).check(old)
        state = replace(from_text.state, place=place)
        if not (self.catalogue and new and new.state.images):
            return state
        if dig(old.manifest, "status", "amis") and (listed := state_of_manifest(old.as_v1).images):
            return await self._described(replace(state, images=listed), new)
        if _terms(old) == _terms(new.written):
            return replace(state, images=new.state.images)
        if not from_text.settings:
            return state
        definition = replace(self._definition(old, from_text.settings), is_whole=False)
        try:
            return replace(
                state, images=(await evaluate_class(definition, self.catalogue, lenient.context)).state.images
            )
        except NodeClassError:
            return state

    async def _described(self, state: ClassState, new: CheckedClass) -> ClassState:
        """Add the owners and dates that a class's status lacks. Without them, no gate could be ruled out."""
        if not (self.catalogue and state.images and new.state.images):
            return state
        found = await self.catalogue.images(list(state.images.ids.values()))
        images = state.images.described_by({image_id: ImageRecord.of(image) for image_id, image in found.items()})
        return replace(state, images=images.model_copy(update={"region": new.state.images.region}))


def _terms(written: PlainManifest) -> object:
    return dig(written.as_v1, "spec", "amiSelectorTerms")


def _to_what(checked: CheckedClass) -> str:
    return f" to {' | '.join(map(str, checked.settings.spec.ami_selector_terms))}" if checked.settings else ""


def _named_and_banned(settings: ClassSettings) -> Iterator[Finding]:
    """Yield an error for each term that spells out a blocked id or release."""
    for term in settings.spec.ami_selector_terms:
        for ban in bans_of(settings):
            alias = term.alias
            is_release = alias and alias.release and alias.release == ban.release
            is_variant = alias and (not ban.variants or set(ban.variants) & set(alias.family.in_karpenter_alias))
            if term.id in ban.words or (is_release and is_variant):
                yield about_image(term.id or alias, ban.finding)


def _pairs(
    old: Sequence[PlainManifest], new: Sequence[CheckedClass], place: str
) -> list[tuple[PlainManifest | None, CheckedClass | None]]:
    """Pair the classes by file and name, and the rest by name. A folder for each cluster repeats the names."""
    by_place = {(written.path, written.name): written for written in old}
    pairs: list[tuple[PlainManifest | None, CheckedClass | None]] = []
    rest = []
    for checked in new:
        if before := by_place.pop((checked.written.path, checked.written.name), None):
            pairs.append((before, checked))
        else:
            rest.append(checked)
    old_names = Counter(written.name for written in by_place.values())
    new_names = Counter(checked.written.name for checked in rest)
    raise_if_any(
        Finding(
            "",
            f"several classes are named {name!r}, and their files do not tell which is which in {place}",
            "Compare one cluster's manifests at a time.",
            code="ambiguous-name",
        )
        for name in new_names
        if old_names[name] and old_names[name] + new_names[name] > 2
    )
    by_name = {written.name: written for written in by_place.values()}
    pairs += [(by_name.get(checked.written.name), checked) for checked in rest]
    return [*pairs, *((written, None) for written in by_place.values() if written.name not in new_names)]


def _with_flags(finding: Finding) -> Finding:
    """Return the finding with the command's flag for its field, and with the flag that gets past it."""
    hint = with_access_options(with_waive_option(finding)).hint
    if finding.code in ("no-credentials", "no-region"):
        hint += " Or pass --offline, to check the text alone."
    return replace(finding, field=_FIELDS.get(finding.field, finding.field), hint=hint)
