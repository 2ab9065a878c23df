"""Implements the `Environment` protocol on a Pulumi stack."""

from __future__ import annotations

import asyncio
import json
import os
import shlex
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from nodeclass_provider.adapters.files.local import LocalFiles, state_of_file
from nodeclass_provider.adapters.files.manifests import left_behind, same_file, unwritten
from nodeclass_provider.adapters.files.owner_files import is_retained, owned_by
from nodeclass_provider.adapters.files.text import locate
from nodeclass_provider.adapters.once import Once
from nodeclass_provider.adapters.pulumi.branch import FIELD, former_folders, objects_in_config
from nodeclass_provider.adapters.pulumi.config import NAMESPACE, misspellings_of, read_stack_settings
from nodeclass_provider.adapters.pulumi.config_program import describe_config, files_are_enough, is_config_only
from nodeclass_provider.adapters.pulumi.config_secrets import ConfigSecrets
from nodeclass_provider.adapters.pulumi.merged_stack import (
    MergedStack,
    read_merged,
    record_beside,
    record_from_manifest,
)
from nodeclass_provider.adapters.pulumi.program import Program
from nodeclass_provider.adapters.pulumi.project import Project, short_name
from nodeclass_provider.adapters.pulumi.session import Session
from nodeclass_provider.adapters.pulumi.stack_config import (
    Config,
    Places,
    StackConfig,
    keys_that_decide_images,
    not_opened,
)
from nodeclass_provider.adapters.pulumi.stack_file import PINS_KEY
from nodeclass_provider.adapters.pulumi.state import State
from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.findings import Finding, NodeClassError, or_error, placed, raise_if_any, suggest
from nodeclass_provider.images.catalogue import Catalogue
from nodeclass_provider.lifecycle.environment import (
    DeclaredFile,
    Definitions,
    Depth,
    EnvironmentData,
    EnvironmentInfo,
    FleetSettings,
    ManifestFiles,
    PinsEdit,
    SourceRules,
    StaleFile,
)
from nodeclass_provider.lifecycle.from_config import (
    class_in_code,
    class_in_config,
    exclusions_in,
    hides_selectors,
    releases_in,
)
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.evaluate import ClassDefinition
from nodeclass_provider.secrets import Secrets
from nodeclass_provider.settings.classes import StackSettings
from nodeclass_provider.stored.class_record import ClassRecord
from nodeclass_provider.stored.owners import stack_name, stack_of
from nodeclass_provider.stored.pins import Pin

_BACKEND_SECONDS = 20


