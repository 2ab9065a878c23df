"""Evaluates one class, for a Pulumi program, a Terraform plan and every command alike."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any
from nodeclass_provider.images.catalogue import Catalogue
from nodeclass_provider.images.choice import architecture_of
from nodeclass_provider.images.policy import with_inherited_hint
from nodeclass_provider.images.selection import Scope, Selection, select
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.drift import node_settings
from nodeclass_provider.manifest.plan import check_images, plan_class
from nodeclass_provider.secrets import Secrets
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.classes import ClassSettings, SelectionSettings
from nodeclass_provider.settings.scalars import ARCHITECTURES
from nodeclass_provider.stored.class_record import ClassRecord
from nodeclass_provider.stored.images import ImageSet


@dataclass(frozen=True)
class ClassDefinition:
    """What a user has written for one class, as far as it could be read."""

    record: ClassRecord
    settings: SelectionSettings | None = None
    """None while they are unknown or wrong."""
    is_whole: bool = False
    """Whether they are all of a class's settings, and not only the part that chooses and checks its images."""
    own_exclude: Sequence[str] | None = None
    """Its `exclude` without what it inherits, or None if that is not known."""
    unknown: Sequence[str] = ()
    """The settings that have no value yet."""
    kubernetes_version: str | None = None
    cluster_name: str | None = None
    source: Mapping[str, Any] | None = None
    """The object that `fromFile` gave."""
    secrets: Secrets = field(default_factory=Secrets)
    unchecked: str | None = None
    """What the next update reads of this class, and a command without the program could not."""
    defaults_differ: Literal["yes", "no", "unknown"] = "no"
    """For a class in code that was read from its record: whether the spec that it inherits has changed since."""
    problems: Sequence[Finding] = ()
    notices: Sequence[Finding] = ()
    planned: ClassState | None = None
    """What the next update delivers. Only a program that was asked tells this."""
    file: ClassState | None = None
    """The manifest that lies where its own would be written."""


@dataclass(frozen=True)
class EvaluationContext:
    """What the classes of one environment are evaluated with."""

    now: datetime
    blocks: Sequence[Block] = ()
    pins: Mapping[str, object] = field(default_factory=dict)
    """By class, as they are stored."""
    require_pins: bool = False
    how_to_pin: Callable[[str], str] = lambda _name: "make the pin again"
    """Gives the end of a sentence that tells this tool's users how to pin a class."""
    release_option: str = ""
    """How they name a release when they do, if they can."""
    pins_required_by: str = "pins are required"
    unused_pins: Collection[str] = ()
    unpin_command: str = "nodeclass unpin"
    read_file: Callable[[str], ClassState | None] = lambda _path: None
    read_deployed: Callable[[str, str], Mapping[str, ClassState]] = lambda _question, _other_way: {}
    """Gives the deployed classes, slowly. Where it cannot, its error names the question and the other way out."""

    def scope(self, definition: ClassDefinition, catalogue: Catalogue) -> Scope:
        """Return the scope in which this class's images are chosen."""
        record = definition.record
        return Scope(
            catalogue,
            self.now,
            definition.kubernetes_version,
            definition.cluster_name,
            pin=(self.pins[record.name] or {}) if record.name in self.pins else None,
            require_pin=self.require_pins and not record.follows,
            repair=self.how_to_pin(record.name),
            release_option=self.release_option,
            pins_required_by=self.pins_required_by,
            blocks=self.blocks,
        )


@dataclass(frozen=True)
class Evaluation:
    """The result of evaluating one class."""

    state: ClassState
    """It has a manifest only if the definition was whole."""
    selection: Selection
    notices: Sequence[Finding]


