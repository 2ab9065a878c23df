"""Runs the core for one class, inside the program, so that a preview shows real images."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pulumi

from nodeclass_provider.adapters.files.local import LocalFiles
from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any
from nodeclass_provider.images.policy import with_inherited_hint
from nodeclass_provider.images.selection import Scope, Selection, select
from nodeclass_provider.lifecycle.environment import DeclaredClass, Planned, Side
from nodeclass_provider.lifecycle.from_config import CLUSTER_ARGUMENTS, cluster_of, hides_selectors, manifest_path
from nodeclass_provider.lifecycle.reading import PINS_REQUIRED_BY, planned_class, planned_images
from nodeclass_provider.manifest.evaluate import ClassPlan, plan_class
from nodeclass_provider.secrets import Secrets
from nodeclass_provider.settings.access import Access
from nodeclass_provider.settings.classes import ClassSettings, SelectionSettings
from nodeclass_provider.settings.layers import Loaded, decides_images, load_class, load_selection
from nodeclass_provider.settings.scalars import kind_of
from nodeclass_provider.settings.validation import Location, dig, field_path
from nodeclass_provider.stored.class_record import (
    ACCESS_ARGUMENTS,
    ClassRecord,
    Delivery,
    is_recorded,
    plain_settings,
    recorded_part,
)
from pulumi_nodeclass._guards import plaintext, refuse_a_lost_architecture, refuse_a_lost_pin
from pulumi_nodeclass._inputs import Settled, as_output, settle, settle_now
from pulumi_nodeclass._options import has_aws_provider
from pulumi_nodeclass._run import Run, current_run

_SCOPE_ARGUMENTS = (*ACCESS_ARGUMENTS, *CLUSTER_ARGUMENTS)
_FLOATS = Finding.note("", "not pinned, so `pulumi up` may take other images than a preview showed.", code="floats")


@dataclass
class Outcome:
    """A part is None while it is unknown."""

    record: ClassRecord | None = None
    selection: Selection | None = None
    plan: ClassPlan | None = None
    planned: Planned | None = None
    access: Access | None = None
    secret: bool = False
    record_is_secret: bool = False
    access_is_secret: bool = False

    @property
    def side(self) -> Side | None:
        """Only a whole class has one that is worth storing."""
        return self.planned.side if self.plan and self.planned else None


@dataclass
class Declaration:
    name: str
    settings: object
    """As stack config spells them. May hold Outputs."""
    scope: Mapping[str, Any] = field(default_factory=dict)
    """AWS access and Kubernetes version, where they are not the stack's."""
    is_class: bool = False
    """A whole class, or only its images."""
    from_config: bool = False
    manifest_dir: object = None
    applies_to_cluster: bool = False


def evaluate(declaration: Declaration, opts: pulumi.ResourceOptions | None) -> pulumi.Output[Outcome]:
    run, name = current_run(), declaration.name
    run.declared.add(name)
    folder = {"manifestDir": declaration.manifest_dir} if declaration.manifest_dir is not None else {}
    arguments = {"settings": declaration.settings, **declaration.scope, **folder}

    def attempt(settled: Settled, *, is_last: bool) -> Awaitable[Outcome]:
        return _Evaluation(declaration, run, has_aws_provider(opts), settled, is_last).outcome()

    at_hand = settle_now(name, arguments)
    if not at_hand.unknown:
        return as_output(run.reporter.together(name, attempt(at_hand, is_last=True)), at_hand)
    first, settled = asyncio.ensure_future(attempt(at_hand, is_last=False)), Settled()

    async def again() -> Outcome:
        await asyncio.wait([first])
        await settle(name, arguments, settled)
        return await run.reporter.together(name, attempt(settled, is_last=True))

    async def second_of(checked: Awaitable[Outcome]) -> Outcome:
        return (await asyncio.gather(checked, again()))[1]

    return as_output(second_of(run.reporter.together(name, first)), settled)