class PulumiStack:
    """Reads one stack's config, state and program, each once and only when it is first needed."""

    def __init__(self, session: Session, project: Project, stack: str, member: FleetSettings | None = None) -> None:
        self._member = member or FleetSettings()
        self.stack, self.project = stack, project
        self.config = StackConfig(project, stack, session.pulumi, lambda: session.is_self_managed(project))
        name = self._member.name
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
        self._program = Program(session.pulumi, project.root, stack, session.until)
        self._once = Once(session.until)
        self._is_pulumi_down = False

    async def read(self, depth: Depth, *, decrypt: bool = False) -> EnvironmentData:
        now = self._session.now
        if depth == "pins":
            required = Definitions({}, await self._requires_pins(), is_complete=False)
            return EnvironmentData(self, now, depth, await self._pins(), required)
        if depth == "files":
            declared, _ = await asyncio.gather(self._declared(), self._state())
            return EnvironmentData(self, now, depth, await self._pins(), declared, files=await self._files(declared))
        if depth == "deployed":
            return await self._with_deployed(depth, decrypt)
        data, declared = await asyncio.gather(
            self._with_deployed(depth, decrypt), self._declared() if depth == "program" else self._recorded(decrypt)
        )
        notices = await self._strays(declared) if depth == "config" else []
        files = ManifestFiles(self.project.program_dir, await self._owner(), deploy_branch=data.deploy_branch)
        return replace(data, files=files, notices=notices).with_classes(declared)

    async def _with_deployed(self, depth: Depth, decrypt: bool) -> EnvironmentData:
        deployed = await self._deployed(decrypt)
        return EnvironmentData(
            self,
            self._session.now,
            depth,
            await self._pins(),
            deployed=deployed,
            deploy_branch=await self._deploy_branch(),
            unpulled=(await self._merged()).unpulled,
            link=await or_error(self._link()),
            source_rules=await or_error(self._source_rules(deployed)),
        )

    async def edit_pins(self, pins: Mapping[str, Pin | None]) -> PinsEdit:
        changes = {name: pin.to_plain() if pin else None for name, pin in pins.items()}
        text = self.config.with_pins(changes, await self._pins())
        if self._is_pulumi_down or files_are_enough(self.project, self.config):
            return PinsEdit(self.config.file, text.encode())
        return PinsEdit(self.config.file, text.encode(), lambda: self.config.check_pins(changes))

    def locate(self, path: str) -> Path:
        return locate(path, self.project.program_dir)

    async def _deployed(self, with_settings: bool = False) -> Mapping[str, ClassState]:
        return await self._once.get(("deployed", with_settings), lambda: self._read_deployed(with_settings))

    async def _read_deployed(self, with_settings: bool) -> Mapping[str, ClassState]:
        state, merged = await asyncio.gather(self._state(), self._merged())
        if await self._deploy_branch():
            objects = {found.object_name for found in merged.classes.values()}
            others = {n: c for n, c in state.deployed.items() if not (_path_of(c) or c.object_name in objects)}
            return dict(sorted({**others, **merged.classes}.items()))
        if with_settings and state.is_sealed("digests", "nodeSettings"):
            state = await self._state(decrypt=True)
        return {name: replace(found, file=self._file(_path_of(found))) for name, found in state.deployed.items()}

    async def _merged(self) -> MergedStack:
        async def read() -> MergedStack:
            if not (branch := await self._deploy_branch()):
                return MergedStack()
            config = await self._config_or_written()
            stack = read_stack_settings({**config.values, FIELD: branch}, self.project.name)
            merged = read_merged(
                self._session, self.project, stack, await self._owner(), config.values.get("aws:region")
            )
            if not (merged.classes or await self._manifest_folders()):
                hint = "Set nodeclass:manifestDir, or remove this."
                raise NodeClassError.of(FIELD, "is set, but the stack writes no manifest", hint, code="history-unknown")
            self._tell(merged.notices)
            return merged

        return await self._once.get("merged", read)

    def _tell(self, notices: Iterable[Finding]) -> None:
        self._session.branches.notices.extend(placed(self.info.name, notices))

    @cached_property
    def _deploys_from_git(self) -> bool:
        """Whether the stack's own files set a deploy branch. Its manifests can then be read without Pulumi."""
        return bool(self._written(FIELD))

    def _written(self, key: str) -> str:
        """Return a setting as the stack's files have it, or "" if they lack it or cannot be read."""
        with suppress(NodeClassError):
            return self.config.written().values.get(key, "").strip()
        return ""

    async def _declared(self) -> Definitions:
        self.config.written()  # Pulumi's own complaint about a file would not name the cause.

        async def describe() -> Definitions:
            if is_config_only(self.config):
                owner = await self._owner()
                return await describe_config(self._session, self.project, owner, self._config, self._deployed)
            return await self._program.describe(self._session.purpose, await self.config.untouched())

        return self._with_files(await self._once.get("program", describe))

    def _with_files(self, declared: Definitions) -> Definitions:
        classes = {
            name: replace(found, file=self._file(found.record.delivery.file))
            for name, found in declared.classes.items()
        }
        return replace(declared, classes=classes)

    async def _recorded(self, with_settings: bool) -> Definitions:
        async def read() -> Definitions:
            declared = self._with_files(await self._read_recorded(with_settings))
            known = [self.locate(file) for found in declared.classes.values() if (file := found.record.delivery.file)]
            others = unwritten(await self._manifest_folders(), await self._owner(), known)
            return replace(
                declared, other_files=list(filter(None, (self._file(self._relative(path)) for path in others)))
            )

        return await self._once.get(("recorded", with_settings), read)

    async def _read_recorded(self, with_settings: bool) -> Definitions:
        config, _ = await asyncio.gather(self._config(), self._state())
        if keys_that_decide_images(config.sealed) or (
            with_settings and any(key.startswith(NAMESPACE) for key in config.sealed)
        ):
            config = await self._config(decrypt=True)
        if unknown := keys_that_decide_images(config.unknown):
            problems = [not_opened(key) for key in unknown]
            records = {name: found.record or ClassRecord(name=name) for name, found in (await self._deployed()).items()}
            unread = {name: ClassDefinition(record, problems=problems) for name, record in records.items()}
            return Definitions(unread, problems=() if unread else problems, is_complete=False)
        secrets = ConfigSecrets(config.values, config.secret_keys - config.sealed.keys(), self.config.file)
        try:
            stack = read_stack_settings(config.values, self.project.name)
        except NodeClassError as error:
            return Definitions({}, problems=secrets.of_stack.conceal_all(error).problems, is_complete=False)

        files, classes = LocalFiles(self.project.program_dir), dict[str, ClassDefinition]()
        records = await self._records(stack.classes)
        for name, raw in stack.classes.items():
            if (record := records.get(name)) is None or record.in_code is None:
                found = class_in_config(name, stack, files, record, is_sealed=config.lacks_part_of(name))
                hidden = secrets.of_class(name, raw, from_config=True)
                told = found.record.model_copy(update={"secret_selectors": hides_selectors(hidden)})
                classes[name] = _with_secrets(replace(found, record=told), hidden)
        for name, record in records.items():
            if record.in_code is not None:
                hidden = secrets.of_class(name, record.in_code, from_config=False) | record.secrets
                classes[name] = _with_secrets(class_in_code(record, stack, files), hidden)

        declared = Definitions(
            classes,
            stack.require_pins,
            is_complete=bool(stack.classes) and not any(c.unchecked for c in classes.values()),
        )
        objects = {found.record.object_name for found in classes.values()}
        deployed = await self._deployed()
        if older := {
            name: found.object_name
            for name, found in deployed.items()
            if name not in (*classes, *records) and (not found.object_name or found.object_name not in objects)
        }:
            declared = await self._with_older(declared, older)
            return await self._with_classes_from_manifests(declared, older, stack)
        return declared

    async def _records(self, in_config: Collection[str]) -> dict[str, ClassRecord]:
        """Return what the program last declared, by class: from owner files under a deploy branch, else from state."""
        state, on_git = await self._state(), bool(await self._deploy_branch())
        names = [name for name, found in state.deployed.items() if not (on_git and _path_of(found))]
        if state.is_sealed("record") and any(not state.deployed[n].record for n in names if n not in in_config):
            state = await self._state(decrypt=True)
        records = {name: record for name in names if (record := state.deployed[name].record)}
        if not on_git:
            return records
        # The working tree's owner files are of the code that is checked out, so they come last and win.
        on_disk = unwritten(await self._manifest_folders(), await self._owner(), [])
        described = [found.record for found in (await self._merged()).classes.values()]
        described += [record_beside(path, self._relative(path)) for path in on_disk]
        by_object = {record.object_name: record for record in described if record and record.settings}
        return records | {record.name: record for record in by_object.values()}

    async def _with_classes_from_manifests(
        self, declared: Definitions, names: Iterable[str], stack: StackSettings
    ) -> Definitions:
        """Add the merged classes in code that neither an owner file nor the program could describe."""
        merged, branch = (await self._merged()).classes, await self._deploy_branch()
        if not branch or not (declared.problems or self._is_pulumi_down):
            return declared
        known = {found.record.object_name for found in declared.classes.values()}
        known.update(objects_in_config(branch, self.project, self.stack))
        classes = dict(declared.classes)
        for name in names:
            if (
                name in merged
                and merged[name].object_name not in known
                and (record := record_from_manifest(name, merged[name]))
            ):
                classes[name] = class_in_code(record, stack, LocalFiles(self.project.program_dir))
        return replace(declared, classes=classes, is_complete=False)

    async def _with_older(self, declared: Definitions, objects: Mapping[str, str | None]) -> Definitions:
        """Add the classes that state has no record of, by asking the program. Release 0.1.0 stored none."""
        if self._is_pulumi_down:
            return replace(declared, is_complete=False)
        asked = await self._declared()
        # What planning met with the present pin is for the command to find again.
        found = {
            n: replace(c, problems=() if c.settings else c.problems)
            for n, c in asked.classes.items()
            if n in objects or (c.record.object_name or "") in objects.values()
        }
        return replace(
            declared, classes={**declared.classes, **found}, problems=asked.problems, is_complete=asked.is_complete
        )

    async def _pins(self) -> Mapping[str, object]:
        config = await self._config_or_written()
        pins = self.config.pins_in(config)
        if PINS_KEY in config.unknown:
            raise NodeClassError(not_opened(PINS_KEY))
        return self.config.pins_in(await self._config(decrypt=True)) if PINS_KEY in config.sealed else pins

    async def catalogue(self, record: ClassRecord) -> Catalogue:
        if "program" in self._once and (of_program := await self._program.catalogue(record)):
            return of_program
        from nodeclass_provider.adapters.pulumi.aws_access import StackAccounts

        config = await self._config(decrypt=bool(keys_that_decide_images((await self._config()).sealed)))
        raise_if_any(not_opened(key) for key in config.unknown if key.startswith("aws:"))
        values = {k: str(self.locate(v)) if k == "aws:customCaBundle" else v for k, v in config.values.items()}
        accounts = StackAccounts(values, self._session.catalogues)
        own = accounts.connect(record.access, has_aws_provider=record.has_aws_provider)[1]
        if self._is_pulumi_down or await self._has_the_credentials(own, record):
            return own
        await self._declared()
        return await self._program.catalogue(record) or own

    async def _has_the_credentials(self, catalogue: Catalogue, record: ClassRecord) -> bool:
        """Return whether the shell's credentials fit the class. ESC or the program's code may give it others."""
        # `render` reads no deploy branch, and has asked the program by now.
        on_git = "merged" in self._once and await self._deploy_branch()
        deployed = (await self._deployed() if on_git else (await self._state()).deployed).get(record.name)
        try:
            account = await catalogue.account()
        except NodeClassError as error:
            return not {"no-credentials", "no-region", "account-not-allowed"} & set(error.codes)
        return not deployed or deployed.current.account in (None, account)

    async def _strays(self, declared: Definitions) -> list[Finding]:
        """Name the manifests that an update wrote, and was killed before state knew."""
        if await self._deploy_branch():
            return []  # There state need never know of a file, and `render --check` finds the strays.
        wanted = [self.locate(file) for found in declared.classes.values() if (file := found.record.delivery.file)]
        known = [self.locate(path) for path in (await self._state()).files]
        return left_behind(await self._manifest_folders(), await self._owner(), wanted, lambda: known)

    async def _manifest_folders(self) -> list[Path]:
        """Return where the stack writes manifests now, and where it has before."""
        folder = (await self._config_or_written()).values.get("nodeclass:manifestDir", "").strip()
        folders = [self.locate(folder)] if folder else []
        folders += [self.locate(path).parent for path in (await self._state()).files]
        if await self._deploy_branch():
            with suppress(NodeClassError):  # A copy without git can still be rendered.
                folders += former_folders(self.project, await self._owner())
        return folders

    async def _why_kept(self, manifest: Path) -> str | None:
        """Return why an update would keep this manifest, which the preview did not declare, or None if it would not."""
        state, skipped = await self._state(), (await self._declared()).skipped_callbacks
        if is_retained(manifest) or any(same_file(self.locate(path), manifest) for path in state.retained):
            return "its resource had retain_on_delete"
        is_in_state = any(same_file(self.locate(path), manifest) for path in state.files)
        if not (is_in_state or state.is_empty or await self._deploy_branch()):
            return "it is not in the stack's state, and may have been retained"
        if skipped:
            return "the preview skipped an `apply` whose input is unknown, and the class may be declared there"
        if skipped is None and not await self._was_in_config(manifest):
            return "only an update can tell whether the program still declares it"
        return None

    async def _was_in_config(self, manifest: Path) -> bool:
        """Return whether the manifest is known to be that of a class in config, which no callback declares."""
        for found in (await self._state()).deployed.values():
            if found.record and (path := _path_of(found)) and same_file(self.locate(path), manifest):
                return found.record.in_code is None
        objects = [found.record.object_name for found in (await self._declared()).classes.values()]
        branch = await self._deploy_branch()
        return manifest.stem in objects or bool(
            branch and manifest.stem in objects_in_config(branch, self.project, self.stack)
        )

    async def _files(self, declared: Definitions) -> ManifestFiles:
        wanted = [self.locate(path) for path in declared.files]
        owner = next((stack_of(file.owner) for file in declared.files.values()), None) or await self._owner()
        folders = [*await self._manifest_folders(), *(path.parent for path in wanted)]
        stale = {
            path: StaleFile(mark, await self._why_kept(path) if path.exists() else None)
            for path, mark in unwritten(folders, owner, wanted).items()
        }
        in_state = {path: DeclaredFile(mark, text) for path, (text, mark) in (await self._state()).written.items()}
        return ManifestFiles(self.project.program_dir, owner, in_state, stale, await self._deploy_branch())

    async def _deploy_branch(self) -> str | None:
        return await self._setting(FIELD) or None

    async def _requires_pins(self) -> bool:
        if not (await self._pins() or self.config.file.exists()):
            hint = suggest(self.stack, self.project.configured_stacks())
            raise NodeClassError.of("--stack", f"{self.config.file} does not exist", hint, code="no-such-stack")
        return (await self._config_or_written()).values.get("nodeclass:requirePins", "").lower() == "true"

    async def _link(self) -> ClusterLink:
        own = self._member.link
        return own if own.context else replace(own, context=await self._setting("nodeclass:kubeContext") or None)

    def _relative(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.project.program_dir)).as_posix()

    async def _owner(self) -> str:
        """Return this stack's name as owner files spell it."""
        organisation = self.stack.partition("/")[0] if "/" in self.stack else ""
        own = stack_name(organisation, self.project.name, short_name(self.stack))
        if self._deploys_from_git:
            folder = self._written("nodeclass:manifestDir")
            marks = list(owned_by(self.locate(folder), own).values()) if folder and not organisation else []
        else:
            deliveries = (found.delivery for found in (await self._state()).deployed.values())
            marks = [delivery.owner for delivery in deliveries if delivery and delivery.owner]
        return stack_of(marks[0]) if marks else own

    async def _state(self, *, decrypt: bool = False) -> State:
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
            if has_folder and is_config_only(self.config):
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
        self._is_pulumi_down = True
        cause = error.problems[0]
        self._tell([Finding.warning("", f"{what}: {' '.join(cause.message.split())}", code=cause.code)])

    async def _source_rules(self, deployed: Mapping[str, ClassState]) -> SourceRules:
        """Return what a promotion from this stack must respect. The key is needed only for `exclude`."""

        def hiding_exclude(places: Places) -> list[str]:
            depths = {"nodeclass:defaults": 0, "nodeclass:classes": 1}
            return [
                key
                for key, depth in depths.items()
                if any(at[depth : depth + 1] in ((), ("exclude",)) for at in places.get(key, ()))
            ]

        config = await self._config_or_written()
        if hiding_exclude(config.sealed):
            config = await self._config(decrypt=True)
        raise_if_any(map(not_opened, hiding_exclude(config.unknown)))
        try:
            settings = read_stack_settings(config.values, self.project.name)
            records = {name: found.record for name, found in deployed.items()}
            return SourceRules(exclusions_in(settings, records), releases_in(settings))
        except NodeClassError as error:
            secrets = ConfigSecrets(config.values, config.secret_keys - config.sealed.keys(), self.config.file)
            raise NodeClassError(*placed(self.config.file.name, secrets.of_stack.conceal_all(error).problems)) from None

    async def _setting(self, key: str) -> str:
        """Return one plain setting, or "" where it is unset, whatever is wrong with the others."""
        config = await self._config_or_written()
        if key in config.sealed:
            config = await self._config(decrypt=True)
        if key in config.unknown:
            raise NodeClassError(not_opened(key))
        if key not in config.values:
            raise_if_any(misspellings_of(key, config.values, self.project.name))
        return config.values.get(key, "").strip()

    async def _config(self, *, decrypt: bool = False) -> Config:
        async def read() -> Config:
            on_git = self._deploys_from_git and not self.config.imports_environments
            in_a_hurry = on_git and (self._session.incident or self._session.only_looks)
            if not decrypt and (in_a_hurry or files_are_enough(self.project, self.config)):
                return self.config.written()
            # Asking Pulumi would double the processes of a fleet's status.
            may_skip = self._session.only_looks and not (decrypt or self.config.imports_environments)
            if may_skip and await self._session.is_self_managed(self.project):
                return self.config.written()
            try:
                return await self.config.read(decrypt=decrypt)
            except NodeClassError as error:
                if decrypt or not (self._deploys_from_git and self._session.incident):
                    raise
                self._go_on_without_pulumi("its ESC environments were not read, so only its own files count", error)
                return self.config.written()

        return await self._once.get(("config", decrypt), read)

    async def _config_or_written(self) -> Config:
        """Fall back on the files where Pulumi cannot be asked, unless ESC may add to them."""
        try:
            return await self._config()
        except NodeClassError as error:
            if self.config.imports_environments and error.codes != ["tool-missing"]:
                raise
            return self.config.written()

    def _file(self, path: str | None) -> ClassState | None:
        return state_of_file(self.locate(path), place=path) if path else None


def _with_secrets(found: ClassDefinition, secrets: Secrets) -> ClassDefinition:
    return replace(found, secrets=secrets, problems=[secrets.conceal(problem) for problem in found.problems])


def _path_of(deployed: ClassState) -> str | None:
    return deployed.delivery.file if deployed.delivery else None
