"""What the resources of a state, or of a plan, say of classes: deployments, and the manifests that others hold."""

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
from nodeclass_provider.adapters.terraform.deployment_schema import DEPLOYMENT, upgraded
from nodeclass_provider.adapters.terraform.record import TerraformRecord, read_deployed
from nodeclass_provider.findings import Finding
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.compare import compare
from nodeclass_provider.manifest.evaluate import ClassDefinition
from nodeclass_provider.manifest.reading import state_of_manifest
from nodeclass_provider.stored.class_record import ClassRecord, Delivery, settings_from

_MODULES = re.compile(r'(?:module\.[^.\[]+(?:\[(?:"(?:[^"\\]|\\.)*"|[0-9]+)\])?\.)*')
_LAST_STEP = re.compile(r'(?:\[(?P<key>"(?:[^"\\]|\\.)*")\]|\.(?P<name>[^.\[\]]+(?:\[[0-9]+\])?))$')


@dataclass(frozen=True)
class Instance:
    address: str
    type: str
    attributes: Mapping[str, Any]
    is_created: bool = False
    """Whether a plan has yet to create it. Its attributes are then those that it will have."""


@dataclass(frozen=True)
class _Holder:
    """A resource that delivers a class."""

    address: str
    held: ClassState
    is_unread: bool = False
    """Whether the apply creates its file or object, so that nothing shows what the cluster has from it now."""


def instances_in(state: Mapping[str, Any]) -> list[Instance]:
    """The managed resources in the output of `state pull`. A tainted delivery has failed, unless it made an object."""
    found = []
    for resource in state.get("resources") or ():
        for each in resource["instances"] if resource["mode"] == "managed" else ():
            may_be_tainted = resource["type"] == DEPLOYMENT or is_lost_when_replaced(resource["type"])
            if "deposed" not in each and (each.get("status") != "tainted" or may_be_tainted):
                key = f"[{json.dumps(each['index_key'], ensure_ascii=False)}]" if "index_key" in each else ""
                address = ".".join(filter(None, (resource.get("module"), resource["type"], resource["name"]))) + key
                attributes = each.get("attributes") or {}
                if resource["type"] == DEPLOYMENT:
                    attributes = upgraded(each["schema_version"], attributes)
                found.append(Instance(address, resource["type"], attributes))
    return found


def name_at(address: str) -> str:
    """For what has no name of its own: the key of its block, or else the block's name."""
    step = _LAST_STEP.search(address)
    return address if not step else step["name"] or step["key"][1:-1]


def module_of(address: str) -> str:
    """Return the part of an address that names its module, which is empty for the root module."""
    found = _MODULES.match(address)
    return found[0] if found else ""


def duplicates(names: Mapping[str, str]) -> list[Finding]:
    """`names` has the class at each address."""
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
    return Finding(
        "",
        f"no {DEPLOYMENT} in this plan takes the record of {address}, so nothing says what it replaces",
        f"Add a {DEPLOYMENT} with that record, which depends on the delivery. Plan without -target.",
        code="no-deployment",
    )


