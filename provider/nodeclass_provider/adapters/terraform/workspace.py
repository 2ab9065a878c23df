"""Presents a Terraform or OpenTofu workspace as an environment."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.files.fleet_file import DEFAULT_PINS_FILE, is_auto_loaded
from nodeclass_provider.adapters.files.text import is_present
from nodeclass_provider.adapters.once import Once
from nodeclass_provider.adapters.terraform.command import Terraform
from nodeclass_provider.adapters.terraform.deliveries import read_delivered
from nodeclass_provider.adapters.terraform.deployment_schema import DEPLOYMENT
from nodeclass_provider.adapters.terraform.describing import PROTOCOL, VARIABLE
from nodeclass_provider.adapters.terraform.pins_file import read_pins, text_with_pins
from nodeclass_provider.adapters.terraform.resources import Resources, class_of, duplicates, instances_in
from nodeclass_provider.adapters.terraform.running_plan import DescribedPlan, read_described_plan
from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any
from nodeclass_provider.images.catalogue import Catalogue
from nodeclass_provider.lifecycle.environment import (
    Definitions,
    Depth,
    EnvironmentData,
    EnvironmentInfo,
    FleetSettings,
    PinsEdit,
    SourceRules,
)
from nodeclass_provider.lifecycle.pin import old_pin_of
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.settings.access import Access
from nodeclass_provider.settings.fleet import EnvironmentEntry
from nodeclass_provider.settings.validation import keys_of, validate
from nodeclass_provider.stored.class_record import ClassRecord
from nodeclass_provider.stored.pins import Pin

_CODES_THAT_STOP_A_READ = {"init-needed", "state-locked"}


class TerraformWorkspace:
    """One workspace, as the commands read it. None of them applies, locks the state, or creates or selects a workspace.

    | Commands | Run | So they |
    |---|---|---|
    | `status`, `rollback`, `block`, `unpin`, `rollout` | `state pull` | Go by the last apply, even while a plan fails |
    | `pin`, `review` | Also `plan -refresh=false -lock=false` | Need all that a plan needs |

    `promote` reads its source as the first row does, and its target as the second. Before the first apply, and for a
    role with an `external_id` or a `policy`, the first row runs a plan too. A syntax error stops both.

    Where `init` has not run, `block` reads only the pins. It returns each blocked pin to the last older one in git, and
    exits 1, as what is deployed is unknown.
    """

    def __init__(
        self,
        entry: EnvironmentEntry,
        locate: Callable[[str], Path],
        member: FleetSettings,
        until: AsyncExitStack,
        catalogues: dict[Hashable, Any],
        now: datetime,
    ) -> None:
        """`locate` finds the entry's paths. What is still running when `until` closes is stopped."""
        assert entry.terraform
        assert member.name
        command = str(locate(entry.command).absolute()) if entry.command and "/" in entry.command else entry.command
        self._tool = Terraform(locate(entry.terraform), entry.workspace or "default", command)
        self.pins_path = locate(entry.pins_file) if entry.pins_file else None
        self._var_files = [locate(path) for path in entry.var_files]
        self._fleet, self._catalogues, self._now = member, catalogues, now
        self._once = Once(until)
        self.name = member.name
        self.pins_file = os.path.relpath(self.pins_path) if self.pins_path else "its pinsFile"

    @property
    def info(self) -> EnvironmentInfo:
        # The command names the pins file only once that exists, which this very command may bring about.
        return EnvironmentInfo(
            self.name,
            "--env",
            "terraform",
            self._tool.folder.resolve(),
            self._tool.workspace,
            deploy_command=self._tool.shown("apply", *self._variables()),
            pins_file=self.pins_file,
            blocks=self._fleet.blocks,
            inputs=[*self._var_files, *filter(None, [self.pins_path])],
        )

    async def read(self, depth: Depth, *, decrypt: bool = False) -> EnvironmentData:
        """Read the workspace. Its state is never sealed, so `decrypt` changes nothing."""
        if depth == "files":
            return EnvironmentData(self, self._now, depth, {})
        if depth == "pins":
            required = Definitions({}, await self._requires_pins(), is_complete=False)
            return EnvironmentData(self, self._now, depth, await self._pins(), required)
        deployed = await self._deployed(with_delivery=depth == "program")
        declared = None if depth == "deployed" else await (self._declared() if depth == "program" else self._recorded())
        recorded = {name: found.record.settings if found.record else None for name, found in deployed.items()}
        rules = SourceRules({name: (settings or {}).get("exclude", ()) for name, settings in recorded.items()})
        data = EnvironmentData(
            self, self._now, depth, await self._pins(), deployed=deployed, link=self._fleet.link, source_rules=rules
        )
        return data.with_classes(declared) if declared else data

    async def _requires_pins(self) -> bool:
        try:
            return any(recorded.require_pin for recorded in (await self._state()).records.values())
        except NodeClassError:
            # `unpin` must work without state. All that is lost is its warning, and the next plan stops by itself.
            return False

    async def _deployed(self, *, with_delivery: bool) -> Mapping[str, ClassState]:
        state = await self._state()
        found = {name: state.deployed(at, with_delivery=with_delivery) for at, name in state.names.items()}
        return dict(sorted(found.items()))

    async def _declared(self) -> Definitions:
        """Return the classes of the configuration, which takes a plan."""
        described = await self._described()
        classes = dict(described.declared.classes)
        if not (classes or described.declared.problems or (await self._state()).deployments):
            # "No node is replaced" would be said of whatever else delivers classes here.
            message = f"{self._tool.folder} has no {DEPLOYMENT}, and no data source of a class"
            hint = f"Check the folder. Give each class's record to a {DEPLOYMENT}."
            return replace(described.declared, problems=[Finding("", message, hint, code="no-deployment")])
        for problem in self._unwired_pins(described):
            found = classes[problem.place]
            classes[problem.place] = replace(found, problems=[replace(problem, place=""), *found.problems])
        return replace(described.declared, classes=classes)

    async def _recorded(self) -> Definitions:
        """Return the classes as state records them. A plan is run only if nothing is deployed."""
        state = await self._state()
        if not state.deployments:
            return await self._declared()
        classes = {
            name: replace(
                class_of(state.records[address].record.model_copy(update={"name": name})),
                unchecked="its settings in the configuration",
            )
            for address, name in state.names.items()
        }
        required = all(recorded.require_pin for recorded in state.records.values())
        return Definitions(dict(sorted(classes.items())), required, is_complete=False)

    async def _pins(self) -> Mapping[str, object]:
        """Return the pins in the pins file or, until that exists, those that the data sources are given."""
        if self.pins_path and (pins := read_pins(self.pins_path)) is not None:
            return pins
        if "plan" in self._once:
            given = {name: source.pin for name, source in (await self._described()).sources.items()}
        else:
            state = await self._state()
            given = {name: state.records[address].pin for address, name in state.names.items()}
        return {name: pin for name, pin in given.items() if pin is not None}

    async def edit_pins(self, pins: Mapping[str, Pin | None]) -> PinsEdit:
        hint = "Give it one in the fleet file, such as pinsFile: prod.pins.tfvars.json. The command creates it."
        if not self.pins_path:
            raise NodeClassError.of("", f"{self.name} has no pinsFile", hint, code="no-pins-file")
        is_new_default = self.pins_path.name == DEFAULT_PINS_FILE and not is_present(self.pins_path)
        if is_new_default and (others := [each for each in await self._workspaces() if each != self._tool.workspace]):
            message = (
                f"{self.name} has no pinsFile of its own: "
                f"the other workspaces of its folder ({', '.join(others)}) would load {DEFAULT_PINS_FILE} too"
            )
            raise NodeClassError.of("", message, hint, code="no-pins-file")
        if "plan" in self._once:
            described = await self._described()
            raise_if_any(problem for problem in self._unwired_pins(described) if problem.place in pins)
            if not is_present(self.pins_path):
                # The classes that the plan did not reach may have pins that a new file would hide.
                raise_if_any(described.declared.problems)
        changes = {name: pin.to_plain() if pin else None for name, pin in pins.items()}
        return PinsEdit(self.pins_path, text_with_pins(self.pins_path, changes, await self._pins()).encode())

    async def catalogue(self, record: ClassRecord) -> Catalogue:
        if "plan" not in self._once and not record.has_aws_provider:
            recorded = {key: value for key, value in record.arguments.items() if key in keys_of(Access)}
            own = self._connect(validate(Access, recorded))
            try:
                await own.account()
                return own
            except NodeClassError as error:
                # Whoever applied last may have had another profile.
                if not {"no-credentials", "no-region"} & set(error.codes):
                    raise
        described = await self._described()
        if (source := described.sources.get(record.name)) and source.access:
            return self._connect(source.access)
        raise_if_any(described.declared.problems)
        message = "the provider block that would say how to reach its AWS account was not read"
        raise NodeClassError.of("", message, "Apply what its data source waits for first.", code="value-unknown")

    def _connect(self, access: Access) -> Catalogue:
        from nodeclass_provider.adapters.aws.catalogue import AwsCatalogue
        from nodeclass_provider.adapters.aws.connection import Connection

        if (key := (access.model_dump_json(), None)) not in self._catalogues:
            self._catalogues[key] = AwsCatalogue(Connection(access))
        catalogue: Catalogue = self._catalogues[key]
        return catalogue

    def _unwired_pins(self, described: DescribedPlan) -> Iterator[Finding]:
        """Yield an error for each class whose data source is not given its pin from the pins file."""
        if not self.pins_path or (in_file := read_pins(self.pins_path)) is None:
            return
        given = {name: source.pin for name, source in described.sources.items() if source.pin is not None}
        for name in described.sources:
            if old_pin_of(name, in_file) != old_pin_of(name, given):
                what = (
                    f"is not the pin in {self.pins_file}"
                    if name in given
                    else f"is unset, but {self.pins_file} has one"
                )
                hint = (
                    'Declare variable "pins" in the root module. Give the module pins = var.pins, '
                    f'or the data source pin = try(var.pins["{name}"], null).'
                )
                if is_auto_loaded(self.pins_path.name):
                    hint += " Remove `pins` from the other variables files, which may override this one."
                yield Finding("pin", what, hint, code="pin-not-wired", place=name)

    def _variables(self) -> list[str]:
        """Return the `-var-file` arguments. The pins come last, as the last file wins."""
        pins = [self.pins_path] if self.pins_path and is_present(self.pins_path) else []
        return [f"-var-file={os.path.relpath(path, self._tool.folder)}" for path in (*self._var_files, *pins)]

    def _plan_variables(self) -> list[str]:
        """Return the `-var-file` arguments of the user's own plans, which pass no file that Terraform loads itself."""
        if self.pins_path and is_auto_loaded(self.pins_path.name) and is_present(self.pins_path):
            return self._variables()[:-1]
        return self._variables()

    async def _workspaces(self) -> list[str]:
        return await self._once.get("workspaces", self._tool.workspaces)

    async def _state(self) -> Resources:
        async def pull() -> Resources:
            self._tool.check_workspace(await self._workspaces())
            state = Resources(
                instances_in(await self._tool.state()), lambda name: read_delivered(self._tool.folder / name)
            )
            raise_if_any(duplicates(state.names))
            return state

        return await self._once.get("state", pull)

    async def _described(self) -> DescribedPlan:
        async def plan() -> DescribedPlan:
            if self.pins_path:
                read_pins(self.pins_path)  # Terraform's own complaint would not name the cause.
            state, arguments = await self._state(), self._plan_variables()
            events, succeeded = await self._tool.plan(arguments, {VARIABLE: PROTOCOL})
            found = read_described_plan(
                events, succeeded, state, lambda output: self._tool.problem(output, "plan", *arguments)
            )
            raise_if_any(problem for problem in found.declared.problems if problem.code in _CODES_THAT_STOP_A_READ)
            return found

        return await self._once.get("plan", plan)
