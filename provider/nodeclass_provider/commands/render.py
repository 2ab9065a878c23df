"""`nodeclass render`."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click

from nodeclass_provider.adapters.files import manifests
from nodeclass_provider.adapters.files.manifests import Manifest
from nodeclass_provider.adapters.files.owner_files import owner_file
from nodeclass_provider.adapters.files.writer import FileChange
from nodeclass_provider.commands.context import CommandContext, for_each_environment, run_in
from nodeclass_provider.commands.documentation import Documentation
from nodeclass_provider.commands.options import (
    EXIT_CONDITION_HELD,
    cwd_option,
    dry_run_option,
    format_option,
    print_notices,
    print_report,
    stack_options,
)
from nodeclass_provider.commands.writing import as_manifest, refuse_shared_files
from nodeclass_provider.findings import Finding, placed, raise_if_any
from nodeclass_provider.lifecycle.environment import Environment, EnvironmentData
from nodeclass_provider.lifecycle.render import Rendered, rendered
from nodeclass_provider.output import Document, Format, Line, Section, Table

_JSON_KEYS = {
    "environments": "The environments whose files change.",
    "files[].stack, files[].path": "A manifest, and its stack.",
    "files[].found": (
        "How it was found: `current`, `missing`, `different`, `unmarked` (its owner file is missing or out of date)"
        " or `stale` (its class is gone)."
    ),
}


@click.command()
@Documentation(json_keys=_JSON_KEYS)
@stack_options(several=True)
@click.option("--check", is_flag=True, help=f"Write nothing, and exit {EXIT_CONDITION_HELD} if a file would change.")
@dry_run_option
@format_option
@cwd_option
def render(
    stacks: Sequence[str], envs: Sequence[str], check: bool, dry_run: bool, output_format: Format, cwd: Path
) -> None:
    """Use it where Argo CD or Flux applies the manifests from git. With no --stack or --env, it renders every stack of
    this project, or outside a project the whole fleet.

    \b
    Example:
      nodeclass render --stack prod --check

    \f
    It writes and removes the same files as `pulumi up`, byte for byte, and changes no state. A floating class gets the
    images that its selectors give now. Under `--check` it passes with the images in its manifest while those are still
    allowed, so a new release fails no pull request.

    Unless the stack has `configOnly`, it runs a preview. The stack must then exist, and a value that only an update
    can give is an error. It keeps, and names, a manifest that an update may keep, such as one with `retain_on_delete`.
    Under the plugin, it removes only the manifests of classes in config.
    """

    async def work(context: CommandContext) -> list[Rendered]:
        chosen = context.selected(stacks, context.selected_names(stacks, envs)) or await context.all_stacks()
        return await render_all(context, chosen, check=check, dry_run=dry_run)

    results = run_in(cwd, "Rendering", work)
    print_notices(notice for result in results for notice in result.notices)
    print_report(render_report(results, wrote=not (check or dry_run)), output_format)
    if check and any(result.changed for result in results):
        sys.exit(EXIT_CONDITION_HELD)


@dataclass(frozen=True)
class _RenderPlan:
    result: Rendered
    wanted: Sequence[Manifest] = ()
    changes: Sequence[FileChange] = ()


async def render_all(
    context: CommandContext, stacks: Sequence[Environment], *, check: bool, dry_run: bool
) -> list[Rendered]:
    """Write every stack's manifests, or none if any stack has a problem."""
    planned = await for_each_environment(context, stacks, partial(_plan_render, check=check))
    raise_if_any(planned.problems)
    plans = planned.succeeded
    refuse_shared_files([(each.result.environment, each.wanted) for each in plans])
    if not check:
        context.writer.write([change for each in plans for change in each.changes], dry_run=dry_run)
    if not (check or dry_run):
        for each in plans:
            for file in each.wanted:
                manifests.keep_private(file)
    return [each.result for each in plans]


