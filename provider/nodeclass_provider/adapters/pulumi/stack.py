"""Implements the `Environment` protocol on a Pulumi stack."""

from __future__ import annotations

import asyncio
import os
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from nodeclass_provider.adapters.once import Once
from nodeclass_provider.adapters.pulumi.config import read_stack_settings
from nodeclass_provider.adapters.pulumi.config_program import files_are_enough
from nodeclass_provider.adapters.pulumi.config_secrets import ConfigSecrets
from nodeclass_provider.adapters.pulumi.project import Project
from nodeclass_provider.adapters.pulumi.recorded_classes import recorded_classes
from nodeclass_provider.adapters.pulumi.session import Session
from nodeclass_provider.adapters.pulumi.stack_config import Places, not_opened
from nodeclass_provider.adapters.pulumi.stack_file import PINS_KEY
from nodeclass_provider.adapters.pulumi.stack_manifests import manifest_files, stray_warnings
from nodeclass_provider.adapters.pulumi.stack_reader import StackReader
from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.findings import NodeClassError, or_error, placed, raise_if_any, suggest
from nodeclass_provider.images.catalogue import Catalogue
from nodeclass_provider.lifecycle.environment import (
    Definitions,
    Depth,
    EnvironmentData,
    EnvironmentInfo,
    FleetSettings,
    ManifestFiles,
    PinsEdit,
    SourceRules,
)
from nodeclass_provider.lifecycle.from_config import exclusions_in, releases_in
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.stored.class_record import ClassRecord
from nodeclass_provider.stored.pins import Pin


class PulumiStack:
    """A stack as the commands see it."""

    def __init__(self, session: Session, project: Project, stack: str, member: FleetSettings | None = None) -> None:
        self._member = member or FleetSettings()
        self.stack, self.project = stack, project
        name = self._member.name
        self._reader = StackReader(session, project, stack, name or stack)
        self.config = self._reader.stack_file
        folder = os.path.relpath(project.root) if name else os.curdir
        elsewhere = ["--cwd", folder] if folder != os.curdir else []
        self.info = EnvironmentInfo(
            name or stack,
            "--env" if name else "--stack",
            "pulumi",
            project.root,
            stack,
            deploy_command=shlex.join(["pulumi", "up", *elsewhere, "--stack", stack]),
            pins_file=os.path.relpath(self.config.file) if name else self.config.file.name,
            blocks=self._member.blocks,
            inputs=[project.file, self.config.file],
        )
        self._session = session
        self._once = Once(session.until)

    async def read(self, depth: Depth, *, decrypt: bool = False) -> EnvironmentData:
        now = self._session.now
        if depth == "pins":
            required = Definitions({}, await self._requires_pins(), is_complete=False)
            return EnvironmentData(self, now, depth, await self._pins(), required)
        if depth == "files":
            declared, _ = await asyncio.gather(self._reader.declared(), self._reader.state())
            return EnvironmentData(
                self, now, depth, await self._pins(), declared, files=await manifest_files(self._reader, declared)
            )
        if depth == "deployed":
            return await self._with_deployed(depth, decrypt)
        data, declared = await asyncio.gather(
            self._with_deployed(depth, decrypt),
            self._reader.declared() if depth == "program" else self._recorded(decrypt),
        )
        notices = await stray_warnings(self._reader, declared) if depth == "config" else []
        owner, read_earlier = await self._reader.owner(), await self._reader.earlier_images()
        files = ManifestFiles(self.project.program_dir, owner, read_earlier=read_earlier)
        return replace(data, files=files, notices=notices).with_classes(declared)

    async def _with_deployed(self, depth: Depth, decrypt: bool) -> EnvironmentData:
        deployed = await self._reader.deployed(decrypt)
        return EnvironmentData(
            self,
            self._session.now,
            depth,
            await self._pins(),
            deployed=deployed,
            deploy_branch=await self._reader.deploy_branch(),
            unpulled=(await self._reader.merged()).unpulled,
            link=await or_error(self._link()),
            source_rules=await or_error(self._source_rules(deployed)),
        )

    async def edit_pins(self, pins: Mapping[str, Pin | None]) -> PinsEdit:
        changes = {name: pin.to_plain() if pin else None for name, pin in pins.items()}
        text = self.config.with_pins(changes, await self._pins())
        if self._reader.is_pulumi_down or files_are_enough(self.project, self.config):
            return PinsEdit(self.config.file, text.encode())
        return PinsEdit(self.config.file, text.encode(), lambda: self.config.check_pins(changes))

    def locate(self, path: str) -> Path:
        return self._reader.locate(path)

    async def catalogue(self, record: ClassRecord) -> Catalogue:
        return await self._reader.catalogue(record)

    async def _recorded(self, with_settings: bool) -> Definitions:
        return await self._once.get(with_settings, lambda: recorded_classes(self._reader, with_settings))

    async def _pins(self) -> Mapping[str, object]:
        config = await self._reader.config_or_written()
        pins = self.config.pins_in(config)
        if PINS_KEY in config.unknown:
            raise NodeClassError(not_opened(PINS_KEY))
        return self.config.pins_in(await self._reader.config(decrypt=True)) if PINS_KEY in config.sealed else pins

    async def _requires_pins(self) -> bool:
        if not (await self._pins() or self.config.file.exists()):
            hint = suggest(self.stack, self.project.configured_stacks())
            raise NodeClassError.of("--stack", f"{self.config.file} does not exist", hint, code="no-such-stack")
        return (await self._reader.config_or_written()).values.get("nodeclass:requirePins", "").lower() == "true"

    async def _link(self) -> ClusterLink:
        own = self._member.link
        return own if own.context else replace(own, context=await self._reader.setting("nodeclass:kubeContext") or None)

    async def _source_rules(self, deployed: Mapping[str, ClassState]) -> SourceRules:
        """Return what a promotion from this stack must respect. The key is needed only for `exclude`."""

        def hiding_exclude(places: Places) -> list[str]:
            depths = {"nodeclass:defaults": 0, "nodeclass:classes": 1}
            return [
                key
                for key, depth in depths.items()
                if any(at[depth : depth + 1] in ((), ("exclude",)) for at in places.get(key, ()))
            ]

        config = await self._reader.config_or_written()
        if hiding_exclude(config.sealed):
            config = await self._reader.config(decrypt=True)
        raise_if_any(map(not_opened, hiding_exclude(config.unknown)))
        try:
            settings = read_stack_settings(config.values, self.project.name)
            records = {name: found.record for name, found in deployed.items()}
            return SourceRules(exclusions_in(settings, records), releases_in(settings, records))
        except NodeClassError as error:
            secrets = ConfigSecrets(config.values, config.secret_keys - config.sealed.keys(), self.config.file)
            raise NodeClassError(*placed(self.config.file.name, secrets.of_stack.conceal_all(error).problems)) from None
