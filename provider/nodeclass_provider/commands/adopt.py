"""`nodeclass adopt`."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import get_args

import click

from nodeclass_provider.adapters.files.fleet_overlaps import identity_of
from nodeclass_provider.adapters.files.handwritten import Handwritten, find_handwritten
from nodeclass_provider.adapters.files.local import LocalFiles
from nodeclass_provider.adapters.files.text import is_present, read_text
from nodeclass_provider.adapters.files.writer import FileChange
from nodeclass_provider.adapters.files.yaml_reader import load_documents
from nodeclass_provider.adapters.pulumi.config import read_stack_settings
from nodeclass_provider.adapters.pulumi.config_secrets import ConfigSecrets
from nodeclass_provider.adapters.pulumi.new_classes import add_classes
from nodeclass_provider.adapters.pulumi.project import short_name
from nodeclass_provider.adapters.pulumi.stack import PulumiStack
from nodeclass_provider.adapters.pulumi.stack_config import not_opened
from nodeclass_provider.cluster.class_images import resolved
from nodeclass_provider.cluster.link import ClusterLink, Resource
from nodeclass_provider.cluster.reading import take_snapshot
from nodeclass_provider.commands.cluster_link import connect, link_of, link_options
from nodeclass_provider.commands.context import CommandContext, run_in
from nodeclass_provider.commands.documentation import Documentation
from nodeclass_provider.commands.options import (
    choices_option,
    cwd_option,
    dry_run_option,
    format_option,
    print_notices,
    print_report,
    stack_options,
)
from nodeclass_provider.commands.pin_report import command_for
from nodeclass_provider.commands.render import render_all
from nodeclass_provider.findings import Finding, NodeClassError, gather_all, placed, raise_if_any
from nodeclass_provider.lifecycle.adopt import (
    ALREADY_DRIFTED,
    FOLDER,
    Adoption,
    AdoptRequest,
    AdoptResult,
    ClassFile,
    Latest,
    adopt_class,
    choose,
    class_file,
    refuse_secrets,
    shared_path,
)
from nodeclass_provider.lifecycle.environment import Environment
from nodeclass_provider.lifecycle.from_config import manifest_path
from nodeclass_provider.manifest.evaluate import ClassDefinition, EvaluationContext
from nodeclass_provider.output import Document, Format, Line, Section, Table
from nodeclass_provider.settings.classes import StackSettings
from nodeclass_provider.settings.plain_manifests import classes_in
from nodeclass_provider.settings.validation import field_path, leaves
from nodeclass_provider.settings.waivers import CheckName
from nodeclass_provider.stored.class_record import ClassRecord
from nodeclass_provider.stored.snapshot import ClusterSnapshot
from nodeclass_provider.text import and_joined, count, some

_JSON_KEYS = {
    "stacks[].stack, stacks[].context": (
        "A stack and its cluster. For a single stack, its keys are also at the top level."
    ),
    "stacks[].alreadyDeclared": "The classes that the stack already had.",
    "stacks[].manifests": "The manifests that were rendered.",
    "stacks[].classes[].name, stacks[].classes[].file": "An adopted class, and the file that holds its spec.",
    "stacks[].classes[].settings": "Its entry in `nodeclass:classes`.",
    "stacks[].classes[].release, stacks[].classes[].images": "Its release, and its AMI ids by architecture.",
    "stacks[].classes[].pinned": "False if it floats.",
    "stacks[].classes[].nodes": "How many nodes it has.",
    "stacks[].classes[].findings": "Its warnings and notes.",
}


@click.command()
@Documentation(json_keys=_JSON_KEYS)
@click.argument("names", nargs=-1, metavar="[CLASS]...")
@stack_options(several=True)
@link_options(snapshots=False)
@click.option(
    "--float", "floating", is_flag=True, help="Change aliases to @latest, and leave the first wave without pins."
)
@choices_option("--allow", "CODE", [ALREADY_DRIFTED], "Go ahead despite this refusal")
@choices_option("--waive", "CHECK", get_args(CheckName), "Skip this check, and add it to the classes' `waive`")
@dry_run_option
@format_option
@cwd_option
def adopt(
    names: Sequence[str],
    stacks: Sequence[str],
    envs: Sequence[str],
    link: ClusterLink,
    floating: bool,
    allow: frozenset[str],
    waive: frozenset[str],
    dry_run: bool,
    output_format: Format,
    cwd: Path,
) -> None:
    """For each class it writes classes/CLASS.yaml, an entry in the stack's config, and a pin of the images that run
    now. With no CLASS, it takes every EC2NodeClass that the stack lacks. The cluster is only read.

    \b
    Example:
      nodeclass adopt --stack prod --context prod

    \f
    The stack needs its Kubernetes version, and a program that calls `from_config()`. Before it writes, `adopt` builds
    each manifest and compares it with the cluster's class and nodes. If any class would replace a node, it writes
    nothing for any stack.

    - User data is copied in plain text, so look for secrets before you commit.
    - A hand-written manifest in `manifestDir` becomes the class's file, and the rendered one takes its place.
    - Stacks that have the same class share its file, and each stack's config holds what differs.
    - A class with an alias gets `emit: alias`, unless its NodePools rule out GPU and Neuron instances.
    - Without waves, `--float` leaves the first stack that you name unpinned.

    With `applyToCluster`, hand each object over before `pulumi up`:

    1. Stop its present manager from deleting it. For Helm, annotate it with `helm.sh/resource-policy: keep`, and take
       it out of the chart. If Pulumi manages it already, run `pulumi state delete` on that resource.
    2. Clear its field owners:
       `kubectl patch ec2nodeclass NAME --type merge -p '{"metadata":{"managedFields":[{}]}}'`.
    3. Give the class the annotation `pulumi.com/patchForce: "true"`, under `metadata.annotations`.
    4. On Pulumi before 3.199, set `kubernetes:upsertExistingObjects: true` for that one update, and then remove it.
    """
    if not (stacks or envs):
        raise click.UsageError("Give --stack or --env.")

    async def work(context: CommandContext) -> list[AdoptResult]:
        chosen = [_as_stack(each) for each in context.selected(stacks, envs)]
        if link.context and len(chosen) > 1:
            raise click.UsageError(
                "--context names one cluster. For several stacks, set nodeclass:kubeContext in each."
            )
        targets = await gather_all(_read_target(context, each, names, link, is_one=len(chosen) == 1) for each in chosen)
        files = _class_files(targets)
        first_wave = _first_wave(context, chosen) if floating else []

        async def check_classes(target: _Target) -> list[Adoption]:
            latest: Latest = "no" if not floating else "floating" if target.stack in first_wave else "pinned"
            return await gather_all(
                _check_class(context, target, name, files[target, name], latest, sorted(waive), allow)
                for name in target.wanted
            )

        adoptions = await gather_all(map(check_classes, targets))
        plans = list(zip(targets, adoptions, strict=True))
        await _write(context, plans, lambda fresh: fresh.selected(stacks, envs), dry_run=dry_run)
        adopting = [target for target, found in plans if found]
        return [_result(target, found, adopting) for target, found in plans]

    results = run_in(cwd, f"Adopt into {', '.join([*stacks, *envs])}", work)
    for result in results:
        where = result.stack if len(results) > 1 else ""
        print_notices(
            placed(where, (notice for each in result.adoptions for notice in placed(each.name, each.notices)))
        )
    print_report(adoption_report(results, dry_run=dry_run), output_format)


@dataclass(frozen=True, eq=False)
class _Target:
    """A stack, with what was read of it, of its cluster and of its manifest folder."""

    stack: PulumiStack
    place: str
    """The stack's name for findings, which is empty where it is the only one."""
    settings: StackSettings
    secrets: ConfigSecrets
    snapshot: ClusterSnapshot
    resources: Mapping[str, Resource]
    pools: Sequence[Resource] | None
    wanted: Sequence[str]
    known: Sequence[str]
    handwritten: Handwritten

    @property
    def rendered(self) -> list[str]:
        """The manifests to write now: where they replace hand-written ones, or where no update would write them."""
        if not (self.settings.manifest_dir and (self.handwritten.texts or self.settings.deploy_branch)):
            return []
        return [manifest_path(self.settings.manifest_dir, name) for name in self.wanted]


