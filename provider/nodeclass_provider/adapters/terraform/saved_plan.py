"""Reads a saved plan, as `show -json` prints it: what each class has, and what the apply would make of it."""

from __future__ import annotations

import json
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from datetime import datetime
from pathlib import Path
from typing import Any, cast

from nodeclass_provider.adapters.terraform.deliveries import attributes_before, file_of, is_lost_when_replaced
from nodeclass_provider.adapters.terraform.deployment_schema import DEPLOYMENT
from nodeclass_provider.adapters.terraform.record import TerraformRecord
from nodeclass_provider.adapters.terraform.resources import Instance, Resources, name_at, undeployed
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.catalogue import Catalogue
from nodeclass_provider.lifecycle.environment import Definitions, Depth, EnvironmentData, EnvironmentInfo, PinsEdit
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.evaluate import ClassDefinition
from nodeclass_provider.settings.validation import dig
from nodeclass_provider.stored.class_record import ClassRecord
from nodeclass_provider.stored.images import Image
from nodeclass_provider.stored.pins import Pin

MAX_PLAN_BYTES = 512 * 1024 * 1024
_FIELD = "--plan"
_CONVERT = "Save a plan with `plan -out=FILE`, and give this what `tofu show -json FILE` prints, or `terraform`'s."


def read_plan(path: Path) -> tuple[dict[str, ClassState], Definitions]:
    """Return the deployed classes in a plan, and the planned ones. The path `-` is standard input."""
    name = "standard input" if str(path) == "-" else str(path)
    plan = _parsed(_read(path, name), name)
    try:
        deployed, declared = _classes(plan)
    except (AttributeError, KeyError, TypeError) as error:
        raise _not_a_plan(name, f"is not laid out as a plan is ({error!r})") from None
    if not (deployed or declared.classes or declared.problems):
        message = f"{name} has no {DEPLOYMENT}, so it says nothing of any class"
        hint = f"Check that this is the right module's plan, made without -target. Give each class a {DEPLOYMENT}."
        raise NodeClassError.of(_FIELD, message, hint, code="no-deployment")
    return deployed, declared


def _classes(plan: Mapping[str, Any]) -> tuple[dict[str, ClassState], Definitions]:
    changes = [
        each for each in plan.get("resource_changes") or () if each["mode"] == "managed" and not each.get("deposed")
    ]
    ours = {each["address"]: each["change"] for each in changes if each["type"] == DEPLOYMENT}
    before = _before_apply(plan, changes)
    deleted = {
        each["address"]
        for each in changes
        if "delete" in (actions := each["change"]["actions"])
        and ("create" not in actions or is_lost_when_replaced(each["type"]))
    }
    after: dict[str, ClassDefinition] = {}
    for address, change in ours.items():
        if dig(change, "after", "record", "details"):
            planned = TerraformRecord.read(change["after"]["record"])
            record = planned.record.model_copy(update={"name": planned.record.name or name_at(address)})
            after[address] = before.declared(address, record, planned, deleted)
        elif change["actions"] not in (["delete"], ["forget"]):
            after[address] = before.unknown(address)

    # One module for each cluster gives classes of one name, and only their addresses tell them apart.
    counts = Counter(before.names.values()) | Counter(found.record.name for found in after.values())
    deployed = {
        address if counts[name] > 1 else name: before.deployed(address, with_delivery=True)
        for address, name in before.names.items()
    }
    classes = {
        address if counts[found.record.name] > 1 else found.record.name: found for address, found in after.items()
    }
    taken = {dig(change, "after", "record", "details") for change in ours.values()}
    is_destroy = bool(ours) and not after and not dig(plan, "planned_values", "root_module")
    without_deployment = [
        undeployed(address)
        for address, values in _manifests(plan)
        if dig(values, "record", "details") not in taken and not is_destroy
    ]
    return deployed, Definitions(classes, problems=without_deployment)


