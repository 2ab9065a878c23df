"""Runs the core for one class, inside the program, so that a preview shows real images."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pulumi

from nodeclass_provider.adapters.files.local import LocalFiles
from nodeclass_provider.core.images.selection import Scope, Selection, select
from nodeclass_provider.core.lifecycle.errands import Assignment, carry_out
from nodeclass_provider.core.nodeclass.layers import decides_images, load_class, load_selection
from nodeclass_provider.core.nodeclass.plan import ClassPlan, plan_class
from nodeclass_provider.model.access import Access
from nodeclass_provider.model.errands import Report
from nodeclass_provider.model.findings import NodeClassError, Notice
from nodeclass_provider.model.settings import ClassSettings, SelectionSettings, StackSettings
from nodeclass_provider.model.validation import Location, field_path, validate
from pulumi_nodeclass._inputs import Settled, as_output, settle
from pulumi_nodeclass._options import has_aws_provider
from pulumi_nodeclass._run import ACCESS_ARGUMENTS, Run, current_run

_CLUSTER_ARGUMENTS = ("kubernetesVersion", "clusterName")
_SCOPE_ARGUMENTS = (*ACCESS_ARGUMENTS, *_CLUSTER_ARGUMENTS)
_FLOATS = "not pinned, so `pulumi up` may take other images than a preview showed."


@dataclass
class Outcome:
    """A part is None while it is unknown."""

    selection: Selection | None = None
    plan: ClassPlan | None = None
    access: Access | None = None
    secret: bool = False
    access_is_secret: bool = False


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


def evaluate(declaration: Declaration, opts: pulumi.ResourceOptions | None) -> pulumi.Output[Outcome]:
    run = current_run()
    run.declare(declaration.name)
    evaluation = _Evaluation(declaration, run, has_aws_provider(opts))
    return as_output(evaluation.outcome(), evaluation.settled)


class _Evaluation:
    def __init__(self, declaration: Declaration, run: Run, has_provider: bool) -> None:
        self.settled = Settled(secret_texts=set(run.config_secrets))
        self._declaration = declaration
        self._name = declaration.name
        self._run = run
        self._has_provider = has_provider

    async def outcome(self) -> Outcome:
        await settle(self._name, {"settings": self._declaration.settings, **self._declaration.scope}, self.settled)
        return await self._run.reporter.together(self._name, self._evaluate(), self.settled.mask)

    async def _evaluate(self) -> Outcome:
        run, settled, courier = self._run, self.settled, self._run.courier
        run.claim("name", self._name, self, "Pins go by name, so give each class and selection its own.")
        outcome = Outcome(
            secret=self._is_secret(lambda _: True),
            access_is_secret=run.access_is_secret or any(at[0] in ACCESS_ARGUMENTS for at in settled.secret),
        )
        unknown = [field_path(at[1:] if at[0] == "settings" else at) for at in settled.unknown]
        if any(map(_bears_on_images, settled.unknown)):
            if courier:
                courier.report(Report(name=self._name, unknown=unknown))
            return outcome

        try:
            settings = self._load(whole=self._declaration.is_class and not unknown)
            outcome.access, scope = self._scope()
        except NodeClassError as error:
            if not courier:
                raise
            courier.report(Report(name=self._name, problems=list(error.problems)), settled.mask)
            return outcome
        if courier:
            assignment = Assignment(self._name, settings, scope, unknown, self._is_secret(_bears_on_images))
            courier.report(await carry_out(courier.errand, assignment), settled.mask)
            if courier.errand.task != "review":
                return Outcome()

        if isinstance(settings, ClassSettings):
            outcome.plan = await plan_class(self._name, settings, scope)
        outcome.selection = outcome.plan.selection if outcome.plan else await select(settings, scope)
        notices = list((outcome.plan or outcome.selection).notices)
        if outcome.selection.can_move:
            notices.append(Notice("", _FLOATS, "note"))
        run.reporter.tell(self._name, notices, settled.mask)
        return outcome

    def _is_secret(self, counts: Callable[[Location], bool]) -> bool:
        # Pulumi tells only which config keys hold a secret, not where in them.
        if self._run.is_secret("defaults") or (self._declaration.from_config and self._run.is_secret("classes")):
            return True
        return any(at[0] == "settings" and counts(at) for at in self.settled.secret)

    def _scope(self) -> tuple[Access, Scope]:
        run, arguments = self._run, self.settled.values
        access, catalogue = run.connect(arguments, has_aws_provider=self._has_provider)
        # Either argument replaces both of the stack's settings, as it names another cluster.
        own = {key: arguments[key] for key in _CLUSTER_ARGUMENTS if arguments.get(key) is not None}
        cluster = validate(StackSettings, own) if own else run.settings
        return access, Scope(
            catalogue,
            run.now,
            cluster.kubernetes_version,
            cluster.cluster_name,
            pin=(run.settings.pins[self._name] or {}) if self._name in run.settings.pins else None,
            require_pin=run.settings.require_pins,
            repair=run.repair(self._name),
            release_option="--release",
        )

    def _load(self, *, whole: bool) -> SelectionSettings:
        load = load_class if whole else load_selection
        loaded = load(self._name, self.settled.values["settings"], self._run.settings.defaults, LocalFiles())
        self._run.reporter.tell(self._name, loaded.notices, self.settled.mask)
        return loaded.settings


def _bears_on_images(location: Location) -> bool:
    return location[0] in _SCOPE_ARGUMENTS or len(location) == 1 or decides_images(location[1:])
