"""Implements `resource "nodeclass_class"`: one class, planned as far as its settings are known."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from nodeclass_provider.adapters.files.local import LocalFiles
from nodeclass_provider.adapters.terraform.describing import Description
from nodeclass_provider.adapters.terraform.record import TerraformRecord
from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any
from nodeclass_provider.manifest.build import API_VERSION, KIND
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.evaluate import ClassDefinition, Evaluation, lost_architectures
from nodeclass_provider.manifest.render import render_yaml
from nodeclass_provider.settings.classes import ClassSettings, SelectionSettings
from nodeclass_provider.settings.layers import decides_images, load_class, load_selection
from nodeclass_provider.settings.stacking import inherits, known_part, stack_layers
from nodeclass_provider.settings.validation import UNKNOWN, Location, dig, field_path, leaves, validate
from nodeclass_provider.stored.class_record import ClassRecord, plain_settings
from nodeclass_provider.terraform.choice import PlannedChoice, choice_key, kept_choice, read_choice
from nodeclass_provider.terraform.data_source import DataSourceRead
from nodeclass_provider.terraform.manifest import ManifestSource
from nodeclass_provider.terraform.session import ProviderSession

# What these report as missing may be made by the resources that the class waits for.
_MAY_BE_CREATED = {
    "cluster-missing",
    "file-missing",
    "key-pair-missing",
    "no-match",
    "parameter-missing",
    "provider-setting-unknown",
}
# While only these are unknown, what the checks say of the other settings is final.
_READ_BY_NO_CHECK = {
    ("spec", field)
    for field in (
        "capacityReservationSelectorTerms",
        "instanceProfile",
        "role",
        "securityGroupSelectorTerms",
        "subnetSelectorTerms",
        "tags",
    )
}
# The parts of a manifest that each setting outside `spec` and `metadata` goes into.
_USER_DATA, _ANNOTATIONS = ("spec", "userData"), ("metadata", "annotations")
_PARTS_MADE_FROM: Mapping[str | int, Sequence[Location]] = {
    "userDataFile": [_USER_DATA],
    "keyName": [_USER_DATA, _ANNOTATIONS, ("spec", "tags")],
}


class PlannedClass:
    """One plan of a `nodeclass_class`. Its attributes and its results hold `UNKNOWN` where a value has yet to come."""

    def __init__(self, attributes: Mapping[str, Any], before: Mapping[str, Any] | None, session: ProviderSession):
        self._attributes, self._session = attributes, session
        self._before = TerraformRecord.read(before["record"]) if before else None
        self.source = ManifestSource(known_part(attributes))
        self._name, self._pin = self.source.attributes.get("name", ""), attributes.get("pin")
        self._require_pin = bool(self.source.attributes.get("require_pin"))
        self._layers = attributes.get("settings"), attributes.get("defaults", {})
        self.new_choice: PlannedChoice | None = None
        """The choice, if this plan had to make it itself. Nothing else carries it to the apply."""

    @cached_property
    def object_name(self) -> str | None:
        """The object's name, or None while it is unknown."""
        if any(at in ((), ("metadata",), ("metadata", "name")) for at in _unknown_in(self._layers[0])):
            return None
        return str(dig(self._layers[0], "metadata", "name") or self._name) or None

    async def read(self) -> DataSourceRead:
        """Evaluate the class. Its problems are returned, and not raised."""
        try:
            return await self._read()
        except NodeClassError as error:
            if not self._may_be_mended_by_the_apply(error):
                return DataSourceRead(self.source, problems=error.problems)
            reasons = "; ".join(problem.message for problem in error.problems)
            notice = Finding.warning("", f"the images are unknown until the apply: {reasons}", code="value-unknown")
            return DataSourceRead(self.source, self._unknown_results(), [notice])

    def description(self, read: DataSourceRead) -> Description:
        """Return what a command that started the plan is told of this class."""
        known = {name: value for name, value in read.results.items() if not _unknown_in(value)}
        found = replace(read, results={"record": known.get("record")}).description(self._session)
        if "record" in known:
            return found
        declared = found.declared
        if self._image_settings_are_known:
            with suppress(NodeClassError):
                declared = self._session.with_access(self._selection_record())
        record = TerraformRecord.read({"details": known["selection"]}).attribute() if "selection" in known else None
        unknown = tuple(map(field_path, self._unknown)) if record and all(self._unknown) else ()
        unknown = () if read.problems else unknown or ("its settings",)
        return found.model_copy(update={"declared": declared, "record": record, "unknown": unknown})

    async def _read(self) -> DataSourceRead:
        self._session.refuse_unknown_settings()
        if not self._image_settings_are_known:
            if self._require_pin and self._pin is None:
                self._session.refuse_missing_pin(self._name)
            return DataSourceRead(self.source, self._unknown_results())
        # This raises every mistake in the settings that are known, before AWS is asked.
        whole = self._definition()
        choice = await self._choice()
        images_only = ClassDefinition(self._identity, self._image_settings)
        can_be_checked = all(at[0] == "metadata" or at[:2] in _READ_BY_NO_CHECK for at in self._unknown)
        try:
            evaluation = await self._evaluate(whole or images_only, choice)
        except NodeClassError as error:
            # A check may fail for the very values that are left out. The apply runs it with all of them.
            if not whole or (can_be_checked and not self._may_be_mended_by_the_apply(error)):
                raise
            whole, evaluation = None, await self._evaluate(images_only, choice)
        notices = [*(whole.notices if whole else ()), *choice.notices, *(evaluation.notices if can_be_checked else ())]
        unique = [notice for index, notice in enumerate(notices) if notice not in notices[:index]]
        new = [notice for notice in unique if not (self._before and self._before.has_said(notice))]
        return DataSourceRead(self.source, self._results(evaluation), new)

    def _definition(self) -> ClassDefinition | None:
        """Return the class without its unknown settings, or None if no part of a manifest follows from the others."""
        try:
            if not self._unknown:
                return self.source.definition()
            own, defaults = self._layers
            load_class(self._name, own, defaults, LocalFiles(), unknown=self._unknown)
            merged = known_part(stack_layers(self._name, own, defaults, LocalFiles()).merged)
            if path := merged.get("userDataFile"):
                merged["spec"]["userData"] = LocalFiles().text(path.strip(), field="userDataFile")
        except NodeClassError as error:
            if self._may_be_mended_by_the_apply(error):
                return None
            raise
        return ClassDefinition(self._identity, validate(ClassSettings, merged), is_whole=True)

    async def _choice(self) -> PlannedChoice:
        """Return the images that the first plan chose. If this is that plan, and none are given, choose them."""
        key = choice_key(self._name, self._image_settings, self._pin, self._session)
        given, planned_at = (self.source.attributes.get(name) for name in ("choice", "planned_at"))
        unused_pins = self.source.attributes.get("unused_pins", ())
        # Only an evaluation without a pin can tell that one is missing, or was left behind.
        may_lack_its_pin = self._pin is None and (self._require_pin or unused_pins)
        found = kept_choice(planned_at, key) if planned_at and not self._is_waiting else None
        found = found or read_choice(given, key)
        if may_lack_its_pin or not found:
            evaluation = await self._session.evaluate(
                ClassDefinition(self._identity, self._image_settings),
                self._pin,
                require_pin=self._require_pin,
                unused_pins=unused_pins,
                deployed={self._before.record.name: self._before.state} if self._before else {},
            )
            if not found:
                found = self.new_choice = PlannedChoice.of(key, evaluation)
        if self._before and self._pin is None:
            raise_if_any(lost_architectures(self._before.state.images, found.images, self._image_settings))
        return found

    async def _evaluate(self, definition: ClassDefinition, choice: PlannedChoice) -> Evaluation:
        """Evaluate the class as if it were pinned to the choice. So the blocks of this moment hold, too."""
        floats = self._pin is None
        pin = choice.pin.to_plain() if floats else self._pin
        # The apply may upgrade the cluster before it comes to this class.
        definition = replace(definition, kubernetes_version=choice.images.kubernetes_version)
        try:
            evaluation = await self._session.evaluate(definition, pin, require_pin=False)
        except NodeClassError as error:
            raise NodeClassError(*(_about_the_plan(each) if floats else each for each in error.problems)) from None
        return replace(evaluation, state=replace(evaluation.state, images=choice.images, pinned=not floats))

    def _results(self, evaluation: Evaluation) -> dict[str, Any]:
        state = evaluation.state
        selection = self._record(self._selection_record(), replace(state, node_settings=None))
        results = self._unknown_results() | {
            "ids": selection["ids"],
            "release": selection["release"],
            "requirements": evaluation.selection.requirements,
            "selection": selection["details"],
            "record": selection | {"details": UNKNOWN},
        }
        if state.manifest and self._unknown:
            results["manifest"] = self._with_unknown_parts(state.manifest)
        elif state.manifest:
            results["manifest"], results["yaml"] = dict(state.manifest), render_yaml(state.manifest)
            results["record"] = self._record(self.source.record(), state)
        return results

    def _record(self, record: ClassRecord, state: ClassState) -> dict[str, Any]:
        record = self._session.with_access(record)
        return TerraformRecord.of(record, state, self._pin, require_pin=self._require_pin).attribute()

    def _unknown_results(self) -> dict[str, Any]:
        # The Kubernetes provider needs the kind to plan at all, and would replace an object whose name is unknown.
        metadata = {"name": self.object_name or UNKNOWN, "annotations": UNKNOWN}
        if self._has_labels():
            metadata["labels"] = UNKNOWN
        manifest = {"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": UNKNOWN}
        others = ("ids", "release", "requirements", "selection", "record", "yaml")
        return {"manifest": manifest, **dict.fromkeys(others, UNKNOWN)}

    def _has_labels(self) -> bool:
        """Return whether the object gets labels. Terraform lets no key come or go between a plan and its apply."""
        with suppress(NodeClassError):
            own, defaults = (layer if isinstance(layer, dict) else {} for layer in self._layers)
            return bool(dig(stack_layers(self._name, own, defaults, LocalFiles()).merged, "metadata", "labels"))
        return any(dig(layer, "metadata", "labels") for layer in self._layers)

    def _with_unknown_parts(self, known: Mapping[str, Any]) -> dict[str, Any]:
        """Return a manifest that was built from the known settings, with `UNKNOWN` for each field that has others."""
        manifest = {**known, "metadata": dict(known["metadata"]), "spec": dict(known["spec"])}
        parts: list[Location] = []
        for at in self._unknown:
            if at == ("metadata",):
                parts.append(_ANNOTATIONS)
            elif at[0] in ("spec", "metadata"):
                parts.append(at[:2])
            else:
                # A setting such as identityLabels decides whether there is any user data at all.
                parts += _PARTS_MADE_FROM.get(at[0], [("spec",), _ANNOTATIONS])
        # Whole sections come last, as they cover their fields.
        for section, *field in sorted(parts, key=len, reverse=True):
            if field:
                manifest[str(section)][field[0]] = UNKNOWN
            else:
                manifest[str(section)] = UNKNOWN
        return manifest

    def _selection_record(self) -> ClassRecord:
        return self._identity.model_copy(update={"settings": plain_settings(self._image_settings)})

    def _may_be_mended_by_the_apply(self, error: NodeClassError) -> bool:
        codes = set(error.codes)
        return codes == {"provider-setting-unknown"} or (self._is_waiting and codes <= _MAY_BE_CREATED)

    @property
    def _identity(self) -> ClassRecord:
        return ClassRecord(name=self._name, object_name=self.object_name)

    @property
    def _is_waiting(self) -> bool:
        """Whether Terraform has deferred the `nodeclass_choice`, as the class depends on something that changes."""
        return self._attributes.get("choice") is UNKNOWN

    @cached_property
    def _unknown(self) -> list[Location]:
        """Where the class has no value yet, in its own settings or in the defaults that reach it."""
        own, defaults = self._layers
        return _unknown_in(own) + [at for at in _unknown_in(defaults) if not at or inherits(own, at)]

    @cached_property
    def _image_settings_are_known(self) -> bool:
        others = [self._attributes.get(name) for name in ("name", "pin", "require_pin")]
        is_named = self.object_name and not _unknown_in(others)
        return bool(is_named) and all(at and not decides_images(at) for at in self._unknown)

    @cached_property
    def _image_settings(self) -> SelectionSettings:
        own, defaults = self.source.layers()
        return load_selection(self._name, own, defaults, LocalFiles()).settings


def _unknown_in(value: object) -> list[Location]:
    return [at for at, leaf in leaves(value) if leaf is UNKNOWN]


def _about_the_plan(problem: Finding) -> Finding:
    """Reword a problem with the pin that stood for a plan's choice, as the class has no pin of its own."""
    if problem.field != "pin" and problem.code != "blocked":
        return problem
    message = problem.message.replace("the pinned image", "the planned image")
    return replace(problem, field="", message=message, hint="That was not so when the plan was made. Plan again.")