def _before_apply(plan: Mapping[str, Any], changes: Sequence[Mapping[str, Any]]) -> Resources:
    """Return the deployments, and the deliveries that the plan touches, as they are before the apply."""
    instances = []
    files: dict[str, str | None] = {}
    for each in changes:
        address, kind, change = each["address"], each["type"], each["change"]
        before, after = change["before"], change["after"]
        if kind != DEPLOYMENT and change["actions"] == ["no-op"]:
            continue  # A delivery that the plan leaves alone replaces no node, whatever it holds.
        if before:
            instances.append(Instance(address, kind, attributes_before(kind, change)))
            if filename := file_of(kind, before):
                files[filename] = before.get("content") or before.get("sensitive_content")
        # A refresh drops a file that was edited from state, so it is created although it exists.
        if kind != DEPLOYMENT and after and (not before or file_of(kind, before) != file_of(kind, after)):
            instances.append(Instance(address, kind, after, is_created=True))
    for _, values in _manifests(plan):
        if filename := values.get("file"):
            files[filename] = values.get("file_yaml")
    return Resources(instances, files.get)


def _manifests(plan: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Yield the address and the values of each nodeclass_manifest that the plan has read, from the plan's state."""
    # The loop adds each module's children to the list that it walks.
    modules: list[Any] = [dig(plan, "prior_state", "values", "root_module") or {}]
    for module in modules:
        modules += module.get("child_modules") or ()
        for each in module.get("resources") or ():
            if (each["mode"], each["type"]) == ("data", "nodeclass_manifest"):
                yield each["address"], each.get("values") or {}


def _read(path: Path, name: str) -> bytes:
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
            data = file.read(MAX_PLAN_BYTES + 1)
    except OSError as error:
        code = "file-missing" if isinstance(error, FileNotFoundError) else "file-unreadable"
        raise NodeClassError.of(_FIELD, f"cannot read {name}: {error.strerror}", "Check the path.", code=code) from None
    if len(data) > MAX_PLAN_BYTES:
        message = f"{name} is larger than the limit of {MAX_PLAN_BYTES // 2**20} MiB"
        raise NodeClassError.of(_FIELD, message, "Check that this is the file you meant.", code="file-too-large")
    return data


def _parsed(data: bytes, name: str) -> Mapping[str, Any]:
    """Parse a plan, or raise an error that says what the data is instead."""
    if data.startswith(b"PK"):
        raise _not_a_plan(name, "is a plan in binary form")
    if not data.strip():
        raise _not_a_plan(name, "is empty")
    if b'"@level"' in data[:100]:
        raise _not_a_plan(name, "is the log that `plan -json` prints, which has no values")
    try:
        plan = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise _not_a_plan(name, f"is not JSON, or was cut short: {error}") from None
    if not isinstance(plan, dict) or not ("planned_values" in plan or plan.get("errored")):
        kinds = {"encrypted_data": "is encrypted", "values": "is a state", "lineage": "is a state"}
        raise _not_a_plan(name, next((kinds[key] for key in kinds if dig(plan, key)), "is JSON, but no plan"))
    if not str(version := plan.get("format_version")).startswith(("0.", "1.")):
        message = f"{name} has format {version}, and this release reads 1"
        raise NodeClassError.of(_FIELD, message, "Upgrade pulumi-nodeclass.", code="format-too-new")
    if plan.get("errored"):
        message = f"{name} is of a plan that failed, so classes may be missing from it"
        raise NodeClassError.of(_FIELD, message, "Mend what the plan reported, and plan again.", code="plan-failed")
    return plan


def _not_a_plan(name: str, what: str) -> NodeClassError:
    return NodeClassError.of(_FIELD, f"{name} {what}", _CONVERT, code="not-a-plan", facts={"path": name})


class SavedPlan:
    """A saved plan as an environment. It needs no credentials, so an image that no record describes is unknown."""

    def __init__(self, path: Path, now: datetime) -> None:
        self.info = EnvironmentInfo(path.name, "--env", "terraform", path.parent, path.name, "apply", "its pinsFile")
        deployed, declared = read_plan(path)
        self._data = EnvironmentData(self, now, "program", {}, deployed=deployed).with_classes(declared)

    async def read(self, depth: Depth, *, decrypt: bool = False) -> EnvironmentData:
        return self._data

    async def catalogue(self, record: ClassRecord) -> Catalogue:
        return cast(Catalogue, _NoImages())

    async def edit_pins(self, pins: Mapping[str, Pin | None]) -> PinsEdit:
        raise TypeError("a saved plan is only reviewed")


class _NoImages:
    """A catalogue that knows no image. A review asks a catalogue only for images by id."""

    async def images(self, ids: Sequence[str]) -> dict[str, Image]:
        return {}
