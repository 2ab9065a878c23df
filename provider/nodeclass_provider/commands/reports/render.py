"""Which manifests `render` has written, or would."""

from __future__ import annotations

from collections.abc import Sequence

from nodeclass_provider.lifecycle.render import Rendered
from nodeclass_provider.output import Document, Line, Section, Table

_FOUND = {
    "missing": "is missing",
    "different": "is not what the settings and pins give",
    "unmarked": "lacks its owner file",
    "stale": "belongs to no class any more",
}
_DONE = {"missing": "written", "different": "written", "unmarked": "owner file written", "stale": "removed"}


def render_report(results: Sequence[Rendered], *, wrote: bool) -> Document:
    words = _DONE if wrote else _FOUND
    rows = [[result.environment, path, words[found]] for result in results for path, found in result.changed.items()]
    total = sum(len(result.found) for result in results)
    if not rows:
        summary = f"Nothing to change in {total} manifest{'s' * (total != 1)}."
    elif wrote:
        summary = (
            f"Changed {len(rows)} of {total}. Nothing is deployed yet: commit the manifests and their owner files."
        )
    else:
        summary = f"{len(rows)} of {total} would change. Run `nodeclass render`, and commit the result."
    data = {
        "dryRun": not wrote,
        "environments": [result.environment for result in results if result.changed],
        "files": [
            {"stack": r.environment, "path": path, "found": found} for r in results for path, found in r.found.items()
        ],
        "findings": [notice.to_plain() for result in results for notice in result.notices],
    }
    return Document("Manifests", [Section("", [Table(["Stack", "File", "Result"], rows)])], data, [Line(summary)])
