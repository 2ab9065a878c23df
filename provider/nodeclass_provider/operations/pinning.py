"""Works out the pins that `pin`, `unpin`, `promote` and `rollback` write. All classes move, or none."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from nodeclass_provider.adapters.files.text import read_text
from nodeclass_provider.adapters.pulumi.project import Project
from nodeclass_provider.adapters.pulumi.stack_file import edit_pins, with_pins
from nodeclass_provider.adapters.pulumi.state import Deployed
from nodeclass_provider.model.errands import Errand, Order, Report
from nodeclass_provider.model.findings import NodeClassError, Notice, Problem, placed, raise_if_any, suggest
from nodeclass_provider.model.pins import check_pin_format, read_pin
from nodeclass_provider.model.records import ImageSet
from nodeclass_provider.model.scalars import show_duration, show_time
from nodeclass_provider.reports.pins import PinMove

if TYPE_CHECKING:
    from nodeclass_provider.adapters.pulumi.engine import Engine


@dataclass(frozen=True)
class PinPlan:
    stack: str
    moves: Sequence[PinMove]
    notices: Sequence[Notice] = ()
    other_classes: Sequence[str] = ()

    def write(self, project: Project, *, dry_run: bool) -> None:
        changes = {move.name: move.pin.to_plain() if move.pin else None for move in self.moves if move.changes_the_file}
        file = project.stack_file(self.stack)
        if not dry_run:
            edit_pins(file, changes)
        elif file.exists():
            with_pins(read_text(file, field=""), changes, source=file.name)  # for its refusals


def plan_pin(engine: Engine, stack: str, names: Sequence[str], release: str | None) -> PinPlan:
    order = Order(release=release)
    errand = Errand(task="pin", orders=dict.fromkeys(names, order), others=None if names else order)
    return _plan(engine, stack, errand, engine.deployed(stack), must_exist=names)


def plan_unpin(project: Project, stack: str, names: Sequence[str]) -> PinPlan:
    if not (file := project.stack_file(stack)).exists():
        raise NodeClassError.of("--stack", f"{file} does not exist", suggest(stack, project.configured_stacks()))
    pins = project.pins(stack)
    raise_if_any(Problem(name, f"has no pin in {stack}", suggest(name, pins)) for name in names if name not in pins)
    moves = [_move(name, pins, None, None) for name in dict.fromkeys(names) or sorted(pins)]
    if moves and project.requires_pins(stack):
        message = f"is on in {stack}, so `pulumi up` fails for as long as a class that still exists has no pin."
        return PinPlan(stack, moves, [Notice("nodeclass:requirePins", message)])
    return PinPlan(stack, moves)


def plan_promotion(
    engine: Engine,
    source: str,
    target: str,
    names: Sequence[str],
    *,
    now: datetime,
    min_soak: timedelta,
    only_soaked: bool,
    force: bool,
) -> PinPlan:
    proved, running = _deployed(engine, source, names), engine.deployed(target)
    soaking = {
        name: Problem(
            name,
            f"{source} has run {deployed.current.label} for less than {show_duration(min_soak)}",
            f"It can be promoted from {show_time(deployed.current.deployed_at + min_soak)}.",
        )
        for name, deployed in proved.items()
        if min_soak and deployed.current.deployed_at + min_soak > now
    }
    waiting = soaking.keys() if only_soaked else ()
    orders = {name: Order(images=deployed.current) for name, deployed in proved.items() if name not in waiting}
    current: dict[str, ImageSet] = {name: deployed.current for name, deployed in running.items()}
    errand = Errand(task="promote", orders=orders, deployed=current, force=force)
    plan = _plan(engine, target, errand, running, must_exist=names)

    # What the target already holds needs no more proof.
    raise_if_any(soaking[move.name] for move in plan.moves if move.name in soaking and move.changes_images)
    left = [Notice(name, f"left as it is: {soaking[name].message}. {soaking[name].hint}", "note") for name in waiting]
    if not plan.moves and not left:
        message = f"{target} has none of the classes that {source} has deployed: {', '.join(proved)}"
        raise NodeClassError.of("", message, "Classes are matched by name.")
    if not names and (alone := [name for name in plan.other_classes if name not in proved]):
        left.append(Notice("", f"left as they are, since {source} has not deployed them: {', '.join(alone)}."))
    return replace(plan, notices=[*plan.notices, *left])


def plan_rollback(engine: Engine, stack: str, names: Sequence[str], to: str | None) -> PinPlan:
    running = _deployed(engine, stack, names)
    chosen = names or _moved_last(running, to)
    if not chosen:
        message = f"{stack} has deployed {f'no earlier {to}' if to else 'no earlier images'}"
        raise NodeClassError.of("", message, "Pin a release instead, with `nodeclass pin --release`.")

    orders, problems, notices = {}, [], []
    for name in chosen:
        if earlier := next((images for images in running[name].earlier if _is_called(images, to)), None):
            orders[name] = Order(images=earlier)
            if not to and earlier.first_deployed_at > running[name].current.first_deployed_at:
                notices.append(_undoes_a_rollback(name, running[name]))
        else:
            known = ", ".join(images.label for images in running[name].earlier)
            hint = f"It ran: {known}." if known else "Pin a release instead, with `nodeclass pin --release`."
            problems.append(Problem(name, f"has no earlier deployment{f' of {to}' if to else ''} in {stack}", hint))
    raise_if_any(problems)

    plan = _plan(engine, stack, Errand(task="rollback", orders=orders), running, must_exist=chosen)
    if others := [name for name, deployed in running.items() if deployed.earlier and name not in chosen]:
        notices.append(Notice("", f"left as they are: {', '.join(others)}. Name a class to roll it back too.", "note"))
    return replace(plan, notices=[*plan.notices, *notices])


def _undoes_a_rollback(name: str, deployed: Deployed) -> Notice:
    left, *older = deployed.earlier
    further = ", ".join(images.label for images in older if images.ids != deployed.current.ids)
    hint = f" To go further back, use --to. It also ran: {further}." if further else ""
    return Notice(name, f"this undoes a rollback: the stack went back from {left.label} and would run it again.{hint}")


def _moved_last(running: Mapping[str, Deployed], to: str | None) -> list[str]:
    """A class that has been steady for months is not what went wrong, so only the latest update is undone."""
    moved = {name: d.current for name, d in running.items() if any(_is_called(images, to) for images in d.earlier)}
    if to or not moved:
        return list(moved)
    latest = max(moved.values(), key=lambda deployment: deployment.deployed_at)
    return [name for name, deployment in moved.items() if deployment.deployed_in == latest.deployed_in]


def _is_called(images: ImageSet, wanted: str | None) -> bool:
    names = {name.removeprefix("v") for name in (images.release, *images.ids.values()) if name}
    return wanted is None or wanted.strip().lower().removeprefix("v") in names


def _deployed(engine: Engine, stack: str, names: Sequence[str]) -> dict[str, Deployed]:
    if not (deployed := engine.deployed(stack)):
        raise NodeClassError.of("", f"{stack} has not deployed any images", f"Run `pulumi up --stack {stack}` first.")
    raise_if_any(
        Problem(name, f"is not deployed in {stack}", suggest(name, deployed)) for name in names if name not in deployed
    )
    return {name: deployed[name] for name in names or deployed}


def _plan(
    engine: Engine,
    stack: str,
    errand: Errand,
    running: Mapping[str, Deployed],
    *,
    must_exist: Sequence[str],
) -> PinPlan:
    pins = engine.project.pins(stack)
    result = engine.run(stack, errand)
    reports = result.reports
    wanted = {name: report for name, report in reports.items() if name in errand.orders or errand.others is not None}
    notices = [notice for name, report in wanted.items() for notice in placed(name, report.notices)]
    if result.failure:
        # Some other resource's trouble must not stand in the way of a rollback.
        if errand.others is not None or not errand.orders or errand.orders.keys() - reports.keys():
            raise result.failure
        notices.append(Notice("", str(result.failure)))
    if not reports:
        message = f"the program declares no class in the stack {stack}"
        raise NodeClassError.of("", message, "Call from_config() and set nodeclass:classes, or declare a NodeClass.")

    problems = [Problem(n, f"is no class of {stack}", suggest(n, reports)) for n in must_exist if n not in reports]
    problems += [problem for name, report in wanted.items() for problem in _problems(name, report, pins)]
    raise_if_any(problems)
    notices += [
        Notice(name, f"is pinned, but no class has this name. Run `nodeclass unpin --stack {stack} {name}`.")
        for name in sorted(pins.keys() - reports.keys())
        if not result.failure
    ]
    moves = [_move(name, pins, report, running.get(name)) for name, report in wanted.items()]
    return PinPlan(stack, moves, notices, [name for name in reports if name not in wanted])


def _problems(name: str, report: Report, pins: Mapping[str, object]) -> Iterator[Problem]:
    yield from placed(name, report.problems)
    if not report.problems and not report.pin:
        message = f"cannot be pinned while {', '.join(report.unknown)} has no value"
        yield Problem(name, message, "Deploy what it comes from first, with `pulumi up --target`.")
    try:
        check_pin_format(pins.get(name))  # or we would write over what a colleague's newer release stored
    except NodeClassError as error:
        yield from placed(name, error.problems)


def _move(name: str, pins: Mapping[str, object], report: Report | None, running: Deployed | None) -> PinMove:
    try:
        before, damaged = read_pin(pins[name], repair="") if name in pins else None, False
    except NodeClassError:
        before, damaged = None, True
    return PinMove(
        name,
        old_pin=before,
        old_pin_is_damaged=damaged,
        deployed=running.current if running else None,
        pin=report.pin if report else None,
        images=report.images if report else None,
    )
