"""Reads classes from the resources of a state or a plan: the deployments, and the resources that deliver manifests."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from nodeclass_provider.adapters.terraform.deliveries import (
    file_of,
    is_lost_when_replaced,
    is_only_imported,
    manifests_in,
    state_in_file,
)
from nodeclass_provider.adapters.terraform.deployment_schema import CLASS, DEPLOYMENT, upgraded
from nodeclass_provider.adapters.terraform.record import TerraformRecord, read_deployed
from nodeclass_provider.findings import Finding
from nodeclass_provider.images.for_karpenter import selector_terms
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.compare import compare
from nodeclass_provider.manifest.evaluate import ClassDefinition
from nodeclass_provider.manifest.reading import state_of_manifest
from nodeclass_provider.settings.validation import dig
from nodeclass_provider.stored.class_record import ClassRecord, Delivery, settings_from

_MODULES = re.compile(r'(?:module\.[^.\[]+(?:\[(?:"(?:[^"\\]|\\.)*"|[0-9]+)\])?\.)*')
_LAST_STEP = re.compile(r'(?:\[(?P<key>"(?:[^"\\]|\\.)*")\]|\.(?P<name>[^.\[\]]+(?:\[[0-9]+\])?))$')


@dataclass(frozen=True)
class Instance:
    """One instance of a managed resource."""

    address: str
    type: str
    attributes: Mapping[str, Any]
    is_created: bool = False
    """Whether a plan has yet to create it. Its attributes are then those that it will have."""


@dataclass(frozen=True)
class _DeliveringResource:
    """A resource that delivers a class."""

    address: str
    held: ClassState
    is_unread: bool = False
    """Whether the apply creates its file or object, so that nothing shows what the cluster has from it now."""


def instances_in(state: Mapping[str, Any]) -> list[Instance]:
    """Return the managed resources in the output of `state pull`."""
    found = []
    for resource in state.get("resources") or ():
        if resource["mode"] != "managed":
            continue
        # A tainted delivery has failed, unless it is of a type that made an object.
        may_be_tainted = resource["type"] == DEPLOYMENT or is_lost_when_replaced(resource["type"])
        for each in resource["instances"]:
            if "deposed" in each or (each.get("status") == "tainted" and not may_be_tainted):
                continue
            key = f"[{json.dumps(each['index_key'], ensure_ascii=False)}]" if "index_key" in each else ""
            address = ".".join(filter(None, (resource.get("module"), resource["type"], resource["name"]))) + key
            attributes = each.get("attributes") or {}
            if resource["type"] == DEPLOYMENT:
                attributes = upgraded(each["schema_version"], attributes)
            found.append(Instance(address, resource["type"], attributes))
    return found


def name_at(address: str) -> str:
    """Return the key of the block at an address, or else the block's name. It names a class that has no name."""
    step = _LAST_STEP.search(address)
    if not step:
        return address
    return step["name"] or step["key"][1:-1]


def module_of(address: str) -> str:
    """Return the part of an address that names its module, which is empty for the root module."""
    found = _MODULES.match(address)
    return found[0] if found else ""


def duplicates(names: Mapping[str, str]) -> list[Finding]:
    """Return an error for each class name that several addresses use. `names` has the class at each address."""
    hint = "Pins and history go by name, so give each its own. metadata.name can keep the object's."
    return [
        Finding(
            "",
            f"is the class of {' and '.join(at for at in names if names[at] == name)}",
            hint,
            code="used-twice",
            place=name,
        )
        for name, count in Counter(names.values()).items()
        if count > 1
    ]


def undeployed(address: str) -> Finding:
    """Return the error for a data source whose record no deployment takes."""
    return Finding(
        "",
        f"no {DEPLOYMENT} in this plan takes the record of {address}, so nothing says what it replaces",
        f"Add a {DEPLOYMENT} with that record, which depends on the delivery. Plan without -target.",
        code="no-deployment",
    )


def lost_history(address: str) -> Finding:
    """Return the notice for a class that stays, while the deployment at this address is destroyed."""
    message = f"{address} is destroyed, and the history with it. If it only has another address, add a `moved` block."
    return Finding.warning("", message, code="history-lost")


