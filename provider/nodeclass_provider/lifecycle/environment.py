"""An environment is a set of classes that is deployed together: a Pulumi stack, or a Terraform workspace."""

from __future__ import annotations

import shlex
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Protocol

from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.findings import Finding, NodeClassError, placed
from nodeclass_provider.images.catalogue import Catalogue
from nodeclass_provider.images.selection import Scope, fill_placeholders
from nodeclass_provider.lifecycle.recorded_catalogue import RecordedCatalogue
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.evaluate import ClassDefinition, Evaluation, EvaluationContext, evaluate_class
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.stored.class_record import ClassRecord
from nodeclass_provider.stored.images import ImageSet
from nodeclass_provider.stored.owner_facts import plain_images
from nodeclass_provider.stored.pins import Pin, read_pin


@dataclass(frozen=True)
class DeclaredFile:
    """A manifest file that a program writes."""

    owner: str
    text: str | None
    """Its content, or None while that is unknown."""
    private: bool = False
    retain: bool = False
    facts: Mapping[str, Any] | None = None
    """What its owner file says of its class and images, under a deploy branch."""

    def with_images(self, text: str, images: ImageSet) -> DeclaredFile:
        """Return the file with another text, which holds these images."""
        return replace(self, text=text, facts=self.facts and {**self.facts, "rendered": plain_images(images)})


@dataclass(frozen=True)
class Definitions:
    """The classes that an environment declares."""

    classes: Mapping[str, ClassDefinition]
    require_pins: bool = False
    problems: Sequence[Finding] = ()
    """What stops the next update as a whole. Classes may then be missing."""
    is_complete: bool = True
    """This is False where there may be classes that we did not see."""
    files: Mapping[str, DeclaredFile] = field(default_factory=dict)
    """Each manifest that the program writes, by path. It is empty unless the program was asked."""
    skipped_callbacks: int | None = None
    """How many `apply` callbacks the preview did not run, each of which may declare a class. None is unknown."""
    other_files: Sequence[ClassState] = ()
    """The manifests in the working tree that are marked as this environment's, and belong to none of `classes`."""


@dataclass(frozen=True)
class FleetSettings:
    """What the fleet file adds to an environment."""

    name: str | None = None
    """The environment's name in the fleet file, if the user chose it by that name."""
    link: ClusterLink = field(default_factory=ClusterLink)
    blocks: Sequence[Block] = ()


@dataclass(frozen=True)
class EnvironmentInfo:
    """What is known of an environment without reading it."""

    name: str
    """Its name as its user would type it."""
    option: Literal["--stack", "--env"]
    """The option that takes this name."""
    tool: Literal["pulumi", "terraform"]
    folder: Path
    """The folder of its project or its root module."""
    stack: str
    """Its stack or its workspace, as the tool is given it."""
    deploy_command: str
    """The command that deploys it from the folder that the user is in."""
    pins_file: str
    """The file that holds its pins, as messages name it."""
    blocks: Sequence[Block] = ()
    inputs: Sequence[Path] = ()
    """The files that hold its settings and pins, whether or not they exist."""

    @property
    def identity(self) -> tuple[Path, str]:
        """Return a key that is the same by whichever name the environment was opened."""
        return self.folder, self.stack.rpartition("/")[2]

    def command(self, verb: str, *arguments: str) -> str:
        """Return one of our commands for this environment, as its user would type it."""
        return shlex.join(["nodeclass", verb, self.option, self.name, *arguments])


@dataclass(frozen=True)
class SourceRules:
    """What an environment's own settings say against promoting its images, by class."""

    exclusions: Mapping[str, Sequence[str]] = field(default_factory=dict)
    named_releases: Mapping[str, str] = field(default_factory=dict)
    """The release that a class's alias names now."""


@dataclass(frozen=True)
class StaleFile:
    """A manifest that has the environment's mark, and that its program did not declare."""

    mark: str
    why_kept: str | None
    """Why an update may keep it all the same, or None if it would delete it."""


@dataclass(frozen=True)
class ManifestFiles:
    """The manifests of an environment whose files are ours to write."""

    root: Path
    """Where the paths in its settings start."""
    owner: str
    """The environment as owner files name it."""
    in_state: Mapping[str, DeclaredFile] = field(default_factory=dict)
    stale: Mapping[Path, StaleFile] = field(default_factory=dict)
    read_earlier: Callable[[Path, str, Mapping[str, Any]], Mapping[str, Any]] | None = None
    """Under a deploy branch, gives an owner file's history from the manifest's path, its mark and its facts."""


@dataclass(frozen=True)
class PinsEdit:
    """The new content of the file that holds an environment's pins."""

    path: Path
    content: bytes
    verify: Callable[[], Awaitable[None]] | None = None
    """Once the pins are written, this raises an error unless the next update would read them."""


Depth = Literal["pins", "deployed", "config", "program", "files"]
"""How much of an environment to read.

- `pins` needs no tool and no state.
- `deployed` adds what is deployed, the link to the cluster and the rules for a promotion from here.
- `config` adds the classes as far as config and state tell, and works while the program does not.
- `program` asks the program for them instead.
- `files` asks the program, and reads the manifests in place of what is deployed.
"""


class Environment(Protocol):
    @property
    def info(self) -> EnvironmentInfo: ...

    async def read(self, depth: Depth, *, decrypt: bool = False) -> EnvironmentData:
        """Read the environment, each part at most once. With `decrypt`, secret settings are read too."""
        ...

    async def catalogue(self, record: ClassRecord) -> Catalogue:
        """Return the account and region in which that class looks for images."""
        ...

    async def edit_pins(self, pins: Mapping[str, Pin | None]) -> PinsEdit:
        """Return the edit that sets these pins, where None removes one. Nothing is written yet."""
        ...


