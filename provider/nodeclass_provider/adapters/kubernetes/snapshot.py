"""Saves and loads a cluster's snapshot as a file, for pipelines that cannot reach the cluster."""

from __future__ import annotations

import json
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from nodeclass_provider.adapters.files.text import write_atomically
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.settings.scalars import show_duration, show_time
from nodeclass_provider.settings.validation import validate
from nodeclass_provider.stored.snapshot import SNAPSHOT_FORMAT, ClusterSnapshot

MAX_SNAPSHOT_BYTES = 64 * 2**20

_KIND = "nodeclass-snapshot"
_FIELD = "--snapshot"
_SAVE_ONE = "Make one beside the cluster, with `nodeclass rollout --context NAME --save FILE`."
_CLOCK_SKEW = timedelta(minutes=5)


def check_replaceable(path: Path) -> None:
    """Refuse to overwrite anything but a snapshot, so that `--save ~/.kube/config` does not lose that file."""
    try:
        if path.exists() and (not path.is_file() or path.stat().st_size):
            _parse(path)
    except NodeClassError:
        message = f"{path} exists, and is not a snapshot"
        raise NodeClassError.of(
            "--save", message, "Name another file, or remove it.", code="snapshot-invalid"
        ) from None


def save_snapshot(snapshot: ClusterSnapshot, path: Path) -> None:
    check_replaceable(path)
    content = {"kind": _KIND, "format": SNAPSHOT_FORMAT, **snapshot.to_plain()}
    write_atomically(path, json.dumps(content).encode() + b"\n")


def load_snapshot(path: Path, longest_age: timedelta, now: datetime) -> ClusterSnapshot:
    """Read a snapshot, and refuse one that is damaged, too old or from the future."""
    content = _parse(path)
    if (version := content.get("format")) != SNAPSHOT_FORMAT:
        message = f"{path} has format {version!r}, but this release reads only format {SNAPSHOT_FORMAT}"
        raise NodeClassError.of(_FIELD, message, "Upgrade pulumi-nodeclass.", code="snapshot-invalid")
    try:
        snapshot = validate(ClusterSnapshot, content)
    except NodeClassError as error:
        message = f"{path} is damaged: {error.problems[0].headline}"
        raise NodeClassError.of(_FIELD, message, _SAVE_ONE, code="snapshot-invalid") from None
    taken, facts = f"{path} was taken at {show_time(snapshot.taken_at)}", {"takenAt": snapshot.taken_at.isoformat()}
    if now - snapshot.taken_at > longest_age:
        message = f"{taken}, more than {show_duration(longest_age)} ago, so the cluster's state is unknown"
        hint = "Save a new one, or raise --snapshot-age."
        raise NodeClassError.of(_FIELD, message, hint, code="snapshot-stale", facts=facts)
    if snapshot.taken_at - now > _CLOCK_SKEW:
        message = f"{taken}, which is in the future, so its age is unknown"
        raise NodeClassError.of(_FIELD, message, "Check both machines' clocks.", code="snapshot-stale", facts=facts)
    return snapshot


def check_context(snapshot: ClusterSnapshot, path: Path, context: str) -> None:
    """Refuse a snapshot that was taken of another context."""
    if snapshot.context != context:
        message = f"{path} was taken of the context {snapshot.context!r}, but the environment is linked to {context!r}"
        hint = (
            f"Save one with `nodeclass rollout --context {context} --save FILE`. "
            "If both names mean one cluster, give it the same name in both kubeconfigs."
        )
        facts = {"context": snapshot.context, "linkedContext": context}
        raise NodeClassError.of(_FIELD, message, hint, code="snapshot-invalid", facts=facts)


def check_taken_since(snapshot: ClusterSnapshot, path: Path, deployed_at: datetime) -> None:
    """Refuse a snapshot that is older than the deployment which it is to judge."""
    if snapshot.taken_at < deployed_at:
        message = (
            f"{path} was taken at {show_time(snapshot.taken_at)}, before the deployment at {show_time(deployed_at)}, "
            "so the cluster's state is unknown"
        )
        facts = {"takenAt": snapshot.taken_at.isoformat(), "deployedAt": deployed_at.isoformat()}
        raise NodeClassError.of(_FIELD, message, "Save a new one.", code="snapshot-stale", facts=facts)


def _parse(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SNAPSHOT_BYTES + 1)
        if len(data) > MAX_SNAPSHOT_BYTES:
            reason = f"it is larger than the limit of {MAX_SNAPSHOT_BYTES // 2**20} MiB"
        elif isinstance(content := json.loads(data), dict) and content.get("kind") == _KIND:
            return content
        else:
            reason = "it is JSON of another kind"
    except OSError as error:
        reason = error.strerror or str(error)
    except (ValueError, RecursionError) as error:
        reason = f"it is not JSON, or was cut short ({error})"
    raise NodeClassError.of(_FIELD, f"cannot read {path} as a snapshot: {reason}", _SAVE_ONE, code="snapshot-invalid")