async def evaluate_class(definition: ClassDefinition, catalogue: Catalogue, context: EvaluationContext) -> Evaluation:
    """Choose a class's images and build its manifest, with every check and guard that its definition allows."""
    record, settings, scope = definition.record, definition.settings, context.scope(definition, catalogue)
    assert settings, "a definition without settings has problems or unknown values to report instead"
    _refuse_a_lost_pin(record, context)
    if isinstance(settings, ClassSettings) and settings.escape_for_flux and record.delivery.cluster:
        message = "is true, but applyToCluster goes past Flux, so the nodes would get a script with the escapes in it"
        raise NodeClassError.of("escapeForFlux", message, "Remove one of the two.", code="conflicting-settings")
    manifest, digests = None, None
    try:
        if isinstance(settings, ClassSettings) and definition.is_whole:
            plan = await plan_class(record.name, settings, scope)
            selection, notices = plan.selection, list(plan.notices)
            manifest, digests = plan.manifest, node_settings(plan.manifest, plan.public_key)
        else:
            selection = await select(settings, scope)
            notices = list(selection.notices)
            if isinstance(settings, ClassSettings):
                notices += check_images(settings, selection)
    except NodeClassError as error:
        if definition.own_exclude is None:
            raise
        raise with_inherited_hint(error, definition.own_exclude, settings.waive) from None
    _refuse_a_lost_architecture(record, selection, context)
    state = ClassState(
        selection.images,
        digests,
        record.object_name,
        alias=settings.emit == "alias",
        delivery=record.delivery,
        pinned=selection.pinned or bool(record.follows),
        manifest=manifest,
    )
    return Evaluation(state, selection, _without_repeats(notices, record, context))


def _without_repeats(notices: list[Finding], record: ClassRecord, context: EvaluationContext) -> list[Finding]:
    """Drop the warnings that are for when an image is first taken, where the class has that image already."""
    if not any(notice.code == "foreign-encryption" for notice in notices):
        return notices
    before = context.read_file(record.delivery.file) if record.delivery.file else None
    if not (before and before.images):
        try:
            before = context.read_deployed("whether its images are new", "").get(record.name)
        except NodeClassError:
            return notices
    held = before.images.ids.values() if before and before.images else ()
    return [each for each in notices if not (each.code == "foreign-encryption" and each.facts["imageId"] in held)]


def _refuse_a_lost_pin(record: ClassRecord, context: EvaluationContext) -> None:
    """Stop a renamed class that has left its pin behind, and would float its nodes onto the newest images."""
    if record.name in context.pins or not context.unused_pins:
        return
    unused = sorted(context.unused_pins)
    deployed = context.read_deployed(
        f"whether it is the renamed class of the pin {' or '.join(unused)}",
        "Or pin this class, or remove the pins that no class has.",
    )
    objects = {name: state.object_name for name, state in deployed.items()}
    if (
        not record.object_name
        or objects.get(record.name) == record.object_name
        or record.object_name not in objects.values()
    ):
        return
    # A pin may also be under a name that the class had in between, and that was never deployed.
    raise_if_any(
        Finding(
            "pin",
            f"is missing, as the class of {record.object_name} was renamed, but the pin {name} was not",
            f"Rename that pin to {record.name}. Or, to let the class float, run `{context.unpin_command} {name}`.",
            code="pin-left-behind",
            facts={"pin": name},
        )
        for name in unused
        if objects.get(name, record.object_name) == record.object_name
    )


def _refuse_a_lost_architecture(record: ClassRecord, selection: Selection, context: EvaluationContext) -> None:
    """Stop a class whose search no longer finds an architecture that is deployed.

    Once all of an architecture's images are deregistered, only what was deployed shows that it had any.
    """
    settings, images = selection.settings, selection.images
    is_search = any(term.is_search for term in settings.spec.ami_selector_terms)
    if selection.pinned or settings.architectures or len(images.images) > 1 or not is_search:
        return
    before = context.read_file(record.delivery.file) if record.delivery.file else None
    if not (before and before.images):
        found = ", ".join(map(architecture_of, images.images))
        before = context.read_deployed(
            f"whether an architecture other than {found} is deployed",
            f"Or, if the class needs no other, set architectures: [{found}].",
        ).get(record.name)
    raise_if_any(lost_architectures(before.images if before else None, images, settings))


def lost_architectures(old: ImageSet | None, new: ImageSet | None, settings: SelectionSettings) -> Iterator[Finding]:
    """Yield an error for each architecture that is dropped. That strands its nodes, so only `architectures` may."""
    if not (old and new) or settings.architectures:
        return
    kept = sorted(set(map(architecture_of, new.images)))
    for name in ARCHITECTURES:
        if name in old.images and name not in kept:
            message = f"{name} is deployed, with {old.images[name].name}, but the terms give no image for it any more"
            hint = f"Restore such an image. Or, to go without, set architectures: [{', '.join(kept)}]."
            yield Finding("architectures", message, hint, code="architecture-missing", facts={"architecture": name})