@dataclass(frozen=True)
class _WithNewFile(LocalFiles):
    """The local files, with one more that is not written yet."""

    new_path: str = ""
    new_text: str = ""

    def text(self, path: str, *, field: str) -> str:
        return self.new_text if path == self.new_path else super().text(path, field=field)


def _as_stack(environment: Environment) -> PulumiStack:
    # `info` cannot stand in here: only this type can edit a stack's classes.
    if not isinstance(environment, PulumiStack):
        raise click.UsageError(f"{environment.info.name} is not a Pulumi stack, and adopt works only with those.")
    return environment


@contextmanager
def _concerning(place: str) -> Iterator[None]:
    try:
        yield
    except NodeClassError as error:
        raise NodeClassError(*placed(place, error.problems)) from None


async def _read_target(
    context: CommandContext, stack: PulumiStack, names: Sequence[str], link: ClusterLink, *, is_one: bool
) -> _Target:
    place = "" if is_one else stack.info.name
    with _concerning(place):
        settings, secrets = await _read_settings(stack)
        folder = stack.locate(settings.manifest_dir) if settings.manifest_dir else None
        if folder and stack.locate(FOLDER).resolve().is_relative_to(folder.resolve()):
            message, hint = f"holds {FOLDER}/, where the adopted classes' own files go", "Choose another folder."
            raise NodeClassError.of("nodeclass:manifestDir", message, hint, code="class-file-exists")
        data = await stack.read("config")
        raise_if_any(data.declared.problems)
        snapshot, resources, pools = await asyncio.to_thread(_read_live_classes, link_of(data, link), context.now)
        objects = {name: found.record.object_name for name, found in data.declared.classes.items()}
        wanted, known = choose(names, resources, objects, snapshot.context)
        handwritten = find_handwritten(folder, wanted) if folder and wanted else Handwritten({}, [])
    return _Target(stack, place, settings, secrets, snapshot, resources, pools, wanted, known, handwritten)


