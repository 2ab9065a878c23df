"""Reads a stack's config, state, deploy branch and program, each once and only when it is first needed."""

from __future__ import annotations

import asyncio
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from nodeclass_provider.adapters.files.local import state_of_file
from nodeclass_provider.adapters.files.owner_files import owned_by
from nodeclass_provider.adapters.files.text import locate
from nodeclass_provider.adapters.once import Once
from nodeclass_provider.adapters.pulumi.branch import FIELD, EarlierImagesReader, objects_in_config
from nodeclass_provider.adapters.pulumi.config import misspellings_of, read_stack_settings
from nodeclass_provider.adapters.pulumi.config_program import describe_config, files_are_enough, is_config_only
from nodeclass_provider.adapters.pulumi.merged_stack import MergedStack, read_merged
from nodeclass_provider.adapters.pulumi.program import Program
from nodeclass_provider.adapters.pulumi.project import Project, short_name
from nodeclass_provider.adapters.pulumi.session import Session
from nodeclass_provider.adapters.pulumi.stack_config import Config, StackConfig, keys_that_decide_images, not_opened
from nodeclass_provider.adapters.pulumi.state import State
from nodeclass_provider.findings import Finding, NodeClassError, placed, raise_if_any
from nodeclass_provider.images.catalogue import Catalogue
from nodeclass_provider.lifecycle.environment import Definitions
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.stored.class_record import ClassRecord
from nodeclass_provider.stored.owners import stack_name, stack_of

_BACKEND_SECONDS = 20


