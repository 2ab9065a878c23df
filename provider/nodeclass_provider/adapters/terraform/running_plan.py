"""Reads a configuration's classes from the events of a plan in which the provider describes them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from nodeclass_provider.adapters.terraform.deliveries import FILE_TYPES, is_lost_when_replaced, is_same_delivery
from nodeclass_provider.adapters.terraform.deployment_schema import CLASS, DEPLOYMENT
from nodeclass_provider.adapters.terraform.describing import Description, description_in
from nodeclass_provider.adapters.terraform.record import TerraformRecord
from nodeclass_provider.adapters.terraform.resources import (
    Resources,
    duplicates,
    lost_history,
    module_of,
    name_at,
    undeployed,
)
from nodeclass_provider.findings import Finding, raise_if_any
from nodeclass_provider.lifecycle.environment import Definitions
from nodeclass_provider.settings.validation import dig


@dataclass(frozen=True)
class DescribedPlan:
    """The classes that a plan declares, and what the provider reported of them."""

    declared: Definitions
    sources: Mapping[str, Description]
    """The description of each class whose data source was read, by name."""


def read_described_plan(
    events: Iterable[Mapping[str, Any]], succeeded: bool, state: Resources, problem_of: Callable[[str], Finding]
) -> DescribedPlan:
    """Return the classes in a plan's events. `problem_of` makes a finding of an error that Terraform printed."""
    descriptions: dict[str, Description] = {}
    errors, deleted, created, destroyed = [], set(), [], set()
    for event in events:
        if diagnostic := event.get("diagnostic"):
            if description := description_in(diagnostic):
                descriptions[diagnostic["address"]] = description
            elif diagnostic["severity"] == "error":
                errors.append(diagnostic)
        elif event["type"] == "planned_change":
            action, resource = event["change"]["action"], event["change"]["resource"]
            if resource["resource_type"] == DEPLOYMENT and action in ("delete", "replace", "remove"):
                destroyed.add(resource["addr"])
            if action == "delete" or (action == "replace" and is_lost_when_replaced(resource["resource_type"])):
                deleted.add(resource["addr"])
            elif action == "create" and _may_deliver(resource["resource_type"]):
                created.append(resource["addr"])

    # A class's own problems are reported with it, as the command may be about to mend them.
    names = _names(descriptions, state)
    raise_if_any(duplicates(names))
    failed = {address for address in names if descriptions[address].problems}
    problems = [problem_of(_error_text(error)) for error in errors if error.get("address") not in failed]
    if not (succeeded or errors):
        problems.append(problem_of("the plan ended without saying why"))

    deployed_records = {
        each.record["details"] for each in descriptions.values() if each.of == "deployment" and each.record
    }
    deployed_by_name = {name: state.records[address] for address, name in state.names.items()}
    classes, classes_in = {}, Counter(map(module_of, names))
    for address, name in names.items():
        source = descriptions[address]
        if not source.declared:
            classes[name] = state.unknown(address)
            continue
        record = source.declared.model_copy(update={"name": name})
        # These events hold no values, so a new delivery is known by its place: the class's module, and its name.
        module = module_of(address)
        has_own_module = _is_class_resource(address) and classes_in[module] == 1
        new = [at for at in created if module_of(at) == module and (has_own_module or name_at(at) == name)]
        files = state.files_of(record.object_name, address)
        is_renamed = has_own_module and any(is_same_delivery(each, source.file) for each in files)
        if source.file and files and source.file not in files and not is_renamed:
            new.append(source.file)
        found = state.declared(
            address, record, TerraformRecord.read(source.record) if source.record else None, deleted, new
        )
        is_whole = source.record and not source.unknown
        lacks_deployment = succeeded and is_whole and dig(source.record, "details") not in deployed_records
        own = [*source.problems, *([undeployed(address)] if lacks_deployment else ())]
        lost = [lost_history(at) for at in sorted(destroyed) if state.is_deployment_of(at, record)]
        deployed = deployed_by_name.get(name)
        notices = [notice for notice in source.notices if not (deployed and deployed.has_said(notice))]
        unknown = [*found.unknown, *source.unknown]
        if source.unknown and not found.planned:
            found = state.unknown(address, record)
        classes[name] = replace(found, unknown=unknown, problems=own, notices=[*notices, *lost])
    sources = {name: descriptions[address] for address, name in names.items() if descriptions[address].declared}
    required = bool(sources) and all(source.require_pin for source in sources.values())
    declared = Definitions(dict(sorted(classes.items())), required, problems, is_complete=succeeded)
    return DescribedPlan(declared, sources)


def _is_class_resource(address: str) -> bool:
    return address.removeprefix(module_of(address)).startswith(f"{CLASS}.")


def _may_deliver(resource_type: str) -> bool:
    return resource_type in FILE_TYPES or is_lost_when_replaced(resource_type)


def _names(descriptions: Mapping[str, Description], state: Resources) -> dict[str, str]:
    """Return the class name at each address: that of a data source, or of a deployment whose record is unknown."""
    deployments: dict[str, list[str]] = {}
    names = {}
    partly_known = {module_of(address) for address, each in descriptions.items() if each.unknown}
    for address, each in sorted(descriptions.items()):
        if each.of == "deployment" and each.record:
            deployments.setdefault(each.record["details"], []).append(name_at(address))
        # A nodeclass_class describes its class itself, whatever is unknown.
        elif each.of == "deployment" and module_of(address) not in partly_known:
            names[address] = state.names.get(address) or name_at(address)
    for address, each in sorted(descriptions.items()):
        if not each.declared:
            continue
        free = deployments.get(each.record["details"]) if each.record else None
        if each.declared.name:
            names[address] = each.declared.name
        # A nodeclass_ami counts only if it is deployed or pinned, and goes by its deployment's name.
        elif free:
            names[address] = free.pop(free.index(name_at(address)) if name_at(address) in free else 0)
        elif each.pin is not None or each.require_pin or (each.problems and name_at(address) in state.names.values()):
            names[address] = name_at(address)
    return names


def _error_text(error: Mapping[str, Any]) -> str:
    at = error.get("range")
    where = f" ({at['filename']}, line {at['start']['line']})" if at else ""
    return f"{error['summary']}{where}\n{error.get('detail', '')}"
