"""The report of `nodeclass adopt`."""

from __future__ import annotations

import shlex

from nodeclass_provider.lifecycle.adopt import Adoption, AdoptResult
from nodeclass_provider.output import Document, Line, Section, Table
from nodeclass_provider.settings.validation import field_path, leaves
from nodeclass_provider.text import count


def adoption_report(outcome: AdoptResult, *, dry_run: bool) -> Document:
    rows = [[each.name, each.path, each.pin.as_image_set().label, f"{each.nodes:,}"] for each in outcome.adoptions]
    blocks: list[Table | Line] = [Table(["Class", "File", "Pinned", "Nodes that stay"], rows)]
    for each in outcome.adoptions:
        if each.entry.get("emit") == "alias":
            reason = "GPU and Neuron nodes, which its pools do not rule out, keep their own images"
            blocks.append(Line(f"{each.name} has emit: alias, so that {reason}."))
        if opt_outs := _opt_outs(each):
            blocks.append(Line(f"{each.name} opts out of the defaults' {', '.join(opt_outs)}."))
    blocks += [Line(f"{name} is a class of {outcome.stack} already.") for name in outcome.known]
    data = {
        "stack": outcome.stack,
        "context": outcome.context,
        "dryRun": dry_run,
        "classes": [_entry(each) for each in outcome.adoptions],
        "alreadyDeclared": outcome.known,
    }
    title = f"Adopt from {outcome.context} into {outcome.stack}"
    return Document(title, [Section(blocks=blocks)], data, _summary(outcome, dry_run))


def _summary(outcome: AdoptResult, dry_run: bool) -> list[Line]:
    if not outcome.adoptions:
        return [Line("Nothing to adopt.")]
    nodes, stack = sum(each.nodes for each in outcome.adoptions), shlex.quote(outcome.stack)
    lines = [Line(f"The images and node settings stay as they are live, and {count(nodes, 'node')} fit them.")]
    if dry_run:
        return [*lines, Line("This was a dry run: nothing was written.")]
    lines.append(
        Line(f"Wrote {count(len(outcome.adoptions), 'file')} and {outcome.stack_file}. The cluster is as it was.")
    )
    if not outcome.is_delivered:
        lines.append(Line("Set nodeclass:manifestDir or nodeclass:applyToCluster, so that an update delivers them."))
    return [*lines, Line(f"Next: `nodeclass review --stack {stack}`, then `pulumi up --stack {stack}`.")]


def _opt_outs(adoption: Adoption) -> list[str]:
    return [field_path(location) for location, value in leaves(adoption.entry) if value is None]


def _entry(adoption: Adoption) -> dict[str, object]:
    return {
        "name": adoption.name,
        "file": adoption.path,
        "settings": adoption.entry,
        "release": adoption.pin.release,
        "images": adoption.pin.as_image_set().ids,
        "nodes": adoption.nodes,
        "findings": [notice.to_plain() for notice in adoption.notices],
    }
