"""The environment protocol on a Pulumi stack."""

from __future__ import annotations

import asyncio
import json
import os
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from nodeclass_provider.adapters.files.local import LocalFiles
from nodeclass_provider.adapters.files.manifests import Manifest, left_behind, read_manifest, same_file, unwritten
from nodeclass_provider.adapters.files.owner_files import is_retained
from nodeclass_provider.adapters.files.text import locate
from nodeclass_provider.adapters.processes import watched_scratch
from nodeclass_provider.adapters.pulumi.branch import FIELD, deployed_on, former_folders, objects_in_config
from nodeclass_provider.adapters.pulumi.command import Pulumi
from nodeclass_provider.adapters.pulumi.config import NAMESPACE, misspellings_of, read_stack_settings
from nodeclass_provider.adapters.pulumi.config_secrets import ConfigSecrets
from nodeclass_provider.adapters.pulumi.program import Program
from nodeclass_provider.adapters.pulumi.project import Project, short_name
from nodeclass_provider.adapters.pulumi.stack_config import (
    Config,
    Places,
    StackConfig,
    keys_that_decide_images,
    not_opened,
)
from nodeclass_provider.adapters.pulumi.stack_file import PINS_KEY, PinChanges
from nodeclass_provider.adapters.pulumi.state import State
from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.findings import Finding, NodeClassError, placed, raise_if_any, suggest
from nodeclass_provider.images.catalogue import Catalogue
from nodeclass_provider.lifecycle.environment import Declared, DeclaredClass, Deployed, Membership, Side
from nodeclass_provider.lifecycle.from_config import (
    class_in_code,
    class_in_config,
    exclusions_in,
    hides_selectors,
    releases_in,
)
from nodeclass_provider.lifecycle.manifests import side_of
from nodeclass_provider.lifecycle.merged import with_details
from nodeclass_provider.secrets import Secrets
from nodeclass_provider.settings.classes import StackSettings
from nodeclass_provider.settings.validation import dig
from nodeclass_provider.stored.class_record import ClassRecord
from nodeclass_provider.stored.owners import stack_name, stack_of
from nodeclass_provider.stored.pins import Pin

T = TypeVar("T")


@dataclass(frozen=True)
class Session:
    """What the stacks of one command share."""

    purpose: str
    """The command, for whoever reads a stack's list of operations."""
    pulumi: Pulumi
    until: AsyncExitStack
    catalogues: dict[Hashable, Any] = field(default_factory=dict)
    only_looks: bool = False
    """The command writes nothing, and reads many stacks."""
    _backends: dict[Path, asyncio.Future[Any]] = field(default_factory=dict)

    async def is_self_managed(self, project: Project) -> bool:
        """Only Pulumi Cloud keeps config of its own."""
        url = os.environ.get("PULUMI_BACKEND_URL") or dig(project.settings, "backend", "url")
        if not url:
            if project.root not in self._backends:
                self._backends[project.root] = asyncio.ensure_future(
                    self.pulumi.read(project.root, None, "whoami", "--json")
                )
                self.until.push_async_callback(_ended, self._backends[project.root])
            with suppress(NodeClassError):
                url = dig(await self._backends[project.root], "url")
        return str(url).startswith(("file://", "s3://", "gs://", "azblob://", "postgres://"))

    async def stack_names(self, project: Project) -> list[str]:
        return sorted(stack["name"] for stack in await self.pulumi.read(project.root, None, "stack", "ls", "--json"))


@asynccontextmanager
async def open_session(purpose: str, *, only_looks: bool = False) -> AsyncIterator[Session]:
    async with AsyncExitStack() as until:
        scratch = until.enter_context(watched_scratch())
        yield Session(purpose, Pulumi(scratch), until, only_looks=only_looks)