class StackReader:
    """Reads the parts of one stack. `name` is the stack as its user calls it."""

    def __init__(self, session: Session, project: Project, stack: str, name: str) -> None:
        self.stack, self.project = stack, project
        self.stack_file = StackConfig(project, stack, session.pulumi, lambda: session.is_self_managed(project))
        self.is_pulumi_down = False
        """Whether Pulumi has failed, and the command goes on with git alone."""
        self._session, self._name = session, name
        self._program = Program(session.pulumi, project.root, stack, session.until)
        self._once = Once(session.until)

    async def config(self, *, decrypt: bool = False) -> Config:
        async def read() -> Config:
            on_git = self._deploys_from_git and not self.stack_file.imports_environments
            in_a_hurry = on_git and (self._session.incident or self._session.only_looks)
            if not decrypt and (in_a_hurry or files_are_enough(self.project, self.stack_file)):
                return self.stack_file.written()
            # Asking Pulumi would double the processes of a fleet's status.
            may_skip = self._session.only_looks and not (decrypt or self.stack_file.imports_environments)
            if may_skip and await self._session.is_self_managed(self.project):
                return self.stack_file.written()
            try:
                return await self.stack_file.read(decrypt=decrypt)
            except NodeClassError as error:
                if decrypt or not (self._deploys_from_git and self._session.incident):
                    raise
                self._go_on_without_pulumi("its ESC environments were not read, so only its own files count", error)
                return self.stack_file.written()

        return await self._once.get(("config", decrypt), read)

    async def config_or_written(self) -> Config:
        """Fall back on the files where Pulumi cannot be asked, unless ESC may add to them."""
        try:
            return await self.config()
        except NodeClassError as error:
            if self.stack_file.imports_environments and error.codes != ["tool-missing"]:
                raise
            return self.stack_file.written()

    async def setting(self, key: str) -> str:
        """Return one plain setting, or "" where it is unset, whatever is wrong with the others."""
        config = await self.config_or_written()
        if key in config.sealed:
            config = await self.config(decrypt=True)
        if key in config.unknown:
            raise NodeClassError(not_opened(key))
        if key not in config.values:
            raise_if_any(misspellings_of(key, config.values, self.project.name))
        return config.values.get(key, "").strip()

    def _written(self, key: str) -> str:
        """Return a setting as the stack's files have it, or "" if they lack it or cannot be read."""
        with suppress(NodeClassError):
            return self.stack_file.written().values.get(key, "").strip()
        return ""

    async def deploy_branch(self) -> str | None:
        return await self.setting(FIELD) or None

    @cached_property
    def _deploys_from_git(self) -> bool:
        """Whether the stack's own files set a deploy branch. Its manifests can then be read without Pulumi."""
        return bool(self._written(FIELD))

    async def owner(self) -> str:
        """Return this stack's name as owner files spell it."""
        organisation = self.stack.partition("/")[0] if "/" in self.stack else ""
        own = stack_name(organisation, self.project.name, short_name(self.stack))
        if self._deploys_from_git:
            folder = self._written("nodeclass:manifestDir")
            marks = list(owned_by(self.locate(folder), own).values()) if folder and not organisation else []
        else:
            deliveries = (found.delivery for found in (await self.state()).deployed.values())
            marks = [delivery.owner for delivery in deliveries if delivery and delivery.owner]
        return stack_of(marks[0]) if marks else own

    async def state(self, *, decrypt: bool = False) -> State:
        async def export(seconds: float | None = None) -> State:
            arguments = ("stack", "export", *(["--show-secrets"] if decrypt else ()))
            # Left to its defaults, Go spends about a third of so short a run on collecting garbage.
            lazier = {"GOGC": os.environ.get("GOGC", "400")}
            text = await self._session.pulumi.run(
                self.project.root, self.stack, *arguments, variables=lazier, seconds=seconds
            )
            return State(json.loads(text))

        async def export_if_possible() -> State:
            # With this setting, every class in config has a manifest.
            has_folder = bool(self._written("nodeclass:manifestDir"))
            if has_folder and is_config_only(self.stack_file):
                return State({})
            try:
                return await export(_BACKEND_SECONDS if self._session.incident else None)
            except NodeClassError as error:
                if not (self._session.incident or has_folder):
                    raise
                self._go_on_without_pulumi("its state was not read, so any class without a manifest is left out", error)
                return State({})

        return await self._once.get(("state", decrypt), export_if_possible if self._deploys_from_git else export)

    def _go_on_without_pulumi(self, what: str, error: NodeClassError) -> None:
        self.is_pulumi_down = True
        cause = error.problems[0]
        self._tell([Finding.warning("", f"{what}: {' '.join(cause.message.split())}", code=cause.code)])

    def _tell(self, notices: Iterable[Finding]) -> None:
        self._session.branches.notices.extend(placed(self._name, notices))

    async def deployed(self, with_settings: bool = False) -> Mapping[str, ClassState]:
        return await self._once.get(("deployed", with_settings), lambda: self._read_deployed(with_settings))

    async def _read_deployed(self, with_settings: bool) -> Mapping[str, ClassState]:
        state, merged = await asyncio.gather(self.state(), self.merged())
        if await self.deploy_branch():
            objects = {found.object_name for found in merged.classes.values()}
            others = {n: c for n, c in state.deployed.items() if not (path_of(c) or c.object_name in objects)}
            return dict(sorted({**others, **merged.classes}.items()))
        if with_settings and state.is_sealed("digests", "nodeSettings"):
            state = await self.state(decrypt=True)
        return {name: replace(found, file=self.file(path_of(found))) for name, found in state.deployed.items()}

    async def merged(self) -> MergedStack:
        async def read() -> MergedStack:
            if not (branch := await self.deploy_branch()):
                return MergedStack()
            config = await self.config_or_written()
            stack = read_stack_settings({**config.values, FIELD: branch}, self.project.name)
            merged = read_merged(
                self._session, self.project, stack, await self.owner(), config.values.get("aws:region")
            )
            if not (merged.classes or await self.manifest_folders()):
                hint = "Set nodeclass:manifestDir, or remove this."
                raise NodeClassError.of(FIELD, "is set, but the stack writes no manifest", hint, code="history-unknown")
            self._tell(merged.notices)
            return merged

        return await self._once.get("merged", read)

    async def objects_in_merged_config(self) -> list[str]:
        """Return the object names of the classes in the stack's config on its deploy branch, if it has one."""
        branch = await self.deploy_branch()
        return objects_in_config(self._session.branches, branch, self.project, self.stack) if branch else []

    async def earlier_images(self) -> EarlierImagesReader | None:
        async def reader() -> EarlierImagesReader | None:
            branch = await self.deploy_branch()
            return EarlierImagesReader(branch, self.project.program_dir, self._session.branches) if branch else None

        return await self._once.get("earlier", reader)

    async def declared(self) -> Definitions:
        self.stack_file.written()  # Pulumi's own complaint about a file would not name the cause.

        async def describe() -> Definitions:
            if is_config_only(self.stack_file):
                owner = await self.owner()
                return await describe_config(self._session, self.project, owner, self.config, self.deployed)
            return await self._program.describe(self._session.purpose, await self.stack_file.untouched())

        return self.with_files(await self._once.get("program", describe))

    def with_files(self, declared: Definitions) -> Definitions:
        classes = {
            name: replace(found, file=self.file(found.record.delivery.file)) for name, found in declared.classes.items()
        }
        return replace(declared, classes=classes)

    async def manifest_folders(self) -> list[Path]:
        """Return where the stack writes manifests now, and where it has before."""
        folder = (await self.config_or_written()).values.get("nodeclass:manifestDir", "").strip()
        folders = [self.locate(folder)] if folder else []
        folders += [self.locate(path).parent for path in (await self.state()).files]
        if await self.deploy_branch():
            with suppress(NodeClassError):  # A copy without git can still be rendered.
                clone = self._session.branches.clone_at(self.project.program_dir)
                folders += clone.former_folders(self.project, await self.owner())
        return folders

    def file(self, path: str | None) -> ClassState | None:
        return state_of_file(self.locate(path), place=path) if path else None

    def relative(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.project.program_dir)).as_posix()

    def locate(self, path: str) -> Path:
        return locate(path, self.project.program_dir)

    async def catalogue(self, record: ClassRecord) -> Catalogue:
        if of_program := self._program.catalogue(record):
            return of_program
        from nodeclass_provider.adapters.pulumi.aws_access import StackAccounts

        config = await self.config(decrypt=bool(keys_that_decide_images((await self.config()).sealed)))
        raise_if_any(not_opened(key) for key in config.unknown if key.startswith("aws:"))
        values = {k: str(self.locate(v)) if k == "aws:customCaBundle" else v for k, v in config.values.items()}
        accounts = StackAccounts(values, self._session.catalogues)
        own = accounts.connect(record.access, has_aws_provider=record.has_aws_provider)[1]
        if self.is_pulumi_down or await self._has_the_credentials(own, record):
            return own
        await self.declared()
        return self._program.catalogue(record) or own

    async def _has_the_credentials(self, catalogue: Catalogue, record: ClassRecord) -> bool:
        """Return whether the shell's credentials fit the class. ESC or the program's code may give it others."""
        # `render` reads no deploy branch, and has asked the program by now.
        on_git = "merged" in self._once and await self.deploy_branch()
        deployed = (await self.deployed() if on_git else (await self.state()).deployed).get(record.name)
        try:
            account = await catalogue.account()
        except NodeClassError as error:
            return not {"no-credentials", "no-region", "account-not-allowed"} & set(error.codes)
        return not deployed or deployed.current.account in (None, account)


def path_of(deployed: ClassState) -> str | None:
    return deployed.delivery.file if deployed.delivery else None