def _class_files(targets: Sequence[_Target]) -> dict[tuple[_Target, str], ClassFile]:
    """Give each class the file that it starts from. The stacks of a project share one, preferably hand-written."""
    users: dict[tuple[Path, str], list[_Target]] = {}
    for target in targets:
        for name in target.wanted:
            users.setdefault((target.stack.locate(shared_path(name)), name), []).append(target)
    files = {}
    for (path, name), sharing in users.items():
        shared = _existing_file(path, name)
        images = [resolved(target.resources[name]) for target in sharing]
        for target in sorted(sharing, key=lambda each: name not in each.handwritten.texts):
            file = files[target, name] = class_file(
                short_name(target.stack.stack),
                target.resources[name],
                target.handwritten.texts.get(name),
                shared,
                with_images=all(each == images[0] for each in images),
            )
            shared = shared or file
    return files


def _existing_file(path: Path, name: str) -> ClassFile | None:
    """Return the file of an earlier adoption of this class. One that holds anything else is refused when writing."""
    if not is_present(path):
        return None
    text, source = read_text(path, field=""), shared_path(name)
    classes = classes_in({source: load_documents(text, source=source)})
    return ClassFile(source, text) if any(each.name == name for each in classes) else None


def _first_wave(context: CommandContext, stacks: Sequence[PulumiStack]) -> list[PulumiStack]:
    """Return those of the stacks that are in the fleet's first wave or, without waves, the first that was named."""
    if not ((file := context.fleet_file) and file.fleet.waves):
        return [stacks[0]]
    first = [identity_of(file, name) for name in file.fleet.members(file.fleet.waves[0])]
    return [stack for stack in stacks if stack.info.identity in first]


async def _check_class(
    context: CommandContext,
    target: _Target,
    name: str,
    file: ClassFile,
    latest: Latest,
    waive: Sequence[str],
    allow: Collection[str],
) -> Adoption:
    """Return what adopts one class into one stack, or raise an error unless that replaces no node."""
    stack, settings, resource = target.stack, target.settings, target.resources[name]
    record = ClassRecord(name=name, object_name=name)
    with _concerning(target.place):
        request = AdoptRequest(
            target.snapshot,
            target.pools,
            settings.defaults,
            ClassDefinition(record, kubernetes_version=settings.kubernetes_version, cluster_name=settings.cluster_name),
            await stack.catalogue(record),
            EvaluationContext(
                context.now,
                stack.info.blocks,
                require_pins=settings.require_pins,
                how_to_pin=lambda _: "change the live class, and adopt it then",
                unpin_command=stack.info.command("unpin"),
            ),
            lambda path, text: _WithNewFile(stack.project.program_dir, path, text),
            waive,
            allow,
            file,
            target.handwritten.texts.get(name),
            latest,
        )
        try:
            if not settings.allow_plaintext_secrets:
                refuse_secrets(resource, target.secrets.of_stack)
            return await adopt_class(resource, request)
        except NodeClassError as error:
            hidden = target.secrets.of_class(name, {"spec": resource["spec"]}, from_config=False)
            raise NodeClassError(*placed(name, hidden.conceal_all(error).problems)) from None


