"""The reports of the commands that write pins, for single environments and for the whole fleet."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from nodeclass_provider.commands.show_images import KIND_WORDS, set_data, show_span
from nodeclass_provider.findings import Finding
from nodeclass_provider.lifecycle.environment import EnvironmentInfo
from nodeclass_provider.lifecycle.history import kubernetes_move
from nodeclass_provider.lifecycle.pin import PinChange, PinPlan
from nodeclass_provider.output import Document, Folded, Line, Section, Table
from nodeclass_provider.output.document import Element
from nodeclass_provider.text import and_joined

PIN_KEYS = {
    "stack": "The stack, or null if there are several.",
    "environments": "The environments whose files change.",
    "manifests": "The manifests that `--render` changes.",
    "classes[].stack, classes[].name": "A class, and its stack.",
    "classes[].old, classes[].new": "Its [sets of images](#json) before and after, or null.",
    "classes[].change": f"One of {', '.join(f'`{kind}`' for kind in KIND_WORDS)}.",
    "classes[].pinChanged": "Whether its pin changes.",
    "classes[].risks": "The [codes](findings.md) of the change's risks, such as `downgrade`.",
    "classes[].soakSeconds": "In a promotion, how long the source has run the images.",
}
FLEET_KEYS = {
    "files": "The files to commit.",
    "matrix": "`{environment, command}` for each environment to deploy. One that has a `deployBranch` is left out.",
    "failed": "The environments that had an error.",
}


def pins_report(title: str, results: Sequence[PinPlan], now: datetime, *, dry_run: bool) -> Document:
    sections = [Section(result.target.name if len(results) > 1 else "", _blocks(result.changes)) for result in results]
    data = pins_data(results, now, dry_run=dry_run)
    summary = _summary(results, dry_run)
    if stuck := dict.fromkeys(problem.place for result in results for problem in result.problems):
        summary.append(Line(f"Not changed: {', '.join(stuck)}. See the errors.", "danger"))
    return Document(title, sections, data, summary)


def pins_data(results: Sequence[PinPlan], now: datetime, *, dry_run: bool) -> dict[str, Any]:
    return {
        "stack": results[0].target.name if len(results) == 1 else None,
        "dryRun": dry_run,
        "environments": [result.target.name for result in results if result.pins or result.manifests],
        "manifests": [path for result in results for path in result.manifests],
        "classes": [_change_data(result.target.name, move, now) for result in results for move in result.changes],
        "findings": [
            finding.to_plain() | {"stack": result.target.name}
            for result in results
            for finding in (*result.all_notices, *result.problems)
        ],
    }


def move_cells(move: PinChange) -> list[str]:
    return [move.name, _before(move), _after(move), _change_words(move)]


def _blocks(moves: Sequence[PinChange]) -> list[Element]:
    """Show one environment's changes: a row for each class, the ids of the images that move, and the risks."""
    columns = ["Class", "Before", "After", "Change"]
    rows = [move_cells(move) for move in moves]
    if any(move.soak is not None for move in moves):
        columns.append("Soak")
        for row, move in zip(rows, moves, strict=True):
            row.append("-" if move.soak is None else show_span(move.soak))
    blocks: list[Element] = [Table(columns, rows)]
    if ids := [row for move in moves for row in _id_rows(move)]:
        blocks.append(Folded("Image ids", [Table(["Class", "Image", "Before", "After"], ids)]))
    for move in moves:
        if move.images:
            blocks += [Line(f"{move.name}: {risk.message}", "warning") for risk in move.change.risks.values()]
    return blocks


def _id_rows(move: PinChange) -> list[list[str]]:
    if not (move.images and move.changes_images):
        return []
    old = move.before.ids if move.before else {}
    new = move.images.ids
    return [[move.name, slot, old.get(slot, "-"), new.get(slot, "-")] for slot in sorted({*old, *new})]


def _summary(results: Sequence[PinPlan], dry_run: bool) -> list[Line]:
    """Say which files were written, and how to deploy the pins."""
    changed = [result for result in results if changed_files([result])]
    same = [result for result in results if not changed_files([result])]
    lines = [Line(f"Nothing to change in {', '.join(each.target.info.pins_file for each in same)}.")] if same else []
    if changed and dry_run:
        return [*lines, dry_run_line(changed_files(changed))]
    undeployed = [result for result in same if any(map(_is_undeployed, result.changes))]
    if undeployed and not changed:
        lines.append(Line("These pins are not deployed yet."))
    return [*lines, *next_steps(changed_files(changed), [*changed, *undeployed], dry_run, review=True)]