class Resources:
    """The resources of one state or plan, and the classes that they hold."""

    def __init__(self, instances: Sequence[Instance], read_file: Callable[[str], str | None] | None = None) -> None:
        """`read_file` returns what a delivered file holds now, or None if it is missing. Without it, state is used."""
        self._instances, self._read_file = instances, read_file
        self.deployments = {each.address: each.attributes for each in instances if each.type == DEPLOYMENT}

    @cached_property
    def records(self) -> dict[str, TerraformRecord]:
        """The record of each deployment, by its address."""
        return {address: TerraformRecord.read(attributes["record"]) for address, attributes in self.deployments.items()}

    @cached_property
    def names(self) -> dict[str, str]:
        """The class name of each deployment, by its address."""
        return {address: recorded.record.name or name_at(address) for address, recorded in self.records.items()}

    def deployed(self, address: str, *, with_delivery: bool) -> ClassState:
        """Return the class of a deployment, with the delivery that differs from it most.

        A delivery may have moved on without it: one failure keeps every deployment that depends on it waiting.
        """
        found = read_deployed(self.deployments[address])
        resources = self._resources_for(found.object_name, address)
        held = [each.held for each in resources if not each.is_unread]
        differing = [state for state in held if not state.images or state.images.ids != found.current.ids]
        differing += [state for state in held if compare(state, found).differs == "yes"]
        file = next(iter(differing or held), None)
        delivery = _delivery(resources) if with_delivery else None
        if not (with_delivery or differing) and (missing := [each for each in resources if each.is_unread]):
            # A delivery without a manifest is how `status` learns that a file is missing.
            file, delivery = None, Delivery(file=missing[0].held.place)
        return replace(found, delivery=delivery, file=file)

    def declared(
        self,
        address: str,
        record: ClassRecord,
        planned: TerraformRecord | None,
        deleted: Collection[str] = (),
        created: Collection[str] = (),
    ) -> ClassDefinition:
        """Return the class at an address as the next apply would leave it.

        `planned` is that apply's record, if it is known. It deletes the resources at `deleted`. `created` names
        any deliveries that it makes for this class, and that are not among these resources.
        """
        resources = self._resources_for(record.object_name, address)
        delivery = Delivery() if any(each.address in deleted for each in resources) else _delivery(resources)
        held = [_with_images_of_alias(each.held, planned) for each in resources if not each.is_unread]
        unread = [*(each.held.place for each in resources if each.is_unread and each.address not in deleted), *created]
        is_deployed = record.object_name and record.object_name in self._deployment_counts
        return replace(
            class_of(record),
            planned=replace(planned.state, delivery=delivery, place="the plan") if planned else None,
            file=replace(held[0], delivery=_delivery(resources)) if held else None,
            unknown=[f"what creating {place} replaces" for place in dict.fromkeys(unread)] if is_deployed else (),
        )

    def unknown(self, address: str, known: ClassRecord | None = None) -> ClassDefinition:
        """Return the class of a deployment whose record has no value until the apply. `known` has its names."""
        name = self.names.get(address) or name_at(address)
        object_name = self.records[address].record.object_name if address in self.records else name
        record = known or ClassRecord(name=name, object_name=object_name)
        object_name = record.object_name
        # With a delivery of its own it would seem to lose the one that it has.
        state = ClassState(
            None, object_name=object_name, pinned=address in self.records and self.records[address].state.pinned
        )
        found = replace(self.declared(address, record, None), planned=state, unknown=[f"the record of {address}"])
        if address in self.records or found.file or known:
            return found
        # Its object's name is unknown too, so it may be any that no deployment has recorded yet.
        unowned = [
            each
            for other_name, held in self._by_object.items()
            if other_name not in self._deployment_counts
            for each in held
        ]
        loose = [each.held.place or each.address for each in unowned if not each.is_unread]
        return replace(found, file=ClassState(None, place=" or ".join(loose))) if loose else found

    def is_deployment_of(self, address: str, record: ClassRecord) -> bool:
        """Return whether the deployment at an address has recorded this class: its object, or else its name."""
        if address not in self.records:
            return False
        object_name = self.records[address].record.object_name
        return object_name == record.object_name if object_name else self.names[address] == record.name

    def deliveries_of(self, object_name: str | None, address: str) -> list[str]:
        """Return the addresses of the resources that deliver the object of the class at an address."""
        return [each.address for each in self._resources_for(object_name, address)]

    def files_of(self, object_name: str | None, address: str) -> list[str]:
        """Return the paths of the files that deliver the object of the class at an address."""
        resources = self.deliveries_of(object_name, address)
        paths = (file_of(each.type, each.attributes) for each in self._instances if each.address in resources)
        return [path for path in paths if path]

    def _resources_for(self, object_name: str | None, address: str) -> list[_DeliveringResource]:
        """Return the resources that deliver the object of the class at an address."""
        resources = self._by_object.get(object_name, []) if object_name else []
        if self._deployment_counts[object_name] < 2:
            return resources
        # Where a workspace has two clusters, an object's name does not tell whose manifest it is, but its module may.
        module = module_of(address)
        modules = [module_of(at) for at, recorded in self.records.items() if recorded.record.object_name == object_name]
        return [each for each in resources if module_of(each.address) == module] if modules.count(module) == 1 else []

    @cached_property
    def _deployment_counts(self) -> Counter[str | None]:
        """How many deployments there are for each object name."""
        return Counter(recorded.record.object_name for recorded in self.records.values())

    @cached_property
    def _by_object(self) -> dict[str | None, list[_DeliveringResource]]:
        """The resources that deliver each object, by its name."""
        held: dict[str | None, list[_DeliveringResource]] = {}
        for each in self._instances:
            if each.type in (CLASS, DEPLOYMENT):
                continue
            states: dict[str | None, ClassState] = {}
            for manifest in manifests_in(each.attributes):
                state = state_of_manifest(manifest, place=each.address)
                # The first is what it was given: `manifest` comes before `object`, and `yaml_body` before its copy.
                states.setdefault(state.object_name, state)
            for object_name, state in states.items():
                held.setdefault(object_name, []).append(self._inspect(each, state))
        return held

    def _inspect(self, instance: Instance, state: ClassState) -> _DeliveringResource:
        """Return what a resource has really delivered, given the manifest in its attributes."""
        filename = file_of(instance.type, instance.attributes)
        unknown = ClassState(None, object_name=state.object_name, place=filename or instance.address)
        if filename and self._read_file:
            text = self._read_file(filename)
            if text is None:
                return _DeliveringResource(instance.address, unknown, is_unread=True)
            if instance.is_created or text != instance.attributes.get("content"):
                return _DeliveringResource(instance.address, state_in_file(text, state.object_name, filename))
        if instance.is_created:
            return _DeliveringResource(instance.address, unknown, is_unread=True)
        return _DeliveringResource(
            instance.address, unknown if is_only_imported(instance.type, instance.attributes) else state
        )


def class_of(record: ClassRecord) -> ClassDefinition:
    """Return the class that a record describes, without settings if the record has none."""
    settings = settings_from(record.settings, is_class=bool(record.object_name)) if record.settings else None
    version, cluster = map(record.arguments.get, ("kubernetesVersion", "clusterName"))
    return ClassDefinition(record, settings, kubernetes_version=version, cluster_name=cluster)


def _with_images_of_alias(held: ClassState, planned: TerraformRecord | None) -> ClassState:
    """Give the planned images to a manifest that names none, if it has the very dated alias that is planned."""
    if held.images or not (held.alias and planned and planned.state.alias and planned.state.images):
        return held
    settings = class_of(planned.record).settings
    terms = dig(held.manifest, "spec", "amiSelectorTerms")
    is_same = settings and terms == selector_terms(settings, planned.state.images)
    return replace(held, images=planned.state.images) if is_same else held


def _delivery(resources: Iterable[_DeliveringResource]) -> Delivery:
    return Delivery(file=" or ".join(dict.fromkeys(each.address for each in resources)) or None)
