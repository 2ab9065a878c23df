"""Reads every stack's classes. One stack that cannot be read hides no other."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from typing import TYPE_CHECKING

from nodeclass_provider.adapters.pulumi.project import Project
from nodeclass_provider.model.errands import Errand, Report
from nodeclass_provider.model.findings import NodeClassError
from nodeclass_provider.model.pins import read_pin
from nodeclass_provider.model.records import ImageSet
from nodeclass_provider.reports.status import ClassStatus, StackStatus

if TYPE_CHECKING:
    from nodeclass_provider.adapters.pulumi.engine import Engine

_STACKS_AT_ONCE = 4


def read_fleet(engine: Engine, stacks: Sequence[str], on_progress: Callable[[int, int], None]) -> list[StackStatus]:
    names = list(dict.fromkeys(stacks)) or engine.stack_names()
    if not names:
        raise NodeClassError.of("", "this project has no stacks", "Create one with `pulumi stack init`.")
    with ThreadPoolExecutor(_STACKS_AT_ONCE) as threads:
        reads = [threads.submit(_read_stack, engine, name) for name in names]
        for done, _ in enumerate(as_completed(reads), start=1):
            on_progress(done, len(names))
    return [read.result() for read in reads]


def _read_stack(engine: Engine, stack: str) -> StackStatus:
    try:
        deployed: dict[str, ImageSet] = {name: found.current for name, found in engine.deployed(stack).items()}
    except NodeClassError as error:
        return StackStatus(stack, [], error.problems)

    result = engine.run(stack, Errand(task="status", deployed=deployed))
    pinned = _pinned_in_file(engine.project, stack)
    classes = []
    for name in sorted(deployed.keys() | result.reports.keys()):
        report = result.reports.get(name) or Report(name=name)
        classes.append(
            ClassStatus(
                name,
                deployed=report.current or deployed.get(name),
                pinned=report.pinned or pinned.get(name),
                available=report.images,
                health=report.health,
                problems=report.problems,
                is_removed=name not in result.reports and not result.failure,
            )
        )
    return StackStatus(stack, classes, result.failure.problems if result.failure else ())


def _pinned_in_file(project: Project, stack: str) -> dict[str, ImageSet]:
    """For a class that the program could not report on. Damage is the program's to tell."""
    pinned = {}
    with suppress(NodeClassError):
        for name, raw in project.pins(stack).items():
            with suppress(NodeClassError):
                pinned[name] = read_pin(raw, repair="").as_image_set()
    return pinned
