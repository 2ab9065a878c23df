"""`nodeclass adopt`."""

from __future__ import annotations

import asyncio
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import get_args

import click

from nodeclass_provider.adapters.files.local import LocalFiles
from nodeclass_provider.adapters.pulumi.config import read_stack_settings
from nodeclass_provider.adapters.pulumi.config_secrets import ConfigSecrets
from nodeclass_provider.adapters.pulumi.new_classes import add_classes
from nodeclass_provider.adapters.pulumi.stack import PulumiStack
from nodeclass_provider.adapters.pulumi.stack_config import not_opened
from nodeclass_provider.cluster.link import ClusterLink, Resource
from nodeclass_provider.cluster.reading import take_snapshot
from nodeclass_provider.commands.cluster_link import connect, link_of, link_options
from nodeclass_provider.commands.context import CommandContext, run_in
from nodeclass_provider.commands.options import (
    choices_option,
    cwd_option,
    dry_run_option,
    format_option,
    print_notices,
    print_report,
    stack_options,
)
from nodeclass_provider.findings import NodeClassError, gather_all, placed, raise_if_any
from nodeclass_provider.lifecycle.adopt import (
    ALREADY_DRIFTED,
    FOLDER,
    Adoption,
    AdoptRequest,
    AdoptResult,
    adopt_class,
    choose,
    refuse_secrets,
)
from nodeclass_provider.manifest.evaluate import ClassDefinition, EvaluationContext
from nodeclass_provider.output import Document, Format, Line, Section, Table
from nodeclass_provider.settings.classes import StackSettings
from nodeclass_provider.settings.validation import field_path, leaves
from nodeclass_provider.settings.waivers import CheckName
from nodeclass_provider.stored.class_record import ClassRecord
from nodeclass_provider.stored.snapshot import ClusterSnapshot
from nodeclass_provider.text import count


@click.command()
@click.argument("names", nargs=-1, metavar="[CLASS]...")
@stack_options(several=False)
@link_options(snapshots=False)
@choices_option("--allow", "CODE", [ALREADY_DRIFTED], "Lift this refusal")
@choices_option("--waive", "CHECK", get_args(CheckName), "Put this in the classes' waive")
@dry_run_option
@format_option
@cwd_option
def adopt(
    names: Sequence[str],
    stack: str | None,
    env: str | None,
    link: ClusterLink,
    allow: frozenset[str],
    waive: frozenset[str],
    dry_run: bool,
    output_format: Format,
    cwd: Path,
) -> None:
    """With no CLASS, every EC2NodeClass that the stack does not have yet. Writes classes/CLASS.yaml, the class's config
    and a pin of what runs, or else nothing. The cluster is only read.
    """
    if not (stack or env):
        raise click.UsageError("Give --stack or --env.")

    async def work(context: CommandContext) -> AdoptResult:
        target = context.one_selected(stack, env)
        # `info` cannot stand in here: only this type can edit a stack's classes.
        if not isinstance(target, PulumiStack):
            raise click.UsageError(f"{target.info.name} is no Pulumi stack, and adopt writes a stack's config.")
        return await _adopt_classes(context, target, names, link, waive=sorted(waive), allow=allow, dry_run=dry_run)

    result = run_in(cwd, f"Adopt into {stack or env}", work)
    print_notices(notice for each in result.adoptions for notice in placed(each.name, each.notices))
    print_report(adoption_report(result, dry_run=dry_run), output_format)


@dataclass(frozen=True)
class _WithNewFile(LocalFiles):
    """The local files, with one more that is not written yet."""

    new_path: str = ""
    new_text: str = ""

    def text(self, path: str, *, field: str) -> str:
        return self.new_text if path == self.new_path else super().text(path, field=field)