class PulumiStack:
    """Each thing is read once, when it is first asked for."""

    def __init__(self, session: Session, project: Project, stack: str, member: Membership | None = None) -> None:
        self._member = member or Membership()
        self.name, self.stack, self.blocks = self._member.name or stack, stack, self._member.blocks
        self.identity = (project.root, short_name(stack))
        self.project = project
        self.config = StackConfig(project, stack, session.pulumi, lambda: session.is_self_managed(project))
        self.inputs = [project.file, self.config.file]
        folder = os.path.relpath(project.root) if self._member.name else os.curdir
        elsewhere = ["--cwd", folder] if folder != os.curdir else []
        self.deploy_command = shlex.join(["pulumi", "up", *elsewhere, "--stack", stack])
        self.pins_file = os.path.relpath(self.config.file) if self._member.name else self.config.file.name
        self._session = session
        self._program = Program(session.pulumi, project.root, stack, session.until)
        self._once: dict[Hashable, asyncio.Future[Any]] = {}

    def pin_command(self, name: str) -> str:
        return shlex.join(["nodeclass", "pin", "--env" if self._member.name else "--stack", self.name, name])

    def locate(self, path: str) -> Path:
        return locate(path, self.project.program_dir)

    async def deployed(self, *, with_settings: bool = False) -> Mapping[str, Deployed]:
        return await self._read(("deployed", with_settings), lambda: self._deployed(with_settings))

    async def _deployed(self, with_settings: bool) -> Mapping[str, Deployed]:
        state, config = await asyncio.gather(self.state(), self._config_or_written())
        if branch := await self.deploy_branch():
            return await self._merged(branch, state, config)
        if with_settings and state.is_sealed("digests", "nodeSettings"):
            state = await self.state(decrypt=True)
        return {name: replace(found, file=self._file(_path_of(found))) for name, found in state.deployed.items()}

    async def _merged(self, branch: str, state: State, config: Config) -> Mapping[str, Deployed]:
        """State still speaks for what no file delivers, and for what a class in code is called."""
        stack = read_stack_settings(config.values, self.project.name)
        filed = {name: path for name, found in state.deployed.items() if (path := _path_of(found))}
        folders = {PurePosixPath(path).parent.as_posix() for path in filed.values()} | set(
            filter(None, [stack.manifest_dir])
        )
        if not folders:
            hint = "Set nodeclass:manifestDir, or remove this."
            raise NodeClassError.of(FIELD, "is set, but the stack writes no manifest", hint, code="history-unknown")
        region = config.values.get("aws:region", "")
        merged = deployed_on(branch, self.project, self.stack, sorted(folders), await self.owner(), region)
        names = {str(state.deployed[name].side.object_name): name for name in filed}
        names |= {str(dig(raw, "metadata", "name") or name): name for name, raw in stack.classes.items()}
        deployed = {name: found for name, found in state.deployed.items() if name not in filed}
        for object_name, found in merged.items():
            name = names.get(object_name, object_name)
            deployed[name] = with_details(found, state.deployed.get(name), stack.pins.get(name))
        return dict(sorted(deployed.items()))

    async def declared(self) -> Declared:
        self.config.written()  # Pulumi's own complaint about a file would not name the cause.

        async def describe() -> Declared:
            return await self._program.describe(self._session.purpose, await self.config.untouched())

        return self._with_files(await self._read("program", describe))

    def _with_files(self, declared: Declared) -> Declared:
        classes = {
            name: replace(found, file=self._file(found.record.delivery.file))
            for name, found in declared.classes.items()
        }
        return replace(declared, classes=classes)

    async def recorded(self, *, with_settings: bool = False) -> Declared:
        async def read() -> Declared:
            declared = self._with_files(await self._recorded(with_settings))
            known = [self.locate(file) for found in declared.classes.values() if (file := found.record.delivery.file)]
            others = unwritten(await self.manifest_folders(), await self.owner(), known)
            return replace(
                declared, other_files=list(filter(None, (self._file(self.relative(path)) for path in others)))
            )

        return await self._read(("recorded", with_settings), read)

    async def _recorded(self, with_settings: bool) -> Declared:
        config, state = await asyncio.gather(self._config(), self.state())
        if keys_that_decide_images(config.sealed) or (
            with_settings and any(key.startswith(NAMESPACE) for key in config.sealed)
        ):
            config = await self._config(decrypt=True)
        if unknown := keys_that_decide_images(config.unknown):
            problems = [not_opened(key) for key in unknown]
            records = {name: found.record or ClassRecord(name=name) for name, found in (await self.deployed()).items()}
            unread = {name: DeclaredClass(record, problems=problems) for name, record in records.items()}
            return Declared(unread, problems=() if unread else problems, is_complete=False)
        secrets = ConfigSecrets(config.values, config.secret_keys - config.sealed.keys(), self.config.file)
        try:
            stack = read_stack_settings(config.values, self.project.name)
        except NodeClassError as error:
            return Declared({}, problems=secrets.of_stack.conceal_all(error).problems, is_complete=False)
        if state.is_sealed("record") and any(
            not found.record for name, found in state.deployed.items() if name not in stack.classes
        ):
            state = await self.state(decrypt=True)

        files, classes = LocalFiles(self.project.program_dir), dict[str, DeclaredClass]()
        records = {name: found.record for name, found in state.deployed.items() if found.record}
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

        declared = Declared(
            classes,
            stack.require_pins,
            is_complete=bool(stack.classes) and not any(c.unchecked for c in classes.values()),
        )
        objects = {found.record.object_name for found in classes.values()}
        deployed = await self.deployed()
        if older := {
            name: found.side.object_name
            for name, found in deployed.items()
            if name not in (*classes, *records)
            and (not found.side.object_name or found.side.object_name not in objects)
        }:
            return await self._with_older(declared, older)
        return declared

    async def _with_older(self, declared: Declared, objects: Mapping[str, str | None]) -> Declared:
        """State from before there were records says too little of a class in code."""
        asked = await self.declared()
        # What planning met with the present pin is for the command to find again.
        found = {
            n: replace(c, problems=() if c.settings else c.problems)
            for n, c in asked.classes.items()
            if n in objects or (c.record.object_name or "") in objects.values()
        }
        return replace(
            declared, classes={**declared.classes, **found}, problems=asked.problems, is_complete=asked.is_complete
        )

    async def exclusions(self) -> Mapping[str, Sequence[str]]:
        records = {name: found.record for name, found in (await self.deployed()).items()}
        return exclusions_in(await self._settings_of_source(), records)

    async def named_releases(self) -> Mapping[str, str]:
        return releases_in(await self._settings_of_source())

    async def pins(self) -> Mapping[str, object]:
        config = await self._config_or_written()
        pins = self.config.pins_in(config)
        if PINS_KEY in config.unknown:
            raise NodeClassError(not_opened(PINS_KEY))
        return self.config.pins_in(await self._config(decrypt=True)) if PINS_KEY in config.sealed else pins

    async def catalogue(self, record: ClassRecord) -> Catalogue:
        if "program" in self._once and (lent := await self._program.catalogue(record)):
            return lent
        from nodeclass_provider.adapters.pulumi.aws_access import StackAccounts

        config = await self._config(decrypt=bool(keys_that_decide_images((await self._config()).sealed)))
        raise_if_any(not_opened(key) for key in config.unknown if key.startswith("aws:"))
        values = {k: str(self.locate(v)) if k == "aws:customCaBundle" else v for k, v in config.values.items()}
        accounts = StackAccounts(values, self._session.catalogues)
        own = accounts.connect(record.access, has_aws_provider=record.has_aws_provider)[1]
        if await self._has_the_credentials(own, record):
            return own
        await self.declared()
        return await self._program.catalogue(record) or own

    async def _has_the_credentials(self, catalogue: Catalogue, record: ClassRecord) -> bool:
        """ESC, or the program's own code, may give it others than the shell has."""
        deployed = (await self.state()).deployed.get(record.name)
        try:
            account = await catalogue.account()
        except NodeClassError as error:
            return not {"no-credentials", "no-region", "account-not-allowed"} & set(error.codes)
        return not deployed or deployed.current.account in (None, account)

    async def with_pins(self, pins: Mapping[str, Pin | None]) -> tuple[Path, bytes]:
        return self.config.file, self.config.with_pins(_plain(pins), await self.pins()).encode()

    async def check_pins(self, pins: Mapping[str, Pin | None]) -> None:
        await self.config.check_pins(_plain(pins))

    async def strays(self) -> list[Finding]:
        """Manifests that an update wrote, and was killed before state knew."""
        classes = (await self.recorded()).classes.values()
        declared = [self.locate(file) for found in classes if (file := found.record.delivery.file)]
        known = [self.locate(path) for path in (await self.state()).files]
        if await self.deploy_branch():
            return []  # There state need never know of a file, and `render --check` finds the strays.
        return left_behind(await self.manifest_folders(), await self.owner(), declared, lambda: known)

    async def manifest_folders(self) -> list[Path]:
        """Return where the stack writes manifests now, and where it has before."""
        folder = (await self._config_or_written()).values.get("nodeclass:manifestDir", "").strip()
        folders = [self.locate(folder)] if folder else []
        folders += [self.locate(path).parent for path in (await self.state()).files]
        if await self.deploy_branch():
            with suppress(NodeClassError):  # A copy without git can still be rendered.
                folders += former_folders(self.project, await self.owner())
        return folders

    async def why_kept(self, manifest: Path) -> str | None:
        """Return why an update would keep this manifest, which the preview did not declare, or None if it would not."""
        state, skipped = await self.state(), (await self.declared()).skipped_callbacks
        if is_retained(manifest) or any(same_file(self.locate(path), manifest) for path in state.retained):
            return "its resource had retain_on_delete"
        is_in_state = any(same_file(self.locate(path), manifest) for path in state.files)
        if not (is_in_state or state.is_empty or await self.deploy_branch()):
            return "it is not in the stack's state, and may have been retained"
        if skipped:
            return "the preview skipped an `apply` whose input is unknown, and the class may be declared there"
        if skipped is None and not await self._was_in_config(manifest):
            return "only an update can tell whether the program still declares it"
        return None

    async def _was_in_config(self, manifest: Path) -> bool:
        """Return whether the manifest is known to be that of a class in config, which no callback declares."""
        for found in (await self.state()).deployed.values():
            if found.record and (path := _path_of(found)) and same_file(self.locate(path), manifest):
                return found.record.in_code is None
        objects = [found.record.object_name for found in (await self.declared()).classes.values()]
        branch = await self.deploy_branch()
        return manifest.stem in objects or bool(
            branch and manifest.stem in objects_in_config(branch, self.project, self.stack)
        )

    async def written_files(self) -> dict[str, Manifest]:
        return {path: Manifest(self.locate(path), *held) for path, held in (await self.state()).written.items()}

    async def deploy_branch(self) -> str | None:
        return await self._setting(FIELD) or None

    async def requires_pins(self) -> bool:
        if not (await self.pins() or self.config.file.exists()):
            hint = suggest(self.stack, self.project.configured_stacks())
            raise NodeClassError.of("--stack", f"{self.config.file} does not exist", hint, code="no-such-stack")
        return (await self._config_or_written()).values.get("nodeclass:requirePins", "").lower() == "true"

    async def link(self) -> ClusterLink:
        own = self._member.link
        return own if own.context else replace(own, context=await self._setting("nodeclass:kubeContext") or None)

    def relative(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.project.program_dir)).as_posix()

    async def owner(self) -> str:
        """As owner files name this stack."""
        deliveries = (found.side.delivery for found in (await self.state()).deployed.values())
        known = next((delivery.owner for delivery in deliveries if delivery and delivery.owner), None)
        organisation = self.stack.partition("/")[0] if "/" in self.stack else ""
        return stack_of(known) if known else stack_name(organisation, self.project.name, short_name(self.stack))

    async def state(self, *, decrypt: bool = False) -> State:
        async def export() -> State:
            arguments = ("stack", "export", *(["--show-secrets"] if decrypt else ()))
            # Left to its defaults, Go spends about a third of so short a run on collecting garbage.
            lazier = {"GOGC": os.environ.get("GOGC", "400")}
            text = await self._session.pulumi.run(self.project.root, self.stack, *arguments, variables=lazier)
            return State(json.loads(text))

        return await self._read(("state", decrypt), export)

    async def _settings_of_source(self) -> StackSettings:
        """Return the settings that a promotion from this stack must respect. The key is needed only for `exclude`."""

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
            return read_stack_settings(config.values, self.project.name)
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
            # Asking Pulumi would double the processes of a fleet's status.
            may_skip = self._session.only_looks and not (decrypt or self.config.imports_environments)
            if may_skip and await self._session.is_self_managed(self.project):
                return self.config.written()
            return await self.config.read(decrypt=decrypt)

        return await self._read(("config", decrypt), read)

    async def _config_or_written(self) -> Config:
        """Fall back on the files where Pulumi cannot be asked, unless ESC may add to them."""
        try:
            return await self._config()
        except NodeClassError as error:
            if self.config.imports_environments and error.codes != ["tool-missing"]:
                raise
            return self.config.written()

    def _file(self, path: str | None) -> Side | None:
        if not path:
            return None
        try:
            manifest = read_manifest(self.locate(path))
        except NodeClassError:
            return Side(None, place=path)
        return side_of(manifest, place=path) if manifest else None

    async def _read(self, key: Hashable, read: Callable[[], Awaitable[T]]) -> T:
        if key not in self._once:
            self._once[key] = asyncio.ensure_future(read())
            self._session.until.push_async_callback(_ended, self._once[key])
        found: T = await self._once[key]
        return found


def _with_secrets(found: DeclaredClass, secrets: Secrets) -> DeclaredClass:
    return replace(found, secrets=secrets, problems=[secrets.conceal(problem) for problem in found.problems])


def _path_of(deployed: Deployed) -> str | None:
    return deployed.side.delivery.file if deployed.side.delivery else None


async def _ended(work: asyncio.Future[Any]) -> None:
    work.cancel()
    await asyncio.gather(work, return_exceptions=True)


def _plain(pins: Mapping[str, Pin | None]) -> PinChanges:
    return {name: pin.to_plain() if pin else None for name, pin in pins.items()}
