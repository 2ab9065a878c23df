"""Pulumi programs with as many resources as ours, of the same shape, and no look-ups or validation."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import pulumi
from pulumi.dynamic import CreateResult, Resource, ResourceProvider


class Echo(ResourceProvider):
    serialize_as_secret_always = False

    def create(self, props: dict[str, Any]) -> CreateResult:
        return CreateResult("id", props)


class Replay(Echo):
    def create(self, props: dict[str, Any]) -> CreateResult:
        return CreateResult("id", dict(_sample()["outputs"]["ManifestFile" if "path" in props else "AmiSelection"]))


@cache
def _sample() -> Any:
    return json.loads(Path("sample.json").read_text())


class Leaf(Resource):
    pass


def build() -> None:
    for name, settings in pulumi.Config("nodeclass").require_object("classes").items():
        component = pulumi.ComponentResource("floor:index:Class", name)
        file = Leaf(Echo(), f"{name}-file", {"content": str(settings)}, pulumi.ResourceOptions(parent=component))
        Leaf(Echo(), name, {"images": settings}, pulumi.ResourceOptions(parent=component, depends_on=[file]))
        component.register_outputs({})


def replay() -> None:
    """Sends and stores what one of our classes does, for each class. What is left over is our own code."""
    sample = _sample()
    names = pulumi.Config("nodeclass").require_object("classes")
    for name in names:
        component = pulumi.ComponentResource("floor:index:Class", name)
        file = Leaf(Replay(), f"{name}-file", {**sample["ManifestFile"]}, pulumi.ResourceOptions(parent=component))
        selection = sample["AmiSelection"] | dict.fromkeys(("deployedAt", "firstDeployedAt", "history"))
        Leaf(Replay(), name, selection, pulumi.ResourceOptions(parent=component, depends_on=[file]))
        component.register_outputs({})
    pulumi.export("nodeClasses", dict.fromkeys(names, sample["export"]))
