"""What a command finds in its folder: the project, the fleet file and their environments.

`run_in` runs a command's work in that context, and `for_each_environment` does it in several environments at once.
"""

from __future__ import annotations

import asyncio
import os
import signal
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Generic, TypeVar

import click

from nodeclass_provider.adapters.feeds.source import Packages
from nodeclass_provider.adapters.files.fleet_file import (
    FILE_NAME,
    VARIABLE,
    FleetFile,
    find_fleet_path,
    find_fleet_paths,
    fleet_paths,
    read_fleet,
)
from nodeclass_provider.adapters.files.fleet_overlaps import identity_of, overlaps_in
from nodeclass_provider.adapters.files.writer import FileWriter
from nodeclass_provider.adapters.pulumi.project import PROJECT_FILES, Project, short_name
from nodeclass_provider.adapters.pulumi.session import Incident, Session, open_session
from nodeclass_provider.adapters.pulumi.stack import PulumiStack
from nodeclass_provider.adapters.pulumi.stack_names import stack_names
from nodeclass_provider.adapters.terraform.workspace import TerraformWorkspace
from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.codes import ON_HOLD
from nodeclass_provider.commands.options import failed_fetches, print_branch_notices, progress, remember_branches
from nodeclass_provider.findings import Finding, NodeClassError, gather_all, placed, raise_if_any, suggest
from nodeclass_provider.lifecycle.environment import Environment, FleetSettings
from nodeclass_provider.lifecycle.waves import unmatched_in
from nodeclass_provider.packages.source import PackageSource
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.fleet import EnvironmentEntry

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class CommandContext:
    """The folder that a command runs in, the project and the fleet file that it finds there, and its clock."""

    folder: Path
    session: Session
    now: datetime
    writer: FileWriter = field(default_factory=FileWriter)
    _fleets: dict[Path, FleetFile] = field(default_factory=dict)
    _opened: dict[str, Environment] = field(default_factory=dict)

    @cached_property
    def project(self) -> Project:
        return Project.find(self.folder)

    @property
    def is_in_project(self) -> bool:
        return any((each / name).is_file() for each in (self.folder, *self.folder.parents) for name in PROJECT_FILES)

    @property
    def fleet_file(self) -> FleetFile | None:
        return self.fleet_of(self.folder)

    def fleet_of(self, folder: Path) -> FleetFile | None:
        """Return the fleet file whose environments a command in that folder uses."""
        self.writer.watch(fleet_paths(folder))
        return self._read(path) if (path := find_fleet_path(folder)) else None

    def fleets_of(self, *folders: Path) -> list[FleetFile]:
        """Return every fleet file that holds for this command, or in one of these folders."""
        self.writer.watch(path for folder in (self.folder, *folders) for path in fleet_paths(folder))
        paths = [path for folder in dict.fromkeys((self.folder, *folders)) for path in find_fleet_paths(folder)]
        return [self._read(path) for path in dict.fromkeys(paths)]

    def _read(self, path: Path) -> FleetFile:
        if path not in self._fleets:
            self._fleets[path] = read_fleet(path)
        return self._fleets[path]

    def read_fleet_again(self) -> None:
        """Read the fleet file again, after this command has edited it."""
        path = self.require_fleet().path
        self.writer.forget(path)
        del self._fleets[path]

    def assume_blocks(self, blocks: Sequence[Block]) -> None:
        """Apply these blocks to the environments that are opened from now on, even if a dry run did not write them."""
        file = self.require_fleet()
        self._fleets[file.path] = replace(file, fleet=file.fleet.model_copy(update={"blocked": tuple(blocks)}))
        self._opened.clear()

    @cached_property
    def packages(self) -> PackageSource:
        if not (file := self.fleet_file):
            return Packages()
        return Packages([file.locate(each) for each in file.fleet.package_lists])

    def require_fleet(self) -> FleetFile:
        """Return the fleet file, or raise if there is none."""
        if not (found := self.fleet_file):
            message = f"there is no fleet file, {FILE_NAME}, in {self.folder} or above"
            raise NodeClassError.of("", message, "Write one with `nodeclass init`.", code="fleet-file-missing")
        return found

    def refuse_overlaps(self, names: Iterable[str]) -> None:
        """Stop if one of these environments shares its stack, its workspace or its pins with another."""
        if problems := [self._overlaps[name] for name in names if name in self._overlaps]:
            raise self.require_fleet().error(problems)

    @cached_property
    def _overlaps(self) -> dict[str, Finding]:
        project_in = cache(Project.find)

        def stack_file(folder: Path, stack: str) -> Path | None:
            try:
                project = project_in(folder)
                return project.stack_file(stack) if project.root == folder.resolve() else None
            except NodeClassError:
                return None  # That entry fails when it is opened, so no pin is written through it.

        return overlaps_in(self.require_fleet(), stack_file)

    def holds_on(self, environment: Environment) -> list[Finding]:
        """Return the holds of the waves that this environment is in, by any name and in any of its fleet files."""
        folder, _ = environment.info.identity
        holds = []
        for file in self.fleets_of(folder):
            for index, wave in enumerate(file.fleet.waves):
                if not wave.hold:
                    continue
                # A mistyped name may have been meant for this environment.
                if unknown := unmatched_in(file.fleet, index):
                    raise file.error(unknown)
                if any(identity_of(file, name) == environment.info.identity for name in file.fleet.members(wave)):
                    message = f"{environment.info.name} is in wave {index + 1}, which is on hold: {wave.hold}"
                    holds.append(Finding("", message, f"Remove `hold` from {file.path} once it is over.", code=ON_HOLD))
        return holds

    def earlier_than(self, environment: Environment) -> list[str]:
        """Return the environments of all the waves before the one that this environment is in."""
        if not (file := self.fleet_file):
            return []
        earlier: list[str] = []
        for wave in file.fleet.waves:
            members = file.fleet.members(wave)
            if any(identity_of(file, name) == environment.info.identity for name in members):
                return list(dict.fromkeys(earlier))
            earlier += members
        return []

    def selected(self, stacks: Sequence[str], envs: Sequence[str]) -> list[Environment]:
        """Open the environments that `--stack` and `--env` name, each once."""
        opened: list[Environment] = [*self.stacks(stacks), *map(self.environment, self.matching(envs))]
        return _distinct(opened)

    def selected_names(self, stacks: Sequence[str], envs: Sequence[str]) -> list[str]:
        """Return the names that `--env` matches. With neither option, outside a project, that is the whole fleet."""
        is_whole = self.fleet_file and not (stacks or envs or self.is_in_project)
        return self.matching(["*"] if is_whole else envs)

    async def to_report_on(self, stacks: Sequence[str], envs: Sequence[str]) -> Sequence[Environment | str]:
        """Return what `--stack` and `--env` name, or else every stack of this project.

        The fleet's environments are left as names, so that one that cannot be opened hides no other.
        """
        opened = _distinct(self.stacks(stacks))
        identities = {stack.info.identity for stack in opened}
        names = [
            name
            for name in self.selected_names(stacks, envs)
            if identity_of(self.require_fleet(), name) not in identities
        ]
        if opened or names:
            return [*opened, *names]
        return await self.all_stacks()

    def one_selected(self, stack: str | None, env: str | None) -> Environment:
        return _only(self.selected([stack] if stack else [], [env] if env else []))

    def one_named(self, word: str) -> Environment:
        return _only(self.named([word]))

    def named(self, words: Sequence[str]) -> list[Environment]:
        """Open what `--from` or `--to` names: environments of the fleet, or else stacks of this project."""
        return _distinct([found for word in words for found in self._named(word)])

    def _named(self, word: str) -> list[Environment]:
        file = self.fleet_file
        if not file or (self.is_in_project and not file.fleet.matching(word) and not set(word) & set("*?[")):
            return [self.stack(word)]
        found = self.selected([], [word])
        is_stack = self.is_in_project and word in self.project.configured_stacks()
        if is_stack and found[0].info.identity != self.stack(word).info.identity:
            message = f"{word} is a stack of {self.project.name}, and in {file.path} the name of another environment"
            hint = f"Use the stack's name in that file. For the other, add --cwd {file.path.parent}, or rename it."
            raise NodeClassError.of("", message, hint, code="ambiguous-name")
        return found

    def matching(self, patterns: Sequence[str]) -> list[str]:
        """Return the names of the fleet's environments that match, and raise for a pattern that matches none."""
        if not patterns:
            return []
        file = self.require_fleet()
        known = file.fleet.environments
        raise_if_any(
            Finding("", f"{file.path} has no environment {each!r}", suggest(each, known), code="no-such-environment")
            for each in patterns
            if not file.fleet.matching(each)
        )
        return list(dict.fromkeys(name for each in patterns for name in file.fleet.matching(each)))

    def environment(self, name: str) -> Environment:
        """Open an environment of the fleet file, once for each command."""
        if name not in self._opened:
            self._opened[name] = self._open(name)
            self.writer.watch(self._opened[name].info.inputs)
        return self._opened[name]

    def _open(self, name: str) -> Environment:
        """Open an entry of the fleet file as a Pulumi stack or a Terraform workspace."""
        file = self.require_fleet()
        entry = file.fleet.environments[name]
        if name in self._overlaps:
            (found,) = file.error([self._overlaps[name]]).problems
            raise NodeClassError(replace(found, place="", hint=f"{found.hint} See {found.place}."))
        folder = file.locate(entry.pulumi or entry.terraform or "")
        exists = any((folder / each).is_file() for each in PROJECT_FILES) if entry.pulumi else folder.is_dir()
        if not exists:
            key, lacks = ("pulumi", "has no Pulumi.yaml") if entry.pulumi else ("terraform", "is not a folder")
            (found,) = file.error(
                [Finding(f"environments.{name}.{key}", f"{folder} {lacks}", code="no-project")]
            ).problems
            # The place is left for the environment's name.
            raise NodeClassError(replace(found, place="", hint=f"See {found.place}. Paths start at that file."))
        if entry.terraform:
            settings = self._fleet_settings(name, entry, folder)
            return TerraformWorkspace(
                entry, file.locate, settings, self.session.until, self.session.catalogues, self.now
            )
        project = Project.find(folder)
        settings = self._fleet_settings(name, entry, folder, project.program_dir)
        return PulumiStack(self.session, project, entry.stack or name, settings)

    def stack(self, name: str) -> PulumiStack:
        """Open a stack of this project. Its entry in the fleet file, if it has one, links it to its cluster."""
        settings = self._fleet_settings(None, self._entry_of_stack(name), self.project.program_dir)
        stack = PulumiStack(self.session, self.project, name, settings)
        self.writer.watch(stack.info.inputs)
        return stack

    def _entry_of_stack(self, stack: str) -> EnvironmentEntry | None:
        if not (file := self.fleet_file):
            return None
        for name, entry in file.fleet.environments.items():
            is_in_this_project = entry.pulumi and file.locate(entry.pulumi).resolve() == self.project.root
            if is_in_this_project and _same_stack(entry.stack or name, stack):
                self.refuse_overlaps([name])
                return entry
        return None

    def stacks(self, names: Sequence[str]) -> list[PulumiStack]:
        return [self.stack(name) for name in dict.fromkeys(names)]

    async def all_stacks(self) -> list[PulumiStack]:
        if not (names := await stack_names(self.session, self.project)):
            hint = "Create one with `pulumi stack init`."
            raise NodeClassError.of("", "this project has no stacks", hint, code="no-such-stack")
        return self.stacks(names)

    def _fleet_settings(self, name: str | None, entry: EnvironmentEntry | None, *folders: Path) -> FleetSettings:
        """Return the link from this entry, with the blocks of every fleet file that holds in these folders."""
        file = self.fleet_file
        blocks = (block for each in self.fleets_of(*folders) for block in each.fleet.blocked)
        snapshot = file.locate(entry.snapshot) if file and entry and entry.snapshot else None
        link = ClusterLink(entry.context if entry else None, snapshot=snapshot)
        return FleetSettings(name, link, tuple(dict.fromkeys(blocks)))


