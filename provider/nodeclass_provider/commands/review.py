"""`nodeclass review`."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import click

from nodeclass_provider.adapters.files.fleet_file import blocks_for
from nodeclass_provider.adapters.pulumi.project import Project, short_name
from nodeclass_provider.adapters.pulumi.stack import PulumiStack
from nodeclass_provider.adapters.terraform.saved_plan import SavedPlan
from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.commands.cluster_link import link_options, snapshot_of
from nodeclass_provider.commands.context import CommandContext, for_each_environment, packages_near, run_in
from nodeclass_provider.commands.documentation import Documentation
from nodeclass_provider.commands.options import (
    cwd_option,
    exit_if_held,
    fail_on_option,
    file_option,
    format_option,
    print_report,
    stack_options,
)
from nodeclass_provider.commands.review_base import review_against
from nodeclass_provider.commands.review_report import REVIEW_GATES, REVIEW_KEYS, review_report
from nodeclass_provider.commands.sources import promotion_into, wave_of
from nodeclass_provider.findings import NodeClassError, gather_all, or_error
from nodeclass_provider.lifecycle import changes
from nodeclass_provider.lifecycle.changes import Change, Review, with_blocks
from nodeclass_provider.lifecycle.environment import Environment, EnvironmentData
from nodeclass_provider.lifecycle.gates import GATES, gates_held
from nodeclass_provider.lifecycle.review import review as review_classes
from nodeclass_provider.lifecycle.review import with_packages, with_sources
from nodeclass_provider.lifecycle.unpromoted import images_to_judge, with_unpromoted
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.output import Format
from nodeclass_provider.packages.source import PackageSource
from nodeclass_provider.stored.snapshot import ClusterSnapshot


@click.command()
@Documentation(gates=REVIEW_GATES, json_keys=REVIEW_KEYS)
@stack_options(several=True)
@click.option("--base", metavar="REF", help="Compare the files with those at this git ref. Needs no credentials.")
@file_option(
    "--plan",
    "plan_file",
    dash=True,
    help="Review a Terraform plan, from the output of `show -json` (- for stdin). Needs no credentials.",
)
@link_options()
@fail_on_option(*GATES)
@format_option
@cwd_option
def review(
    stacks: Sequence[str],
    envs: Sequence[str],
    base: str | None,
    plan_file: Path | None,
    link: ClusterLink,
    fail_on: frozenset[str],
    output_format: Format,
    cwd: Path,
) -> None:
    """It says whether nodes are replaced, and flags a downgrade, another owner or a removed class. What it cannot
    compare is unknown, and a gate on that holds. It names changed settings, and never shows their values.

    \b
    Examples:
      nodeclass review --stack prod --fail-on downgrade,removal
      nodeclass review --base origin/main --format markdown
      tofu show -json plan.out | nodeclass review --plan -

    \f
    With `--stack` or `--env`, the next update is compared with:

    | Place | When |
    |---|---|
    | What is deployed | Always. Classes are matched by their object's name, so renaming only a key is no change |
    | The manifest on disk | Where it is not what was deployed, as after a revert |
    | The live class, with a count of the nodes that go | Where a cluster is linked. `patchedFields` are left out |
    | Its `fromFile`, with `status.amis` | For a new class with no cluster linked |

    `--base` compares pins, settings, `fromFile`s, `userDataFile`s and manifests with those at the ref. It runs none of
    the project's code, and reads no file outside the repository. Outside a project, it covers every Pulumi project of
    the repository, and a Terraform workspace of the fleet is unknown once a file that its plan may read has changed.

    Any other change is unknown, such as one to the program, `Pulumi.yaml`, requirements, `aws:` config or a secret. So
    are the images of new selectors with no new pin or manifest. `--stack` settles those. These are harmless:

    - Other stacks' files, documentation, CI files and comments, unless the program or its config names the file.
    - `requirePins`, `deployBranch`, a fleet file's environments and waves, and a block's reason.
    - Config in other namespaces, `aws:defaultTags` and the repository's other files, if the program only calls
      `from_config()`. For any other program, the row `(classes in code)` stands for the classes that no file shows.

    A program with code of its own may pass `defaults` to `from_config`. So unless the stack has `configOnly`, a change
    of a class that seems to replace no node is unknown.

    Values in ESC and other stacks' outputs are not compared. Blocks count both at the ref and in the working tree, so
    lift a block in one pull request, and pin its release in the next.

    `--plan` with `--env`, the workspace that the plan was made for, also reads the earlier waves. It can then show the
    source and the soak, and gate on `unpromoted`. Without `--context` or `--snapshot`, an import is unknown, and an
    edit by hand shows only where a `kubernetes_manifest` is about to undo it.

    `unpromoted` does not ask the rules that need AWS, such as `minimumAge`. A class that keeps its images passes it,
    even in a wave on hold. So does one that returns to earlier images, unless it was rolled back from them.

    Where a deployed class's next images are unknown, or a linked cluster cannot be read, every condition but `blocked`
    and `unpromoted` holds. The package conditions hold for every change of a Bottlerocket or Windows image.
    """
    if plan_file and (stacks or base is not None):
        raise click.UsageError("--plan goes without --stack and --base.")
    if "unpromoted" in fail_on and (base is not None or (plan_file and not envs)):
        raise click.UsageError("--fail-on unpromoted reads the wave before. Give --stack or --env, and no --base.")
    if base is None and not (stacks or envs or plan_file):
        raise click.UsageError("Give --stack or --env, --base to compare files in git, or --plan for Terraform.")

    async def work(context: CommandContext) -> tuple[str, list[changes.Review]]:
        if plan_file:
            subject = "the plan" if str(plan_file) == "-" else plan_file.name
            if len(chosen := context.selected([], envs)) > 1:
                raise click.UsageError("--plan goes with one --env: the one that the plan was made for.")
            return subject, [await _review_saved_plan(context, plan_file, link, chosen[0] if chosen else None)]
        chosen = context.selected(stacks, envs) if base is None else []
        if link and len(chosen) != 1:
            raise click.UsageError("--context and --snapshot go with one --stack or --env, and without --base.")
        if base is not None:
            return f"against {base}", await review_against(context, base, stacks, envs)
        return ", ".join(each.info.name for each in chosen), await _review_stacks(context, chosen, link)

    subject, reviews = run_in(cwd, "Reviewing", work)
    print_report(review_report(f"Node images: {subject}", reviews, datetime.now(UTC)), output_format)
    exit_if_held({held for found in reviews for change in found.changes for held in gates_held(change)}, fail_on)


async def _review_stacks(context: CommandContext, stacks: Sequence[Environment], link: ClusterLink) -> list[Review]:
    source = packages_near(context.folder)
    return await gather_all(_review_stack(context, each, link, source) for each in stacks)


async def _review_stack(
    context: CommandContext, stack: Environment, link: ClusterLink, source: PackageSource
) -> Review:
    """Compare what the environment's next update would do with what it has deployed, and with its cluster."""
    data, cluster = await asyncio.gather(stack.read("program", decrypt=True), snapshot_of(stack, link, workloads=True))
    changes = await _with_origins(context, await review_classes(data, cluster), data, link)
    branch = data.deploy_branch
    has_files = any(found.file for found in data.declared.classes.values())
    is_pulumi = stack.info.tool == "pulumi"
    read = ["the program" if is_pulumi else "the configuration", f"the branch {branch}" if branch else "state"]
    if has_files:
        read.append("the manifest files" if is_pulumi else "the deliveries")
    return await with_packages(_with_cluster(changes, read, cluster), source)


