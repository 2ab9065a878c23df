"""An environment as one command has read it."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime

from nodeclass_provider.findings import Finding, NodeClassError, placed
from nodeclass_provider.images.selection import Scope, Selection, fill_placeholders, select
from nodeclass_provider.lifecycle.environment import Declared, Deployed, Environment, Planned, Side
from nodeclass_provider.manifest.drift import node_settings, node_settings_v1
from nodeclass_provider.manifest.evaluate import ClassPlan, check_images, plan_class
from nodeclass_provider.settings.classes import ClassSettings, SelectionSettings
from nodeclass_provider.stored.class_record import ClassRecord
from nodeclass_provider.stored.images import ImageSet
from nodeclass_provider.stored.pins import read_pin

PINS_REQUIRED_BY = "this stack has requirePins"


@dataclass(frozen=True)
class Reading:
    environment: Environment
    declared: Declared
    deployed: Mapping[str, Deployed]
    """Under the names that the classes have now."""
    pins: Mapping[str, object]
    now: datetime
    asked_program: bool = False

    @classmethod
    async def of(
        cls, environment: Environment, now: datetime, *, ask_program: bool, with_settings: bool = False
    ) -> Reading:
        deployed, declared = await asyncio.gather(
            environment.deployed(with_settings=with_settings),
            environment.declared() if ask_program else environment.recorded(with_settings=with_settings),
        )
        objects = {name: found.record.object_name for name, found in declared.classes.items()}
        names = matched({name: found.side.object_name for name, found in deployed.items()}, objects)
        renamed = {names[name]: found for name, found in deployed.items()}
        return cls(environment, declared, renamed, await environment.pins(), now, ask_program)

    @property
    def name(self) -> str:
        return self.environment.name

    @property
    def is_merged(self) -> bool:
        return any(found.is_merged for found in self.deployed.values())

    def pinned(self, name: str) -> ImageSet | None:
        """None also for a damaged pin, which is named where it is used."""
        with suppress(NodeClassError):
            return read_pin(self.pins[name], repair="").as_image_set() if name in self.pins else None
        return None

    async def prepared(self, name: str) -> tuple[SelectionSettings, Scope]:
        """As the next update would have them."""
        declared = self.declared.classes[name]
        if not declared.settings and declared.problems:
            raise NodeClassError(*declared.problems)
        if not declared.settings:
            raise NodeClassError.of(
                "",
                f"its images cannot be told while {', '.join(declared.unknown) or 'a setting'} has no value",
                "Deploy what it comes from first, with a targeted update.",
                code="value-unknown",
            )
        scope = Scope(
            await self.environment.catalogue(declared.record),
            self.now,
            declared.kubernetes_version,
            declared.cluster_name,
            pin=(self.pins[name] or {}) if name in self.pins else None,
            require_pin=self.declared.require_pins and not declared.record.follows,
            repair=f"run `{self.environment.pin_command(name)}`",
            release_option="--release",
            pins_required_by=f"{self.name} requires pins",
            blocks=self.environment.blocks,
        )
        return (await fill_placeholders(declared.settings, scope)).under(scope.blocks), scope

    async def planned(self, name: str, settings: SelectionSettings, scope: Scope) -> tuple[Planned, list[Finding]]:
        """With every check of the next update that these settings allow."""
        declared = self.declared.classes[name]
        if isinstance(settings, ClassSettings) and declared.is_whole:
            plan = await plan_class(name, settings, scope)
            return planned_class(declared.record, plan), list(plan.notices)
        selection = await select(settings, scope)
        notices = [
            *selection.notices,
            *(check_images(settings, selection) if isinstance(settings, ClassSettings) else ()),
        ]
        return Planned(planned_images(declared.record, selection)), notices

    async def check_account(self, name: str, scope: Scope) -> None:
        """A fleet spans accounts, and the shell's credentials are those of one."""
        current = self.deployed[name].current if name in self.deployed else None
        region, account = await scope.catalogue.region(), await scope.catalogue.account()
        if current and ((current.region or region) != region or (current.account or account) != account):
            message = f"was deployed in {current.region} for account {current.account}, not in {await scope.place()}"
            raise NodeClassError.of("", message, "Use that account's credentials.", code="wrong-account")

    def about(self, name: str, findings: Iterable[Finding]) -> list[Finding]:
        """Under the class's name, and without its secrets. Its own problems have none any more."""
        found = self.declared.classes.get(name)
        return placed(name, (found.secrets.conceal(f) if found and f not in found.problems else f for f in findings))

    @contextmanager
    def concerning(self, name: str) -> Iterator[None]:
        try:
            yield
        except NodeClassError as error:
            raise NodeClassError(*self.about(name, error.problems)) from None


def planned_images(record: ClassRecord, selection: Selection) -> Side:
    return Side(
        selection.images,
        object_name=record.object_name,
        alias=selection.settings.emit == "alias",
        delivery=record.delivery,
        pinned=selection.pinned or bool(record.follows),
    )


def planned_class(record: ClassRecord, plan: ClassPlan) -> Planned:
    side = replace(
        planned_images(record, plan.selection),
        node_settings=node_settings(plan.manifest, plan.public_key),
        first_digests=node_settings_v1(plan.manifest, plan.public_key),
    )
    return Planned(side, plan.manifest)


def matched(old: Mapping[str, str | None], new: Mapping[str, str | None]) -> dict[str, str]:
    """Each old class's new name, from the object names of both. A cluster knows a class by its object alone.

    A class whose object is gone keeps its name, unless another has taken that.
    """
    stays = {name for name, object_name in old.items() if name in new and new[name] == object_name}
    free: dict[str | None, list[str]] = {}
    for name in sorted(new.keys() - stays):
        free.setdefault(new[name], []).append(name)
    names = {name: name for name in stays}
    for name in sorted(old.keys() - stays):
        if old[name] and free.get(old[name]):
            names[name] = free[old[name]].pop(0)
    taken = set(names.values())
    return {name: names.get(name) or (f"{name} (object {old[name]})" if name in taken else name) for name in old}