@dataclass(frozen=True)
class EnvironmentResults(Generic[T]):
    """The name of each environment with its result or its error, in the order in which they were given."""

    outcomes: Sequence[tuple[str, T | NodeClassError]]

    @property
    def succeeded(self) -> list[T]:
        return [outcome for _, outcome in self.outcomes if not isinstance(outcome, NodeClassError)]

    @property
    def failed(self) -> list[str]:
        return [name for name, outcome in self.outcomes if isinstance(outcome, NodeClassError)]

    @property
    def problems(self) -> list[Finding]:
        """Return the problems of those that failed, each under its environment's name."""
        problems = []
        for name, outcome in self.outcomes:
            if isinstance(outcome, NodeClassError):
                problems += placed(name, outcome.problems)
        return problems

    def or_else(self, substitute: Callable[[str, Sequence[Finding]], T]) -> list[T]:
        """Return a result for every environment. `substitute` makes one from the name and problems of a failed one."""
        return [
            substitute(name, outcome.problems) if isinstance(outcome, NodeClassError) else outcome
            for name, outcome in self.outcomes
        ]


async def for_each_environment(
    context: CommandContext, environments: Iterable[Environment | str], work: Callable[[Environment], Awaitable[T]]
) -> EnvironmentResults[T]:
    """Do the work in all these environments at once. An error in one of them stops no other.

    A name stands for an environment of the fleet file. If that cannot be opened, the error is its outcome.
    """

    async def attempt(environment: Environment | str) -> tuple[str, T | NodeClassError]:
        name = environment if isinstance(environment, str) else environment.info.name
        try:
            opened = context.environment(name) if isinstance(environment, str) else environment
            return name, await work(opened)
        except NodeClassError as error:
            return name, error

    return EnvironmentResults(await gather_all(map(attempt, environments)))