def _is_undeployed(move: PinChange) -> bool:
    return bool(move.images and (not move.deployed or move.deployed.ids != move.images.ids))


def _change_data(stack: str, move: PinChange, now: datetime) -> dict[str, object]:
    return {
        "stack": stack,
        "name": move.name,
        "change": move.change.kind,
        "pinChanged": move.changes_the_file,
        "old": set_data(move.before, now),
        "new": set_data(move.images, now),
        "risks": list(move.change.risks),
        "soakSeconds": None if move.soak is None else int(move.soak.total_seconds()),
    }


def _before(move: PinChange) -> str:
    if move.old_pin_is_damaged:
        return "unreadable pin"
    if move.old_pin:
        return move.old_pin.as_image_set().label
    return f"floating at {move.deployed.label}" if move.deployed else "floating"


def _after(move: PinChange) -> str:
    return move.images.label if move.images else "floating"


def _change_words(move: PinChange) -> str:
    stays_floating = move.images and not move.pin and not move.changes_the_file
    if not (move.changes_the_file or stays_floating):
        return "none"
    if not (move.pin or stays_floating):
        return "unpinned"
    kubernetes = move.before and move.images and kubernetes_move(move.before, move.images)
    return KIND_WORDS[move.change.kind] + (", Kubernetes {} to {}".format(*kubernetes) if kubernetes else "")


MOVE_COLUMNS = ("Environment", "Class", "Before", "After", "Change")


def fleet_move_blocks(results: Sequence[PinPlan], expected: str = "") -> list[Table | Line]:
    """Show the changes of several environments in one table, with a warning for each risk but the `expected` one."""
    moves = [(result.target.name, move) for result in results for move in result.changes]
    risks = [
        Line(f"{name}/{move.name}: {risk}", "warning")
        for name, move in moves
        for code, risk in move.change.risks.items()
        if code != expected
    ]
    return [Table(MOVE_COLUMNS, [[name, *move_cells(move)] for name, move in moves]), *risks]


def changed_files(results: Sequence[PinPlan]) -> list[str]:
    files = []
    for result in results:
        if result.pins:
            files.append(result.target.info.pins_file)
        files += result.manifests
    return files


def dry_run_line(files: Sequence[str]) -> Line:
    return Line(f"Dry run: {', '.join(files)} would change. Run it again without --dry-run to write this.")


def next_steps(
    changed: Sequence[str], to_deploy: Sequence[PinPlan], dry_run: bool, *, review: bool = False
) -> list[Line]:
    """Say which files were written, and how to deploy each environment."""
    if changed and dry_run:
        return [dry_run_line(changed)]
    merged = [plan for plan in to_deploy if plan.target.deploy_branch]
    updated = [plan.target for plan in to_deploy if not plan.target.deploy_branch]
    steps = []
    # Where the merge deploys, a pin without its manifest would deploy nothing.
    if unrendered := [plan.target.info for plan in merged if not plan.is_rendered]:
        steps.append(f"run {command_for('render', unrendered)}")
    if review and to_deploy:
        steps.append(f"run {command_for('review', [plan.target.info for plan in to_deploy])}")
    if changed or to_deploy:
        steps.append("commit")
    if branches := dict.fromkeys(str(plan.target.deploy_branch) for plan in merged):
        steps.append(f"merge into {and_joined(branches)}")
    if len(to_deploy) == len(updated) == 1:
        steps.append(f"run `{updated.pop().info.deploy_command}`")
    lines = [Line(f"Wrote {', '.join(changed)}. Nothing is deployed yet.")] if changed else []
    if steps:
        lines.append(Line(f"Next: {and_joined(steps)}."))
    return [*lines, *(Line(f"To deploy {each.name}, run `{each.info.deploy_command}`.") for each in updated)]


def command_for(verb: str, environments: Sequence[EnvironmentInfo]) -> str:
    """Return one of our commands for all these environments, in backticks."""
    first, *others = environments
    return f"`{first.command(verb, *(word for each in others for word in (each.option, each.name)))}`"


def failed_environments(problems: Sequence[Finding]) -> list[str]:
    return list(dict.fromkeys(problem.place.partition("/")[0] for problem in problems))


def fleet_data(to_deploy: Sequence[PinPlan], problems: Sequence[Finding]) -> dict[str, Any]:
    """Return the JSON keys from which a pipeline learns what to commit and what to deploy."""
    return {
        "stack": None,
        "environments": [result.target.name for result in to_deploy],
        "files": changed_files(to_deploy),
        "matrix": [
            {"environment": result.target.name, "command": result.target.info.deploy_command}
            for result in to_deploy
            if not result.target.deploy_branch
        ],
        "failed": failed_environments(problems),
    }
