"""Reads a saved plan, as `show -json` prints it: what each class has, and what the apply would make of it."""

from __future__ import annotations

import json
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, cast

from nodeclass_provider.adapters.terraform.deliveries import (
    attributes_before,
    file_of,
    is_lost_when_replaced,
    is_same_delivery,
)
from nodeclass_provider.adapters.terraform.deployment_schema import CHOICE, CLASS, DEPLOYMENT, FILE
from nodeclass_provider.adapters.terraform.record import TerraformRecord
from nodeclass_provider.adapters.terraform.resources import (
    Instance,
    Resources,
    lost_history,
    module_of,
    name_at,
    undeployed,
)
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.catalogue import Catalogue
from nodeclass_provider.lifecycle.environment import Definitions, Depth, EnvironmentData, EnvironmentInfo, PinsEdit
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.evaluate import ClassDefinition
from nodeclass_provider.settings.validation import dig, field_path, leaves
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
    planned_classes = [each for each in changes if each["type"] == CLASS and each["change"]["after"]]
    after = {
        address: _planned(address, change, before, deleted, planned_classes)
        for address, change in ours.items()
        if change["actions"] not in (["delete"], ["forget"])
    }
    is_destroy = bool(ours) and not after
    taken = {dig(change, "after", "record", "details") for change in ours.values()}
    without_deployment = [
        undeployed(address)
        for address, values in _data_sources(plan, "nodeclass_manifest")
        if dig(values, "record", "details") not in taken and not (is_destroy and _only_deletes(changes))
    ]
    names = {(module_of(address), found.record.name) for address, found in after.items()}
    without_deployment += [
        undeployed(each["address"])
        for each in planned_classes
        if (module_of(each["address"]), each["change"]["after"].get("name")) not in names
    ]

    destroyed = [address for address, change in ours.items() if {"delete", "forget"} & set(change["actions"])]
    after |= _left_running(plan, before, [address for address in destroyed if address not in after], after, deleted)
    for address in destroyed:
        for at in _addresses_after(address, before, after):
            after[at] = replace(after[at], notices=[*after[at].notices, lost_history(address)])

    # One module for each cluster gives classes of one name, and only their addresses tell them apart.
    counts = Counter(before.names.values()) | Counter(found.record.name for found in after.values())
    deployed = {
        address if counts[name] > 1 else name: before.deployed(address, with_delivery=True)
        for address, name in before.names.items()
    }
    classes = {
        address if counts[found.record.name] > 1 else found.record.name: found for address, found in after.items()
    }
    return deployed, Definitions(classes, problems=without_deployment)


def _addresses_after(address: str, before: Resources, after: Mapping[str, ClassDefinition]) -> list[str]:
    """Return where the class of a destroyed deployment is after the apply: at that address, or at a new one."""
    if address in after:
        return [address]
    return [
        at for at, found in after.items() if at not in before.records and before.is_deployment_of(address, found.record)
    ]


def _only_deletes(changes: Sequence[Mapping[str, Any]]) -> bool:
    return all(each["change"]["actions"] == ["delete"] for each in changes)


def _planned(
    address: str,
    change: Mapping[str, Any],
    before: Resources,
    deleted: Collection[str],
    planned_classes: Sequence[Mapping[str, Any]],
) -> ClassDefinition:
    """Return the class of a deployment as the apply would leave it, as far as the plan knows that."""
    if dig(change, "after", "record", "details"):
        planned = TerraformRecord.read(change["after"]["record"])
        record = planned.record.model_copy(update={"name": planned.record.name or name_at(address)})
        return before.declared(address, record, planned, deleted)

    name = dig(change, "after", "record", "name")
    beside = [each["change"] for each in planned_classes if module_of(each["address"]) == module_of(address)]
    beside = [each for each in beside if each["after"].get("name") == (name or name_at(address))] or beside
    if len(beside) != 1 or not (values := beside[0]["after"]).get("name"):
        return before.unknown(address)
    if not values.get("selection"):
        object_name = dig(values, "manifest", "metadata", "name")
        return before.unknown(address, ClassRecord(name=values["name"], object_name=str(object_name or values["name"])))
    planned = TerraformRecord.read({"details": values["selection"]})
    found = before.declared(address, planned.record, planned, deleted)
    layers = (dig(beside[0], "after_unknown", layer) for layer in ("settings", "defaults"))
    unknown = [field_path(at) for layer in layers for at, is_unknown in leaves(layer) if is_unknown]
    return replace(found, unknown=[*found.unknown, *(unknown or ["its settings"])])


def _left_running(
    plan: Mapping[str, Any],
    before: Resources,
    destroyed: Sequence[str],
    after: Mapping[str, ClassDefinition],
    deleted: Collection[str],
) -> dict[str, ClassDefinition]:
    """Return the classes whose deployments are destroyed, while their objects and files stay as they are.

    That is what `destroy -target` does to other classes, if they are instances of the same resources.
    """
    if not destroyed:
        return {}
    managed = (each for each in _resources_in_state(plan) if each["mode"] == "managed")
    state = Resources([Instance(each["address"], each["type"], each.get("values") or {}) for each in managed])
    left = {}
    for address in destroyed:
        recorded = before.records[address]
        if _addresses_after(address, before, after):
            continue
        deliveries = state.deliveries_of(recorded.record.object_name, address)
        if deliveries and not any(each in deleted for each in deliveries):
            left[address] = before.declared(address, recorded.record, recorded, deleted)
    return left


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
        if kind != DEPLOYMENT and after and not (before and _stays(kind, before, after)):
            instances.append(Instance(address, kind, after, is_created=True))
    for _, values in _data_sources(plan, "nodeclass_manifest", CHOICE):
        if filename := values.get("file"):
            files[filename] = values.get("file_yaml")
    return Resources(instances, files.get)


def _stays(kind: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> bool:
    """Return whether a resource delivers to the same place after its change. Only ours renames a file in one step."""
    old, new = file_of(kind, before), file_of(kind, after)
    return is_same_delivery(old, new) if kind == FILE else old == new


def _data_sources(plan: Mapping[str, Any], *types: str) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Yield the address and the values of each data source of these types that the plan has read."""
    for each in _resources_in_state(plan):
        if each["mode"] == "data" and each["type"] in types:
            yield each["address"], each.get("values") or {}


def _resources_in_state(plan: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """Yield each resource in the state that the plan starts from."""
    # The loop adds each module's children to the list that it walks.
    modules: list[Any] = [dig(plan, "prior_state", "values", "root_module") or {}]
    for module in modules:
        modules += module.get("child_modules") or ()
        yield from module.get("resources") or ()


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
