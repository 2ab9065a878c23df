"""What the resources of a state, or of a plan, say of classes: deployments, and the manifests that others hold."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from nodeclass_provider.adapters.files.manifests import parse_manifest
from nodeclass_provider.adapters.terraform.deployment_schema import DEPLOYMENT, upgraded
from nodeclass_provider.adapters.terraform.live_object import is_lost_when_replaced, is_only_imported
from nodeclass_provider.adapters.terraform.record import Details, read_deployed
from nodeclass_provider.core.lifecycle.manifests import is_class, side_of
from nodeclass_provider.core.nodeclass.manifest import KIND
from nodeclass_provider.model.class_record import ClassRecord, Delivery, settings_from
from nodeclass_provider.model.environment import DeclaredClass, Deployed, Planned, Side
from nodeclass_provider.model.findings import NodeClassError, Problem

_NAMES_THE_KIND = re.compile(rf"""kind["']?: *["']?{KIND}""")
_LAST_STEP = re.compile(r'(?:\[(?P<key>"(?:[^"\\]|\\.)*")\]|\.(?P<name>[^.\[\]]+(?:\[[0-9]+\])?))$')


@dataclass(frozen=True)
class Instance:
    address: str
    type: str
    attributes: Mapping[str, Any]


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


def duplicates(names: Mapping[str, str]) -> list[Problem]:
    """`names` has the class at each address."""
    hint = "Pins and history go by name, so give each its own. metadata.name can keep the object's."
    return [
        Problem(
            "",
            f"is the class of {' and '.join(at for at in names if names[at] == name)}",
            hint,
            code="used-twice",
            place=name,
        )
        for name, count in Counter(names.values()).items()
        if count > 1
    ]


def undeployed(address: str) -> Problem:
    return Problem(
        "",
        f"no {DEPLOYMENT} in this plan takes the record of {address}, so nothing says what it replaces",
        f"Add a {DEPLOYMENT} with that record, which depends on the delivery. Plan without -target.",
        code="no-deployment",
    )


class Resources:
    def __init__(self, instances: Sequence[Instance]) -> None:
        self._instances = instances
        self.deployments = {each.address: each.attributes for each in instances if each.type == DEPLOYMENT}

    @cached_property
    def details(self) -> dict[str, Details]:
        """By the deployment's address."""
        return {address: Details.read(attributes["record"]) for address, attributes in self.deployments.items()}

    @cached_property
    def names(self) -> dict[str, str]:
        return {address: details.record.name or name_at(address) for address, details in self.details.items()}

    def deployed(self, address: str, *, with_delivery: bool) -> Deployed:
        """Its delivery may have moved on without it: one failure keeps every deployment that depends on it waiting."""
        found = read_deployed(self.deployments[address])
        held = self._holders(found.side.object_name)
        moved = (side for side in held if not side.images or side.images.ids != found.current.ids)
        delivery = _delivery(held) if with_delivery else None
        return replace(found, side=replace(found.side, delivery=delivery), file=next(moved, held[0] if held else None))

    def declared(self, record: ClassRecord, details: Details | None, deleted: Collection[str] = ()) -> DeclaredClass:
        """`details` are those of the next apply, where they are known. It deletes the resources at `deleted`."""
        held = self._holders(record.object_name)
        delivery = Delivery() if any(side.place in deleted for side in held) else _delivery(held)
        return replace(
            class_of(record),
            planned=Planned(replace(details.side, delivery=delivery, place="the plan")) if details else None,
            file=replace(held[0], delivery=_delivery(held)) if held else None,
        )

    def unknown(self, address: str) -> DeclaredClass:
        """The class of a deployment whose record has no value until the apply."""
        name = self.names.get(address) or name_at(address)
        object_name = self.details[address].record.object_name if address in self.details else name
        record = ClassRecord(name=name, object_name=object_name)
        # With a delivery of its own it would seem to lose the one that it has.
        side = Side(None, object_name=object_name, pinned=address in self.details and self.details[address].side.pinned)
        found = replace(self.declared(record, None), planned=Planned(side), unknown=[f"the record of {address}"])
        if address in self.details or found.file:
            return found
        # Its object's name is unknown too, so it may be any that no deployment has recorded yet.
        loose = [held[0].place for held_name, held in self._held.items() if held_name not in self._owners]
        return replace(found, file=Side(None, place=" or ".join(loose))) if loose else found

    def _holders(self, object_name: str | None) -> list[Side]:
        """Where a workspace has two clusters, an object's name does not tell whose manifest it is."""
        return self._held.get(object_name, []) if object_name and self._owners[object_name] < 2 else []

    @cached_property
    def _owners(self) -> Counter[str | None]:
        return Counter(details.record.object_name for details in self.details.values())

    @cached_property
    def _held(self) -> dict[str | None, list[Side]]:
        held: dict[str | None, list[Side]] = {}
        for each in self._instances:
            # The first is what it was given: `manifest` comes before `object`, and `yaml_body` before its masked copy.
            if each.type != DEPLOYMENT and (manifest := next(_manifests_in(each.attributes), None)):
                side = side_of(manifest, place=each.address)
                if is_only_imported(each.type, each.attributes):
                    side = Side(None, object_name=side.object_name, place=side.place)
                held.setdefault(side.object_name, []).append(side)
        return held


def class_of(record: ClassRecord) -> DeclaredClass:
    settings = settings_from(record.settings, is_class=bool(record.object_name)) if record.settings else None
    version, cluster = map(record.arguments.get, ("kubernetesVersion", "clusterName"))
    return DeclaredClass(record, settings, kubernetes_version=version, cluster_name=cluster)


def _delivery(held: Iterable[Side]) -> Delivery:
    return Delivery(file=" or ".join(side.place for side in held) or None)


def _manifests_in(value: object) -> Iterator[object]:
    if is_class(value):
        yield value
    elif isinstance(value, dict | list):
        for part in [value[key] for key in sorted(value)] if isinstance(value, dict) else value:
            yield from _manifests_in(part)
    elif isinstance(value, str) and _NAMES_THE_KIND.search(value):
        with suppress(NodeClassError):  # A NodePool names the kind too.
            yield parse_manifest(value, source="state")