@dataclass(frozen=True)
class EnvironmentData:
    """An environment as one command has read it. `Depth` says which parts were read."""

    environment: Environment
    now: datetime
    depth: Depth
    pins: Mapping[str, object]
    """All pins that the next update would read, by class and as they are stored."""
    declared: Definitions = field(default_factory=lambda: Definitions({}, is_complete=False))
    deployed: Mapping[str, ClassState] = field(default_factory=dict)
    deploy_branch: str | None = None
    """The branch whose manifests count as deployed."""
    link: ClusterLink | NodeClassError = field(default_factory=ClusterLink)
    """The way to its cluster, or why that could not be read. Only a command that needs it fails."""
    source_rules: SourceRules | NodeClassError = field(default_factory=SourceRules)
    files: ManifestFiles | None = None
    """Its manifests, or None where only the tool writes them."""
    notices: Sequence[Finding] = ()
    unpulled: frozenset[str] = frozenset()
    """The commits of the deploy branch that the working tree does not build on, as `deployed_in` spells them."""
    skips_aws: bool = False
    """Whether the user has allowed images that AWS was not asked about. What was recorded then stands in for AWS."""

    def with_classes(self, declared: Definitions) -> EnvironmentData:
        """Add the definitions, and put each deployed class under the name that its object has now."""
        objects = {name: found.record.object_name for name, found in declared.classes.items()}
        names = matched({name: found.object_name for name, found in self.deployed.items()}, objects)
        return replace(self, declared=declared, deployed={names[name]: found for name, found in self.deployed.items()})

    @property
    def info(self) -> EnvironmentInfo:
        return self.environment.info

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def how_to_deploy(self) -> str:
        """The step that deploys it, as the end of a sentence. Under a deploy branch, an update deploys no manifest."""
        if self.deploy_branch:
            return f"run `{self.info.command('render')}`, commit, and merge that into {self.deploy_branch}"
        return f"run `{self.info.deploy_command}`"

    @property
    def is_merged(self) -> bool:
        return any(found.is_merged for found in self.deployed.values())

    def pinned(self, name: str) -> ImageSet | None:
        """Return the class's pinned images, or None if it has no pin. A damaged pin gives None too."""
        with suppress(NodeClassError):
            return read_pin(self.pins[name], repair="").as_image_set() if name in self.pins else None
        return None

    async def prepared(self, name: str) -> tuple[SelectionSettings, Scope]:
        """Return the class's settings and the scope of its look-ups, as the next update would have them."""
        declared = self.declared.classes[name]
        if not declared.settings and declared.problems:
            raise NodeClassError(*declared.problems)
        if not declared.settings:
            raise NodeClassError.of(
                "",
                f"its images are unknown while {', '.join(declared.unknown) or 'a setting'} has no value",
                "Deploy what it comes from first, with a targeted update.",
                code="value-unknown",
            )
        if self.skips_aws:
            deployed = self.deployed.get(name)
            catalogue: Catalogue = RecordedCatalogue(self.pinned(name), deployed.current if deployed else None)
        else:
            catalogue = await self.environment.catalogue(declared.record)
        scope = self._context.scope(declared, catalogue)
        return (await fill_placeholders(declared.settings, scope)).under(scope.blocks), scope

    async def evaluate(self, name: str, pin: Pin | None = None) -> Evaluation:
        """Evaluate a class as the next update will, with this pin in place of its own."""
        _, scope = await self.prepared(name)
        context = replace(self._context, pins={name: pin.to_plain()}) if pin else self._context
        return await evaluate_class(self.declared.classes[name], scope.catalogue, context)

    @cached_property
    def _context(self) -> EvaluationContext:
        return EvaluationContext(
            self.now,
            self.info.blocks,
            self.pins,
            self.declared.require_pins,
            how_to_pin=lambda name: f"run `{self.info.command('pin', name)}`",
            release_option="--release",
            pins_required_by=f"{self.name} requires pins",
            read_deployed=lambda _question, _other_way: self.deployed,
        )

    async def check_account(self, name: str, scope: Scope) -> None:
        """Raise an error if the credentials are for another account or region than the class was deployed in."""
        if self.skips_aws:
            return
        current = self.deployed[name].current if name in self.deployed else None
        region, account = await scope.catalogue.region(), await scope.catalogue.account()
        if current and ((current.region or region) != region or (current.account or account) != account):
            message = f"was deployed in {current.region} for account {current.account}, not in {await scope.place()}"
            raise NodeClassError.of("", message, "Use that account's credentials.", code="wrong-account")

    def about(self, name: str, findings: Iterable[Finding]) -> list[Finding]:
        """Return the findings under the class's name and without its secrets.

        Its own problems are concealed already.
        """
        found = self.declared.classes.get(name)
        return placed(name, (found.secrets.conceal(f) if found and f not in found.problems else f for f in findings))

    @contextmanager
    def concerning(self, name: str) -> Iterator[None]:
        """Put any error that is raised inside under the class's name, and conceal its secrets."""
        try:
            yield
        except NodeClassError as error:
            raise NodeClassError(*self.about(name, error.problems)) from None


def matched(old: Mapping[str, str | None], new: Mapping[str, str | None]) -> dict[str, str]:
    """Return each old class's new name, given the object names of both.

    A cluster knows a class by its object alone. A class whose object is gone keeps its name, unless another has taken
    that.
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