def _same_stack(one: str, other: str) -> bool:
    organisations = {name.partition("/")[0] for name in (one, other) if "/" in name}
    return short_name(one) == short_name(other) and len(organisations) < 2


def _only(found: Sequence[Environment]) -> Environment:
    if len(found) != 1:
        message = f"one environment is needed here, not {', '.join(each.info.name for each in found) or 'none'}"
        raise NodeClassError.of("", message, "Name one.", code="several-environments")
    return found[0]


def _distinct(environments: Sequence[Environment]) -> list[Environment]:
    found: dict[object, Environment] = {}
    for each in environments:
        found.setdefault(each.info.identity, each)
    return list(found.values())


@asynccontextmanager
async def open_context(
    folder: Path, purpose: str, *, only_looks: bool = False, incident: Incident | None = None
) -> AsyncIterator[CommandContext]:
    if os.environ.get(VARIABLE, "").strip():
        os.environ[VARIABLE] = str(find_fleet_path(folder))  # Programs and plans run in other folders.
    async with open_session(purpose, only_looks=only_looks, incident=incident) as session:
        yield CommandContext(folder.resolve(), session, session.now)


def run_in(
    folder: Path,
    activity: str,
    work: Callable[[CommandContext], Awaitable[T]],
    *,
    only_looks: bool = False,
    incident: Incident | None = None,
) -> T:
    """Run a command's work in a folder, with a spinner that shows `activity`.

    SIGTERM and SIGHUP cancel the work, so that it leaves no process or scratch file behind.
    """
    purpose = f"nodeclass {click.get_current_context().info_name}"
    stopped_by: list[int] = []

    async def main() -> T:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()

        def stop(number: int) -> None:
            if task and not stopped_by:
                stopped_by.append(number)
                task.cancel()

        if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGHUP):
                loop.add_signal_handler(number, stop, number)
        async with open_context(folder, purpose, only_looks=only_looks, incident=incident) as context:
            remember_branches(context.session.branches)
            return await work(context)

    try:
        with progress(activity):
            return asyncio.run(main())
    except asyncio.CancelledError:
        sys.exit(128 + stopped_by[0])
    except NodeClassError as error:
        raise NodeClassError(*error.problems, *failed_fetches()) from None
    finally:
        print_branch_notices()


def packages_near(folder: Path, *, within: Path | None = None) -> PackageSource:
    """Return a source with the package lists that the folder's fleet file names. Only `within` may be read."""
    path = find_fleet_path(folder)
    if not path or (within and not path.resolve().is_relative_to(within)):
        return Packages()
    file = read_fleet(path)
    return Packages([file.locate(each) for each in file.fleet.package_lists], within=within)