class Resources:
    def __init__(self, instances: Sequence[Instance], read_file: Callable[[str], str | None] | None = None) -> None:
        """`read_file` gives what a delivered file holds now, or None if it is missing. Unset, state is believed."""
        self._instances, self._read_file = instances, read_file
        self.deployments = {each.address: each.attributes for each in instances if each.type == DEPLOYMENT}

    @cached_property
    def details(self) -> dict[str, TerraformRecord]:
        """By the deployment's address."""
        return {address: TerraformRecord.read(attributes["record"]) for address, attributes in self.deployments.items()}

    @cached_property
    def names(self) -> dict[str, str]:
        return {address: details.record.name or name_at(address) for address, details in self.details.items()}

    def deployed(self, address: str, *, with_delivery: bool) -> ClassState:
        """Return the class of a deployment, with the delivery that differs from it most.

        A delivery may have moved on without it: one failure keeps every deployment that depends on it waiting.
        """
        found = read_deployed(self.deployments[address])
        holders = self._holders(found.object_name, address)
        held = [each.held for each in holders if not each.is_unread]
        differing = [side for side in held if not side.images or side.images.ids != found.current.ids]
        differing += [side for side in held if compare(side, found).differs == "yes"]
        file = next(iter(differing or held), None)
        delivery = _delivery(holders) if with_delivery else None
        if not (with_delivery or differing) and (missing := [each for each in holders if each.is_unread]):
            # A delivery without a manifest is how `status` learns that a file is missing.
            file, delivery = None, Delivery(file=missing[0].held.place)
        return replace(found, delivery=delivery, file=file)

    def declared(
        self,
        address: str,
        record: ClassRecord,
        details: TerraformRecord | None,
        deleted: Collection[str] = (),
        created: Collection[str] = (),
    ) -> ClassDefinition:
        """Return the class at an address as the next apply would leave it.

        `details` are those of that apply, where they are known. It deletes the resources at `deleted`. `created` names
        any deliveries that it makes for this class, and that are not among these resources.
        """
        holders = self._holders(record.object_name, address)
        delivery = Delivery() if any(each.address in deleted for each in holders) else _delivery(holders)
        held = [each.held for each in holders if not each.is_unread]
        unread = [*(each.held.place for each in holders if each.is_unread and each.address not in deleted), *created]
        is_deployed = record.object_name and record.object_name in self._owners
        return replace(
            class_of(record),
            planned=replace(details.state, delivery=delivery, place="the plan") if details else None,
            file=replace(held[0], delivery=_delivery(holders)) if held else None,
            unknown=[f"what creating {place} replaces" for place in dict.fromkeys(unread)] if is_deployed else (),
        )

    def unknown(self, address: str) -> ClassDefinition:
        """The class of a deployment whose record has no value until the apply."""
        name = self.names.get(address) or name_at(address)
        object_name = self.details[address].record.object_name if address in self.details else name
        record = ClassRecord(name=name, object_name=object_name)
        # With a delivery of its own it would seem to lose the one that it has.
        side = ClassState(
            None, object_name=object_name, pinned=address in self.details and self.details[address].state.pinned
        )
        found = replace(self.declared(address, record, None), planned=side, unknown=[f"the record of {address}"])
        if address in self.details or found.file:
            return found
        # Its object's name is unknown too, so it may be any that no deployment has recorded yet.
        unowned = [each for held_name, held in self._held.items() if held_name not in self._owners for each in held]
        loose = [each.held.place or each.address for each in unowned if not each.is_unread]
        return replace(found, file=ClassState(None, place=" or ".join(loose))) if loose else found

    def files_of(self, object_name: str | None, address: str) -> list[str]:
        """Return the paths of the files that deliver the object of the class at an address."""
        holders = {each.address for each in self._holders(object_name, address)}
        paths = (file_of(each.type, each.attributes) for each in self._instances if each.address in holders)
        return [path for path in paths if path]

    def _holders(self, object_name: str | None, address: str) -> list[_Holder]:
        """Return the resources that deliver the object of the class at an address."""
        holders = self._held.get(object_name, []) if object_name else []
        if self._owners[object_name] < 2:
            return holders
        # Where a workspace has two clusters, an object's name does not tell whose manifest it is, but its module may.
        module = module_of(address)
        modules = [module_of(at) for at, details in self.details.items() if details.record.object_name == object_name]
        return [each for each in holders if module_of(each.address) == module] if modules.count(module) == 1 else []

    @cached_property
    def _owners(self) -> Counter[str | None]:
        return Counter(details.record.object_name for details in self.details.values())

    @cached_property
    def _held(self) -> dict[str | None, list[_Holder]]:
        held: dict[str | None, list[_Holder]] = {}
        for each in self._instances:
            if each.type == DEPLOYMENT:
                continue
            sides: dict[str | None, ClassState] = {}
            for manifest in manifests_in(each.attributes):
                side = state_of_manifest(manifest, place=each.address)
                # The first is what it was given: `manifest` comes before `object`, and `yaml_body` before its copy.
                sides.setdefault(side.object_name, side)
            for object_name, side in sides.items():
                held.setdefault(object_name, []).append(self._holder(each, side))
        return held

    def _holder(self, instance: Instance, side: ClassState) -> _Holder:
        """Return what a resource has really delivered, given the manifest in its attributes."""
        filename = file_of(instance.type, instance.attributes)
        unknown = ClassState(None, object_name=side.object_name, place=filename or instance.address)
        if filename and self._read_file:
            text = self._read_file(filename)
            if text is None:
                return _Holder(instance.address, unknown, is_unread=True)
            if instance.is_created or text != instance.attributes.get("content"):
                return _Holder(instance.address, state_in_file(text, side.object_name, filename))
        if instance.is_created:
            return _Holder(instance.address, unknown, is_unread=True)
        return _Holder(instance.address, unknown if is_only_imported(instance.type, instance.attributes) else side)


def class_of(record: ClassRecord) -> ClassDefinition:
    settings = settings_from(record.settings, is_class=bool(record.object_name)) if record.settings else None
    version, cluster = map(record.arguments.get, ("kubernetesVersion", "clusterName"))
    return ClassDefinition(record, settings, kubernetes_version=version, cluster_name=cluster)


def _delivery(holders: Iterable[_Holder]) -> Delivery:
    return Delivery(file=" or ".join(dict.fromkeys(each.address for each in holders)) or None)
