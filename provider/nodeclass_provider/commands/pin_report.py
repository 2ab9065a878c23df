"""Before and after of a command that writes pins."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from nodeclass_provider.commands.show_images import KIND_WORDS, set_data, show_span
from nodeclass_provider.findings import Finding
from nodeclass_provider.lifecycle.history import kubernetes_move
from nodeclass_provider.lifecycle.pin import PinChange, PinPlan
from nodeclass_provider.output import Document, Folded, Line, Section, Table
from nodeclass_provider.output.document import Element


def pins_report(title: str, results: Sequence[PinPlan], now: datetime, *, dry_run: bool) -> Document:
    sections = [Section(result.target.name if len(results) > 1 else "", _blocks(result.changes)) for result in results]
    data = pins_data(results, now, dry_run=dry_run)
    summary = [line for result in results for line in _summary(result, dry_run)]
    if stuck := dict.fromkeys(problem.place for result in results for problem in result.problems):
        summary.append(Line(f"Not moved: {', '.join(stuck)}. See the errors.", "danger"))
    return Document(title, sections, data, summary)


def pins_data(results: Sequence[PinPlan], now: datetime, *, dry_run: bool) -> dict[str, Any]:
    return {
        "stack": results[0].target.name if len(results) == 1 else None,
        "dryRun": dry_run,
        "environments": [result.target.name for result in results if result.pins or result.manifests],
        "manifests": [path for result in results for path in result.manifests],
        "classes": [_data(result.target.name, move, now) for result in results for move in result.changes],
        "findings": [
            finding.to_plain() | {"stack": r.target.name} for r in results for finding in (*r.all_notices, *r.problems)
        ],
    }


def move_cells(move: PinChange) -> list[str]:
    return [move.name, _before(move), _after(move), _verdict(move)]


def _blocks(moves: Sequence[PinChange]) -> list[Element]:
    soaked = any(move.soak is not None for move in moves)
    rows = [
        [
            *move_cells(move),
            *([show_span(move.soak) if move.soak is not None else "-"] if soaked else ()),
        ]
        for move in moves
    ]
    ids = [
        [move.name, slot, move.before.ids.get(slot, "-") if move.before else "-", move.images.ids.get(slot, "-")]
        for move in moves
        if move.images and move.changes_images
        for slot in sorted(move.images.ids.keys() | (move.before.ids.keys() if move.before else set()))
    ]
    return [
        Table(["Class", "Before", "After", "Change", *(["Soak"] if soaked else ())], rows),
        *([Folded("Image ids", [Table(["Class", "Image", "Before", "After"], ids)])] if ids else ()),
        *(
            Line(f"{move.name}: {risk.message}", "warning")
            for move in moves
            if move.images
            for risk in move.change.risks.values()
        ),
    ]


def _summary(result: PinPlan, dry_run: bool) -> list[Line]:
    changed = ", ".join([*([result.target.info.pins_file] if result.pins else ()), *result.manifests])
    info, branch = result.target.info, result.target.deploy_branch
    deploy = f"merge into {branch}" if branch else f"run `{result.target.info.deploy_command}`"
    if not changed:
        pending = any(m.images and (not m.deployed or m.deployed.ids != m.images.ids) for m in result.changes)
        return [
            Line(f"Nothing to change in {result.target.info.pins_file}."),
            *([Line(f"Next: these pins are not deployed yet: {deploy}.")] if pending else ()),
        ]
    if dry_run:
        return [Line(f"Dry run: {changed} would change. Run it again without --dry-run to write this.")]
    render = f"`{info.command('render')}` and " if branch and not result.manifests else ""
    return [
        Line(f"Wrote {changed}. Nothing is deployed yet."),
        Line(f"Next: run {render}`{info.command('review')}`, and commit."),
        Line(f"Then {deploy}."),
    ]


def _data(stack: str, move: PinChange, now: datetime) -> dict[str, object]:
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


def _verdict(move: PinChange) -> str:
    if not move.changes_the_file:
        return "floats there" if move.images and not move.pin else "none"
    if not move.pin:
        return "unpinned"
    kubernetes = move.before and move.images and kubernetes_move(move.before, move.images)
    return KIND_WORDS[move.change.kind] + (", Kubernetes {} to {}".format(*kubernetes) if kubernetes else "")


MOVE_COLUMNS = ("Environment", "Class", "Before", "After", "Change")


def fleet_move_blocks(results: Sequence[PinPlan], expected: str = "") -> list[Table | Line]:
    moves = [(result.target.name, move) for result in results for move in result.changes]
    risks = [
        Line(f"{name}/{move.name}: {risk}", "warning")
        for name, move in moves
        for code, risk in move.change.risks.items()
        if code != expected
    ]
    return [Table(MOVE_COLUMNS, [[name, *move_cells(move)] for name, move in moves]), *risks]


def changed_files(results: Sequence[PinPlan]) -> list[str]:
    return [
        file
        for result in results
        for file in (*([result.target.info.pins_file] if result.pins else ()), *result.manifests)
    ]


def dry_run_line(files: Sequence[str]) -> Line:
    return Line(f"Dry run: {', '.join(files)} would change. Run it again without --dry-run to write this.")


def next_steps(changed: Sequence[str], to_deploy: Sequence[PinPlan], dry_run: bool) -> list[Line]:
    if changed and dry_run:
        return [dry_run_line(changed)]
    lines = [Line(f"Wrote {', '.join(changed)}. Nothing is deployed yet."), Line("Next: commit.")] if changed else []
    for result in to_deploy:
        step = f"run `{result.target.info.deploy_command}`"
        if branch := result.target.deploy_branch:
            first = "" if result.is_rendered else f"run `{result.target.info.command('render')}`, commit, and "
            step = f"{first}merge into {branch}"
        lines.append(Line(f"To deploy {result.target.name}, {step}."))
    return lines


def failed_environments(problems: Sequence[Finding]) -> list[str]:
    return list(dict.fromkeys(problem.place.partition("/")[0] for problem in problems))


def fleet_data(to_deploy: Sequence[PinPlan], problems: Sequence[Finding]) -> dict[str, Any]:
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
