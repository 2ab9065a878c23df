"""What `init`, `block`, `unblock` and `promote --waves` did."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from nodeclass_provider.commands.reports.pins import move_cells, pins_data
from nodeclass_provider.findings import Finding
from nodeclass_provider.lifecycle.block import BlockResult
from nodeclass_provider.lifecycle.pin import PinPlan
from nodeclass_provider.lifecycle.waves import WaveResult, until
from nodeclass_provider.output import Document, Line, Section, Table
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.fleet import Fleet
from nodeclass_provider.settings.scalars import show_duration, show_time

_MOVES = ("Environment", "Class", "Before", "After", "Change")


def init_report(file: str, fleet: Fleet, *, dry_run: bool) -> Document:
    rows = [[name, str(entry.pulumi), str(entry.stack)] for name, entry in fleet.environments.items()]
    summary = [
        Line(f"Wrote {file}."),
        Line("Next: run `nodeclass status --all`, put the environments in waves, and commit."),
    ]
    return Document(
        "A fleet file",
        [Section("", [Table(["Environment", "Project", "Stack"], rows)])],
        {"dryRun": dry_run, "file": file, "environments": list(fleet.environments)},
        [_dry_run([file])] if dry_run else summary,
    )


def block_report(found: BlockResult, now: datetime, *, dry_run: bool) -> Document:
    affected = [result for result in found.results if result.changes]
    changed = [*([found.file] if found.added else ()), *_files(affected)]
    summary = [] if found.added else [Line(f"{found.block.label} was blocked already.")]
    if found.results and not (found.problems or any(r.changes or r.notices for r in found.results)):
        summary.append(Line(f"No environment runs or pins {found.block.label}. Check that it is spelt right.", "note"))
    summary += _next_steps(changed, affected, dry_run)
    if troubled := _troubled(found.problems):
        summary.append(
            Line(f"Not mended in full: {', '.join(troubled)}. See the errors, and run this again.", "danger")
        )
    data = pins_data(found.results, now, dry_run=dry_run) | _fleet_data(affected, found.problems)
    data |= {"block": found.block.to_plain(), "added": found.added, "files": changed}
    data["findings"] += [finding.to_plain() for finding in (*found.problems, *found.notices)]
    blocks = [Line(f"Reason: {found.block.reason or '-'}"), *_moves(affected, expected="downgrade")]
    return Document(f"Block {found.block.label}", [Section("", blocks)], data, summary)


def unblock_report(file: str, gone: Sequence[Block], *, dry_run: bool) -> Document:
    summary = [
        Line(f"Wrote {file}. No pin moved. Next: commit."),
        Line("A class that floats may take it again at its next update."),
    ]
    return Document(
        f"Unblock {gone[0].subject}",
        [Section("", [Table(["Block", "Reason"], [[block.label, block.reason or "-"] for block in gone])])],
        {"dryRun": dry_run, "removed": [block.to_plain() for block in gone], "environments": []},
        [_dry_run([file])] if dry_run else summary,
    )


def waves_report(
    waves: Sequence[WaveResult],
    results: Sequence[PinPlan],
    problems: Sequence[Finding],
    notices: Sequence[Finding],
    now: datetime,
    *,
    dry_run: bool,
) -> Document:
    sections, listed, troubled = [], [], _troubled(problems)
    for wave in waves:
        due = [result for result in results if result.target.name in wave.environments]
        waits = [(plan.target.name, name, why) for plan in wave.plans for name, why in plan.waits.items()]
        failed = [name for name in wave.environments if name in troubled]
        state = "held" if wave.held else "due" if due else "unknown" if failed else "waiting" if waits else "current"
        rows = [
            [env, name, "; ".join(dict.fromkeys(p.message for p in why)), show_time(at) if (at := until(why)) else "-"]
            for env, name, why in waits
        ]
        blocks = [*_moves(due), Table(["Environment", "Class", "Waits, as", "Until"], rows)]
        if wave.held:
            blocks.append(Line(f"It takes nothing, {'being' if wave.is_on_hold else 'as'} {wave.held}"))
        elif state == "current":
            blocks.append(Line(f"It has all that wave {wave.number - 1} has run for {show_duration(wave.soak)}."))
        if due and wave.unlinked:
            blocks.append(Line(f"No cluster is linked to {', '.join(wave.unlinked)}, so no node was seen.", "note"))
        sections.append(Section(f"Wave {wave.number} ({', '.join(wave.environments)}): {state}", blocks))
        listed.append(
            {
                "number": wave.number,
                "state": state,
                "held": wave.held or None,
                "environments": [result.target.name for result in due],
                "waits": [
                    {"environment": env, "class": name, "until": until(why), "findings": [p.to_plain() for p in why]}
                    for env, name, why in waits
                ],
            }
        )
    summary = _next_steps(_files(results), results, dry_run) if results else [Line("Nothing is due.")]
    summary += [Line(f"Not read or written in full: {', '.join(troubled)}.", "warning")] if troubled else []
    data = pins_data(results, now, dry_run=dry_run) | _fleet_data(results, problems) | {"waves": listed}
    data["findings"] += [finding.to_plain() for finding in (*problems, *notices)]
    return Document("Promote in waves", sections, data, summary)


def _moves(results: Sequence[PinPlan], expected: str = "") -> list[Table | Line]:
    moves = [(result.target.name, move) for result in results for move in result.changes]
    risks = [
        Line(f"{name}/{move.name}: {risk}", "warning")
        for name, move in moves
        for code, risk in move.change.risks.items()
        if code != expected
    ]
    return [Table(_MOVES, [[name, *move_cells(move)] for name, move in moves]), *risks]


def _files(results: Sequence[PinPlan]) -> list[str]:
    return [
        file
        for result in results
        for file in (*([result.target.info.pins_file] if result.pins else ()), *result.manifests)
    ]


def _dry_run(files: Sequence[str]) -> Line:
    return Line(f"Dry run: {', '.join(files)} would change. Run it again without --dry-run to write this.")


def _next_steps(changed: Sequence[str], to_deploy: Sequence[PinPlan], dry_run: bool) -> list[Line]:
    if changed and dry_run:
        return [_dry_run(changed)]
    lines = [Line(f"Wrote {', '.join(changed)}. Nothing is deployed yet."), Line("Next: commit.")] if changed else []
    for result in to_deploy:
        step = f"run `{result.target.info.deploy_command}`"
        if branch := result.target.deploy_branch:
            first = "" if result.is_rendered else f"run `{result.target.info.command('render')}`, commit, and "
            step = f"{first}merge into {branch}"
        lines.append(Line(f"To deploy {result.target.name}, {step}."))
    return lines


def _troubled(problems: Sequence[Finding]) -> list[str]:
    return list(dict.fromkeys(problem.place.partition("/")[0] for problem in problems))


def _fleet_data(to_deploy: Sequence[PinPlan], problems: Sequence[Finding]) -> dict[str, Any]:
    return {
        "stack": None,
        "environments": [result.target.name for result in to_deploy],
        "files": _files(to_deploy),
        "matrix": [
            {"environment": result.target.name, "command": result.target.info.deploy_command}
            for result in to_deploy
            if not result.target.deploy_branch
        ],
        "failed": _troubled(problems),
    }