async def _adopt_classes(
    context: CommandContext,
    stack: PulumiStack,
    names: Sequence[str],
    link: ClusterLink,
    *,
    waive: Sequence[str],
    allow: Collection[str],
    dry_run: bool,
) -> AdoptResult:
    """Check that adopting each class replaces no node. Write them all if so, and otherwise none."""
    settings, secrets = await _read_settings(stack)
    if settings.manifest_dir and stack.locate(settings.manifest_dir).resolve() == stack.locate(FOLDER).resolve():
        message = f"is {FOLDER}, where the adopted classes' own files go"
        raise NodeClassError.of("nodeclass:manifestDir", message, "Choose another folder.", code="class-file-exists")
    data = await stack.read("config")
    declared = data.declared
    raise_if_any(declared.problems)
    snapshot, resources, pools = await asyncio.to_thread(_read_live_classes, link_of(data, link), context.now)
    objects = {name: found.record.object_name for name, found in declared.classes.items()}
    wanted, known = choose(names, resources, objects, snapshot.context)

    async def check_class(name: str) -> Adoption:
        record = ClassRecord(name=name, object_name=name)
        definition = ClassDefinition(
            record, kubernetes_version=settings.kubernetes_version, cluster_name=settings.cluster_name
        )
        catalogue = await stack.catalogue(record)
        evaluation = EvaluationContext(
            context.now, stack.info.blocks, how_to_pin=lambda _: "change the live class, and adopt it then"
        )

        def files_with(path: str, text: str) -> LocalFiles:
            return _WithNewFile(stack.project.program_dir, path, text)

        try:
            request = AdoptRequest(
                snapshot, pools, settings.defaults, definition, catalogue, evaluation, files_with, waive, allow
            )
            if not settings.allow_plaintext_secrets:
                refuse_secrets(resources[name], secrets.of_stack)
            return await adopt_class(resources[name], request)
        except NodeClassError as error:
            hidden = secrets.of_class(name, {"spec": resources[name]["spec"]}, from_config=False)
            raise NodeClassError(*placed(name, hidden.conceal_all(error).problems)) from None

    if adoptions := await gather_all(map(check_class, wanted)):
        files = {each.path: each.text for each in adoptions}
        classes = {each.name: each.entry for each in adoptions}
        pins = {each.name: each.pin.to_plain() for each in adoptions}
        await add_classes(context.writer, stack, settings, files, classes, pins, dry_run=dry_run)
    is_delivered = bool(settings.manifest_dir or settings.apply_to_cluster)
    return AdoptResult(stack.info.name, stack.config.file.name, snapshot.context, adoptions, known, is_delivered)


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


def adoption_report(result: AdoptResult, *, dry_run: bool) -> Document:
    rows = [[each.name, each.path, each.pin.as_image_set().label, f"{each.nodes:,}"] for each in result.adoptions]
    blocks: list[Table | Line] = [Table(["Class", "File", "Pinned", "Nodes that stay"], rows)]
    for each in result.adoptions:
        if each.entry.get("emit") == "alias":
            reason = "GPU and Neuron nodes, which its pools do not rule out, keep their own images"
            blocks.append(Line(f"{each.name} has emit: alias, so that {reason}."))
        if opt_outs := _opt_outs(each):
            blocks.append(Line(f"{each.name} opts out of the defaults' {', '.join(opt_outs)}."))
    blocks += [Line(f"{name} is a class of {result.stack} already.") for name in result.known]
    data = {
        "stack": result.stack,
        "context": result.context,
        "dryRun": dry_run,
        "classes": [_adoption_data(each) for each in result.adoptions],
        "alreadyDeclared": result.known,
    }
    title = f"Adopt from {result.context} into {result.stack}"
    return Document(title, [Section(blocks=blocks)], data, _summary(result, dry_run))


def _summary(result: AdoptResult, dry_run: bool) -> list[Line]:
    if not result.adoptions:
        return [Line("Nothing to adopt.")]
    nodes, stack = sum(each.nodes for each in result.adoptions), shlex.quote(result.stack)
    lines = [Line(f"The images and node settings stay as they are live, and {count(nodes, 'node')} fit them.")]
    if dry_run:
        return [*lines, Line("This was a dry run: nothing was written.")]
    lines.append(
        Line(f"Wrote {count(len(result.adoptions), 'file')} and {result.stack_file}. The cluster is as it was.")
    )
    if not result.is_delivered:
        lines.append(Line("Set nodeclass:manifestDir or nodeclass:applyToCluster, so that an update delivers them."))
    return [*lines, Line(f"Next: `nodeclass review --stack {stack}`, then `pulumi up --stack {stack}`.")]


def _opt_outs(adoption: Adoption) -> list[str]:
    """Return the fields that the class sets to null, so that the stack's defaults do not apply to them."""
    return [field_path(location) for location, value in leaves(adoption.entry) if value is None]


def _adoption_data(adoption: Adoption) -> dict[str, object]:
    return {
        "name": adoption.name,
        "file": adoption.path,
        "settings": adoption.entry,
        "release": adoption.pin.release,
        "images": adoption.pin.as_image_set().ids,
        "nodes": adoption.nodes,
        "findings": [notice.to_plain() for notice in adoption.notices],
    }
