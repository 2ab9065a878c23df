"""What changes: from a real preview of one stack, or from the pins of every stack at two git revisions."""

from __future__ import annotations

import subprocess
from collections.abc import Sequence
from typing import TYPE_CHECKING

from nodeclass_provider.adapters.files.text import decode_text
from nodeclass_provider.adapters.pulumi.project import Project, short_name
from nodeclass_provider.adapters.pulumi.stack_file import read_pins
from nodeclass_provider.core.lifecycle.changes import Change, Side
from nodeclass_provider.model.errands import Errand
from nodeclass_provider.model.findings import NodeClassError, Problem, placed, raise_if_any, suggest
from nodeclass_provider.model.pins import read_pin
from nodeclass_provider.model.records import ImageSet

if TYPE_CHECKING:
    from nodeclass_provider.adapters.pulumi.engine import Engine


def review_preview(engine: Engine, stack: str) -> list[Change]:
    deployed = engine.deployed(stack)
    result = engine.run(stack, Errand(task="review"))
    raise_if_any(problem for name, report in result.reports.items() for problem in placed(name, report.problems))
    if result.failure:
        raise result.failure

    changes = []
    for name in sorted(deployed.keys() | result.reports.keys()):
        old, new = deployed.get(name), result.reports.get(name)
        changes.append(
            Change(
                stack,
                name,
                Side(old.current, old.node_settings) if old else None,
                Side(new.images, new.node_settings, new.unknown, pinned=new.pin is not None) if new else None,
                new.notices if new else (),
            )
        )
    return changes


def review_pins(project: Project, base: str, stacks: Sequence[str]) -> list[Change]:
    """Needs git and the files alone, so it runs on a fork's pull request."""
    commit = _git(project, base, "rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}").decode().strip()
    listed = _git(project, base, "ls-tree", "-z", "--name-only", commit, "./").decode(errors="replace").split("\0")
    at_base = set(filter(None, map(project.stack_of, listed)))
    known = sorted(at_base | set(project.configured_stacks()))
    wanted = [short_name(stack) for stack in stacks]
    raise_if_any(Problem("--stack", f"{s} has no config file", suggest(s, known)) for s in wanted if s not in known)

    changes = []
    for stack in wanted or known:
        file, old_pins = project.stack_file(stack).name, {}
        if stack in at_base:
            text = decode_text(_git(project, base, "show", f"{commit}:./{file}"), source=f"{file} at {base}")
            old_pins = read_pins(text, source=f"{file} at {base}")
        new_pins = project.pins(stack)
        for name in sorted(old_pins.keys() | new_pins.keys()):
            try:
                new = _pinned(new_pins[name]) if name in new_pins else None
            except NodeClassError as error:
                raise NodeClassError(*placed(f"{file}: {name}", error.problems)) from None
            try:
                old = _pinned(old_pins[name]) if name in old_pins else None
            except NodeClassError:
                old = None  # The pull request that mends a damaged pin must be reviewable.
            changes.append(
                Change(stack, name, Side(old, pinned=bool(old)), Side(new, pinned=bool(new)), pins_only=True)
            )
    return changes


def _pinned(raw: object) -> ImageSet:
    return read_pin(raw, repair="run `nodeclass pin`").as_image_set()


def _git(project: Project, base: str, *arguments: str) -> bytes:
    try:
        done = subprocess.run(["git", *arguments], cwd=project.config_dir, capture_output=True, check=False)
    except OSError as error:
        raise NodeClassError.of("--base", f"cannot run git in {project.config_dir}: {error}", "Install git.") from None
    if done.returncode:
        raise NodeClassError.of(
            "--base",
            f"git cannot read {base!r}: {done.stderr.decode(errors='replace').strip()}",
            "Name a commit of this repository. In CI, fetch it first: a shallow checkout lacks the base branch.",
        )
    return done.stdout