async def _with_origins(
    context: CommandContext, changes: list[Change], target: EnvironmentData, link: ClusterLink
) -> list[Change]:
    """Add where the new images have run, and why the environment's wave could not take them."""
    if any(change.before and change.after and change.kind != "unchanged" for change in changes):
        changes = with_sources(changes, await _possible_sources(context, target.environment), context.now)
    if any(images_to_judge(change, target) for change in changes):
        changes = with_unpromoted(changes, target, await or_error(promotion_into(context, target, link)))
    return changes


async def _possible_sources(context: CommandContext, stack: Environment) -> dict[str, Mapping[str, ClassState]]:
    """Return what is deployed in the wave before this environment, and in its project's other stacks.

    They only show where the images come from, so one that cannot be read is left out without an error.
    """
    others: dict[object, Environment] = {}
    for name in _wave_before(context, stack):
        with suppress(NodeClassError):
            other = context.environment(name)
            others[other.info.identity] = other
    if stack.info.tool == "pulumi":
        project = Project.find(stack.info.folder)
        qualifier = stack.info.stack.removesuffix(short_name(stack.info.stack))
        for name in project.configured_stacks():
            sibling = PulumiStack(context.session, project, qualifier + name)
            others.setdefault(sibling.info.identity, sibling)
    others.pop(stack.info.identity, None)
    read = await for_each_environment(context, others.values(), lambda other: other.read("deployed"))
    return {data.name: data.deployed for data in sorted(read.succeeded, key=lambda data: data.name)}


def _wave_before(context: CommandContext, environment: Environment) -> list[str]:
    """Return the environments of the wave before the one that this environment is in."""
    if not (index := wave_of(context, environment)):
        return []
    fleet = context.require_fleet().fleet
    return fleet.members(fleet.waves[index - 1])


async def _review_saved_plan(
    context: CommandContext, path: Path, link: ClusterLink, environment: Environment | None = None
) -> Review:
    """Review a plan. With the environment that it was made for, the waves before that are read too."""
    if environment and environment.info.tool != "terraform":
        message = f"is a Terraform plan, and {environment.info.name} is a Pulumi stack"
        raise NodeClassError.of("--plan", message, "Name the plan's workspace with --env.", code="invalid-value")
    plan = SavedPlan(path, context.now)
    data, cluster = await plan.read("program"), await snapshot_of(plan, link, workloads=True)
    changes, blocks = await review_classes(data, cluster), blocks_for(context.folder)
    if environment:
        changes = [replace(change, stack=environment.info.name) for change in changes]
        changes = await _with_origins(context, changes, replace(data, environment=environment), link)
        blocks = (*blocks, *environment.info.blocks)
    found = _with_cluster(changes, ["the plan"], cluster)
    return await with_packages(with_blocks(found, blocks), packages_near(context.folder))


def _with_cluster(
    changes: Sequence[Change], read: Sequence[str], cluster: ClusterSnapshot | NodeClassError | None
) -> Review:
    """Return the review, with the name of the cluster that was read or the reason why it could not be."""
    context = cluster.context if isinstance(cluster, ClusterSnapshot) else None
    return Review(changes, read, context, cluster.problems if isinstance(cluster, NodeClassError) else ())