async def _write(
    context: CommandContext,
    plans: Sequence[tuple[_Target, Sequence[Adoption]]],
    select: Callable[[CommandContext], Sequence[Environment]],
    *,
    dry_run: bool,
) -> None:
    """Write every stack's classes and render their manifests, or else put everything back."""
    undo: list[FileChange] = []
    try:
        for target, adoptions in ((target, adoptions) for target, adoptions in plans if adoptions):
            files = {each.path: each.text for each in adoptions}
            classes = {each.name: each.entry for each in adoptions}
            pins = {each.name: each.pin.to_plain() for each in adoptions if not each.floats}
            with _concerning(target.place):
                undo[:0] = await add_classes(
                    context.writer, target.stack, target.settings, files, classes, pins, dry_run=dry_run
                )
        # The hand-written manifests go last, once the classes' own files hold their text.
        taken_out = [change for target, _ in plans for change in target.handwritten.changes]
        undo[:0] = context.writer.write(taken_out, dry_run=dry_run)
        if (to_render := {t.stack.info.name: t.rendered for t, _ in plans if t.rendered}) and not dry_run:
            # An environment reads its config only once, so these are opened again.
            fresh = CommandContext(context.folder, context.session, context.now, context.writer)
            await _render(fresh, [each for each in select(fresh) if each.info.name in to_render], to_render)
    except BaseException:
        context.writer.write(undo)
        raise


async def _render(context: CommandContext, stacks: Sequence[Environment], paths: Mapping[str, Sequence[str]]) -> None:
    """Render the stacks, unless that would leave out one of these manifests, or change another."""
    planned = await render_all(context, stacks, check=False, dry_run=True)
    raise_if_any(
        problem
        for result in planned
        for problem in placed(result.environment, _render_problems(result.found, paths[result.environment]))
    )
    await render_all(context, stacks, check=False, dry_run=False)


def _render_problems(found: Mapping[str, str], adopted: Sequence[str]) -> Iterator[Finding]:
    for path in adopted:
        if path not in found:
            hint = "Nothing was written. Call from_config() in the program, with no other manifest_dir."
            yield Finding("", f"the program does not write {path}", hint, code="classes-not-read")
    for path, state in found.items():
        if path not in adopted and state in ("different", "stale"):
            hint = "Nothing was written. Run `nodeclass render` for this stack first, and review that change."
            yield Finding("", f"rendering would also change {path}", hint, code="would-drift")


async def _read_settings(stack: PulumiStack) -> tuple[StackSettings, ConfigSecrets]:
    """Return the stack's settings and secrets. They are decrypted, as a secret default changes a class too."""
    config = await stack.config.read()
    if any(key.startswith("nodeclass:") for key in config.sealed):
        config = await stack.config.read(decrypt=True)
    raise_if_any(map(not_opened, config.unknown))
    secrets = ConfigSecrets(config.values, config.secret_keys, stack.config.file)
    try:
        return read_stack_settings(config.values, stack.project.name), secrets
    except NodeClassError as error:
        raise secrets.of_stack.conceal_all(error) from None


def _read_live_classes(
    link: ClusterLink, now: datetime
) -> tuple[ClusterSnapshot, Mapping[str, Resource], list[Resource] | None]:
    """Return the cluster's snapshot, its classes by name, and its pools unless those cannot be read."""
    with connect(link) as cluster:
        snapshot = take_snapshot(cluster, now)
        classes = {each["metadata"]["name"]: each for each in cluster.node_classes()}
        return snapshot, classes, None if "nodepools" in snapshot.unread else list(cluster.node_pools())