class _Evaluation:
    """A class with Outputs has two: one at once, with those unknown, and one when they have arrived."""

    def __init__(self, declaration: Declaration, run: Run, has_provider: bool, settled: Settled, is_last: bool) -> None:
        self._declaration, self._name, self._run = declaration, declaration.name, run
        self._has_provider, self._settled, self._is_last = has_provider, settled, is_last
        self._own = settled.values["settings"]
        self._unknown = [at[1:] for at in settled.unknown if at[0] == "settings"]
        in_config = run.secrets.of_class(
            self._name,
            self._own,
            from_config=declaration.from_config,
            is_class=declaration.is_class,
            unknown=self._unknown,
        )
        self._secrets = in_config | settled.secrets
        unknown = [field_path(at[1:] if at[0] == "settings" else at) for at in settled.unknown]
        self._declared = DeclaredClass(self._record(), unknown=unknown, secrets=self._secrets)

    async def outcome(self) -> Outcome:
        hidden = [
            at for at in self._secrets.locations if at[:1] not in [(key,) for key in (*_SCOPE_ARGUMENTS, "manifestDir")]
        ]
        outcome = Outcome(
            secret=bool(hidden),
            record_is_secret=len(hidden) < len(self._secrets.locations) or any(map(is_recorded, hidden)),
            access_is_secret=self._run.access_is_secret
            or any(at[0] in ACCESS_ARGUMENTS for at in self._settled.secret),
        )
        problems = list(plaintext(self._run, Secrets(frozenset(hidden)))) if self._declared.record.delivery.file else []
        try:
            await self._plan(outcome)
        except NodeClassError as error:
            problems += self._secrets.conceal_all(error).problems
        if self._run.describer:
            self._run.describer.describe(replace(self._declared, problems=problems))
            # A command may be about to mend this very problem, so for it the class is only unknown.
            return Outcome() if problems else outcome
        raise_if_any(problems)
        return outcome

    async def _plan(self, outcome: Outcome) -> None:
        run, declaration, record = self._run, self._declaration, self._declared.record
        run.claim("name", self._name, declaration, "Pins go by name, so give each class and selection its own.")
        if not isinstance(folder := self._settled.values.get("manifestDir"), str | None):
            raise NodeClassError.of(
                "manifest_dir", f"{kind_of(folder)} is not a folder", "Give a path.", code="wrong-type"
            )
        if record.delivery.file:
            run.will_write(record.delivery.file, declaration)
        if not (loaded := self._load()):
            return
        for path in loaded.files:
            run.has_read(path)
        if not loaded.images_known or any(at[0] in _SCOPE_ARGUMENTS for at in self._settled.unknown):
            return

        settings = loaded.settings
        record = record.model_copy(
            update={"settings": recorded_part(plain_settings(settings)), "follows": self._follows(settings)}
        )
        version, cluster = cluster_of(record.arguments, run.settings)
        is_whole = isinstance(settings, ClassSettings)
        self._declared = replace(
            self._declared,
            record=record,
            settings=settings,
            is_whole=is_whole,
            source=loaded.source,
            kubernetes_version=version,
            cluster_name=cluster,
        )
        if run.describer:
            run.describer.describe(self._declared)  # now, in case another resource ends the preview first
        outcome.record = record
        outcome.access, catalogue = run.connect(record.arguments, has_aws_provider=self._has_provider)
        pin = (run.settings.pins[self._name] or {}) if self._name in run.settings.pins else None
        require_pin = run.settings.require_pins and not record.follows
        scope = Scope(
            catalogue,
            run.now,
            version,
            cluster,
            pin,
            require_pin,
            run.repair(self._name),
            "--release",
            pins_required_by=PINS_REQUIRED_BY,
            blocks=run.blocks,
        )

        refuse_a_lost_pin(run, record)
        try:
            outcome.plan = (
                await plan_class(self._name, settings, scope) if isinstance(settings, ClassSettings) else None
            )
            outcome.selection = outcome.plan.selection if outcome.plan else await select(settings, scope)
        except NodeClassError as error:
            raise with_inherited_hint(error, loaded.own_exclude, settings.waive) from None
        outcome.planned = (
            planned_class(record, outcome.plan) if outcome.plan else Planned(planned_images(record, outcome.selection))
        )
        refuse_a_lost_architecture(run, record, outcome.selection)

        notices = [*loaded.notices, *(outcome.plan or outcome.selection).notices]
        self._declared = replace(self._declared, planned=outcome.planned, notices=notices)
        if self._is_last:
            run.reporter.tell(self._name, notices, self._secrets)
            run.reporter.tell(self._name, [_FLOATS] if outcome.selection.can_move else [])

    def _load(self) -> Loaded[SelectionSettings] | None:
        defaults, files = self._run.settings.defaults, LocalFiles()
        if self._declaration.is_class:
            return load_class(self._name, self._own, defaults, files, unknown=self._unknown)
        return (
            None
            if any(map(_bears_on_images, self._unknown))
            else load_selection(self._name, self._own, defaults, files)
        )

    def _record(self) -> ClassRecord:
        """What can be said of a class whatever is wrong with it."""
        declaration, values = self._declaration, self._settled.values
        is_named = declaration.is_class and not any(
            at in ((), ("metadata",), ("metadata", "name")) for at in self._unknown
        )
        object_name = str(dig(self._own, "metadata", "name") or self._name) if is_named else None
        folder = values.get("manifestDir")
        file = manifest_path(folder, object_name) if folder and isinstance(folder, str) and object_name else None
        return ClassRecord(
            name=self._name,
            object_name=object_name,
            delivery=Delivery(file=file, cluster=declaration.applies_to_cluster),
            in_code=None
            if declaration.from_config
            else recorded_part(self._own if isinstance(self._own, Mapping) else {}),
            arguments={key: values[key] for key in _SCOPE_ARGUMENTS if values.get(key) is not None},
            has_aws_provider=self._has_provider,
            follows=self._follows(None) if any(map(_bears_on_images, self._unknown)) else (),
            secret_selectors=hides_selectors(
                Secrets(
                    frozenset(
                        at for at in self._secrets.locations if at[:1] not in [(key,) for key in _SCOPE_ARGUMENTS]
                    )
                )
            ),
        )

    def _follows(self, settings: SelectionSettings | None) -> tuple[str, ...]:
        """The selections that its terms come from: those that it depends on, if it names nothing but their images."""
        feeding = {name: found for r in self._settled.resources for name, found in getattr(r, "_feeds", {}).items()}
        offered = {str(value) for found in feeding.values() if found for term in found.terms for value in term.values()}
        offered |= {image_id for found in feeding.values() if found for image_id in found.images.ids.values()}
        terms = settings.spec.ami_selector_terms if settings else ()
        return tuple(sorted(feeding)) if all(str(term.id or term.alias) in offered for term in terms) else ()


def _bears_on_images(location: Location) -> bool:
    return not location or decides_images(location)
