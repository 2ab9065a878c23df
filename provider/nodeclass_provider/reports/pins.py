"""Before and after of a command that writes pins."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from nodeclass_provider.core.lifecycle.changes import Change, Side
from nodeclass_provider.model.pins import Pin
from nodeclass_provider.model.records import ImageSet
from nodeclass_provider.reports.images import set_data
from nodeclass_provider.reports.output import Document, Line, Section, Table
from nodeclass_provider.reports.review import KIND_WORDS


@dataclass(frozen=True)
class PinMove:
    name: str
    old_pin: Pin | None
    old_pin_is_damaged: bool
    deployed: ImageSet | None
    pin: Pin | None
    """None removes it."""
    images: ImageSet | None

    @property
    def before(self) -> ImageSet | None:
        """What the class holds now. The state knows more about the same images than a pin does."""
        pinned = self.old_pin.as_image_set() if self.old_pin else None
        return self.deployed if self.deployed and (not pinned or pinned.ids == self.deployed.ids) else pinned

    @property
    def changes_the_file(self) -> bool:
        return self.old_pin_is_damaged or self.pin != self.old_pin

    @property
    def changes_images(self) -> bool:
        return not (self.before and self.images and self.before.ids == self.images.ids)


def pins_report(
    title: str, stack: str, file: str, moves: Sequence[PinMove], now: datetime, *, dry_run: bool
) -> Document:
    changes = [Change(stack, move.name, Side(move.before), Side(move.images), pins_only=True) for move in moves]
    rows = [
        [move.name, _before(move), _after(move), _verdict(move, change)]
        for move, change in zip(moves, changes, strict=True)
    ]
    ids = [
        [move.name, slot, move.before.ids.get(slot, "-") if move.before else "-", move.images.ids.get(slot, "-")]
        for move in moves
        if move.images and move.changes_images
        for slot in sorted(move.images.ids.keys() | (move.before.ids.keys() if move.before else set()))
    ]
    blocks: list[Table | Line] = [
        Table(["Class", "Before", "After", "Change"], rows),
        Table(["Class", "Image", "Before", "After"], ids),
    ]
    blocks += [Line(f"{c.name}: {risk}", "warning") for c in changes if c.after for risk in c.risks.values()]

    if not any(move.changes_the_file for move in moves):
        summary = [Line(f"Nothing to change in {file}.")]
        if any(move.images and (not move.deployed or move.deployed.ids != move.images.ids) for move in moves):
            summary.append(Line(f"Next: these pins are not deployed yet. Run `pulumi up --stack {stack}`."))
    elif dry_run:
        summary = [Line(f"Dry run: {file} was not changed. Run it again without --dry-run to write this.")]
    else:
        summary = [
            Line(f"Wrote {file}. Nothing is deployed yet."),
            Line(f"Next: run `nodeclass review --stack {stack}`, and commit the file."),
            Line(f"Then run `pulumi up --stack {stack}`."),
        ]

    classes = [
        {
            "name": move.name,
            "change": change.kind,
            "pinChanged": move.changes_the_file,
            "old": set_data(move.before, now),
            "new": set_data(move.images, now),
        }
        for move, change in zip(moves, changes, strict=True)
    ]
    return Document(title, [Section("", blocks)], {"stack": stack, "dryRun": dry_run, "classes": classes}, summary)


def _before(move: PinMove) -> str:
    if move.old_pin_is_damaged:
        return "unreadable pin"
    if move.old_pin:
        return move.old_pin.as_image_set().label
    return f"floating at {move.deployed.label}" if move.deployed else "floating"


def _after(move: PinMove) -> str:
    return move.images.label if move.images else "floating"


def _verdict(move: PinMove, change: Change) -> str:
    if not move.changes_the_file:
        return "none"
    return KIND_WORDS[change.kind] if move.pin else "unpinned"