def _result(target: _Target, adoptions: Sequence[Adoption], adopting: Sequence[_Target]) -> AdoptResult:
    # Stacks that deliver in the same way share their next step.
    steps = _next_steps(target.settings)
    alike = [each.stack.info for each in adopting if _next_steps(each.settings) == steps] or [target.stack.info]
    update = and_joined(f"`{each.deploy_command}`" for each in alike)
    step = steps.replace("{review}", command_for("review", alike)).replace("{update}", update)
    file, context = target.stack.config.file.name, target.snapshot.context
    return AdoptResult(target.stack.info.name, file, context, adoptions, target.known, step, target.rendered)


def _next_steps(settings: StackSettings) -> str:
    """Return what is left to do in a stack, with `{review}` and `{update}` in place of the commands."""
    if settings.apply_to_cluster:
        return "hand the objects over (docs/reference/commands.md#nodeclass-adopt), run {review}, then {update}"
    if not settings.manifest_dir:
        return "set nodeclass:manifestDir or nodeclass:applyToCluster, run {review}, then {update}"
    if settings.deploy_branch:
        return f"run {{review}}, commit all the files together, and merge into {settings.deploy_branch}"
    return "run {review}, then {update}, and commit all the files together"


def adoption_report(results: Sequence[AdoptResult], *, dry_run: bool) -> Document:
    stacks = [_stack_data(result) for result in results]
    data = {**(stacks[0] if len(stacks) == 1 else {}), "dryRun": dry_run, "stacks": stacks}
    rows = [
        [result.stack, each.name, each.path, _pin_cell(each), f"{each.nodes:,}"]
        for result in results
        for each in result.adoptions
    ]
    table = Table(["Stack", "Class", "File", "Pinned", "Nodes that stay"], rows)
    title = f"Adopt from {some(result.context for result in results)}"
    return Document(title, [Section("", [table, *_remarks(results)])], data, _summary(results, dry_run))


def _pin_cell(adoption: Adoption) -> str:
    return "no, it floats" if adoption.floats else adoption.pin.as_image_set().label


def _remarks(results: Sequence[AdoptResult]) -> list[Line]:
    """Say what in the new config might surprise, once for all the stacks in which it holds."""
    stacks_of: dict[str, list[str]] = defaultdict(list)
    for result in results:
        for each in result.adoptions:
            if each.entry.get("emit") == "alias":
                stacks_of[f"{each.name} has emit: alias, so that GPU and Neuron nodes keep their images"].append(
                    result.stack
                )
            if opt_outs := _opt_outs(each):
                stacks_of[f"{each.name} sets {', '.join(opt_outs)} to null, so as not to inherit that"].append(
                    result.stack
                )
        for name in result.known:
            stacks_of[f"{name} is already a class"].append(result.stack)
    return [Line(f"In {some(stacks)}, {remark}.") for remark, stacks in stacks_of.items()]


def _summary(results: Sequence[AdoptResult], dry_run: bool) -> list[Line]:
    if not (results := [result for result in results if result.adoptions]):
        return [Line("Nothing to adopt.")]
    nodes = sum(each.nodes for result in results for each in result.adoptions)
    lines = [Line(f"The images and node settings match the live classes and their {count(nodes, 'node')}.")]
    if dry_run:
        return [*lines, Line("This was a dry run: nothing was written.")]
    written = [count(len({each.path for result in results for each in result.adoptions}), "class file")]
    if manifests := sum(len(result.rendered) for result in results):
        written.append(count(manifests, "manifest"))
    written += [result.stack_file for result in results]
    lines.append(Line(f"Wrote {', '.join(written)}. No cluster was changed."))
    return [*lines, *map(Line, dict.fromkeys(f"Next: {result.next_step}." for result in results))]


def _opt_outs(adoption: Adoption) -> list[str]:
    """Return the fields that the class sets to null, to keep them from the defaults or from a shared file."""
    return [field_path(location) for location, value in leaves(adoption.entry) if value is None]


def _stack_data(result: AdoptResult) -> dict[str, object]:
    return {
        "stack": result.stack,
        "context": result.context,
        "classes": [_adoption_data(each) for each in result.adoptions],
        "alreadyDeclared": result.known,
        "manifests": result.rendered,
    }


def _adoption_data(adoption: Adoption) -> dict[str, object]:
    return {
        "name": adoption.name,
        "file": adoption.path,
        "settings": adoption.entry,
        "release": adoption.pin.release,
        "images": adoption.pin.as_image_set().ids,
        "pinned": not adoption.floats,
        "nodes": adoption.nodes,
        "findings": [notice.to_plain() for notice in adoption.notices],
    }