async def _plan_render(environment: Environment, check: bool) -> _RenderPlan:
    """Work out which of an environment's manifests to write and which to remove. Nothing is written yet."""
    # What is deployed does not matter here, so a clone that lacks the deploy branch will do.
    data = await environment.read("files")
    name, files = data.name, data.files
    if not files:
        message = f"only `{data.info.deploy_command}` delivers its classes, so nothing was rendered."
        return _RenderPlan(Rendered(name, {}, [Finding.note("", message, code="no-file", place=name)]))
    texts = await rendered(data, keep_floating=check)
    wanted = {path: as_manifest(files, path, file) for path, file in sorted(texts.items())}
    deployed = {path: as_manifest(files, path, file) for path, file in files.in_state.items()}
    checked = {path: manifests.check(file, deployed.get(path)) for path, file in wanted.items()}
    changes = [change for path in wanted for change in manifests.changes_to_write(wanted[path], checked[path])]
    found: dict[str, str] = dict(checked)

    classes = data.declared.classes.items()
    notices = [notice for key, each in classes for notice in data.about(key, each.notices)]
    notices = [notice for notice in notices if notice.severity == "warning"]
    for path, stale in files.stale.items():
        shown = Path(os.path.relpath(path, files.root)).as_posix()
        if why := stale.why_kept:
            message = f"{shown} is kept, as {why}. To remove the class, delete it and {owner_file(path).name}."
            notices.append(Finding.warning("", message, code="manifest-kept", facts={"path": str(path)}))
        elif foreign := manifests.remove(path, stale.mark, _text_of(path, deployed), dry_run=True):
            notices += foreign
            changes.append(FileChange(owner_file(path), None))
        else:
            found[shown] = "stale"
            changes += [FileChange(path, None), FileChange(owner_file(path), None)]
    result = Rendered(name, found, placed(name, notices), _image_moves(data, check=check))
    return _RenderPlan(result, list(wanted.values()), changes)


def _image_moves(data: EnvironmentData, *, check: bool) -> dict[str, str]:
    """Return the change of images in each manifest. With `check`, a floating class may keep those of its file."""
    moves = {}
    for name, found in data.declared.classes.items():
        old, new = found.file and found.file.images, found.planned and found.planned.images
        if old and new and old.ids != new.ids and (name in data.pins or not check):
            has_new_release = old.release and new.release and old.release != new.release
            words = f"{old.release} to {new.release}" if has_new_release else "other images"
            moves[str(found.record.delivery.file)] = words
    return moves


def _text_of(path: Path, deployed: Mapping[str, Manifest]) -> str | None:
    return next((file.content for file in deployed.values() if file.path == path), None)


_FOUND = {
    "missing": "is missing",
    "different": "is out of date",
    "unmarked": "lacks its owner file, or that is out of date",
    "stale": "belongs to no class any more",
}
_DONE = {"missing": "written", "different": "written", "unmarked": "owner file written", "stale": "removed"}


def render_report(results: Sequence[Rendered], *, wrote: bool) -> Document:
    words = _DONE if wrote else _FOUND
    rows = [
        [result.environment, path, words[found] + (f": {result.moves[path]}" if path in result.moves else "")]
        for result in results
        for path, found in result.changed.items()
    ]
    total = sum(len(result.found) for result in results)
    if not rows:
        summary = f"Nothing to change in {total} manifest{'s' * (total != 1)}."
    elif wrote:
        summary = f"Changed {len(rows)} of {total}. Next: commit the manifests and their owner files."
    else:
        summary = f"{len(rows)} of {total} would change. Run this without --check or --dry-run, and commit."
    data = {
        "dryRun": not wrote,
        "environments": [result.environment for result in results if result.changed],
        "files": [
            {"stack": r.environment, "path": path, "found": found} for r in results for path, found in r.found.items()
        ],
        "findings": [notice.to_plain() for result in results for notice in result.notices],
    }
    return Document("Manifests", [Section("", [Table(["Stack", "File", "Result"], rows)])], data, [Line(summary)])
