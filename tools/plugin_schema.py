"""Prints the Pulumi plugin's schema.json, which is made from the models and the components' signatures."""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from nodeclass_provider.manifest.launch_template import TemplateSettings
from nodeclass_provider.settings.access import Access
from nodeclass_provider.settings.classes import ClassSettings, StackSettings
from nodeclass_provider.settings.spec import ImageSpec
from nodeclass_provider.settings.validation import keys_of
from nodeclass_provider.stored.publication import Publication
from pulumi_nodeclass import AmiSelection, ManifestFile, NodeClass, NodeLaunchTemplate, SsmAlias

Json = dict[str, Any]

_PREFIX = "nodeclass:index:"
_ANY = {"$ref": "pulumi.json#/Any"}
_TEXT = {"type": "string"}
_MAP = {"type": "object", "additionalProperties": _ANY}
_TEXTS = {"type": "object", "additionalProperties": _TEXT}


def _property(kind: Mapping[str, Any], description: str, **more: object) -> Json:
    return {**kind, "description": description, **more}


def _ref(name: str) -> Json:
    return {"$ref": f"#/types/{_PREFIX}{name}"}


def _list(kind: Mapping[str, Any]) -> Json:
    return {"type": "array", "items": kind}


# Arguments that no model has, or that mean more here than there.
_ARGUMENTS = {
    "region": _property(_TEXT, "The AWS region. Default: the stack's `aws:region`."),
    "profile": _property(_TEXT, "An AWS profile, in place of the stack's."),
    "assumeRole": _property(_ANY, "An ARN, a map as in `aws:assumeRole`, or a list of them for a chain."),
    "manifestDir": _property(_TEXT, "The folder for its manifest, in place of the stack's. Empty writes no file."),
    "applyToCluster": _property({"type": "boolean"}, "Apply it through the Kubernetes provider too.", plain=True),
}
_IMPORT = {"importId": _property(_TEXT, "An existing object to take over. Components have no such option.", plain=True)}
_SELECTED = {
    "amiSelectorTerms": _property(
        _list(_ref("Term")), "For an EC2NodeClass: an id for each architecture, or the alias."
    ),
    "amiFamily": _property(
        _ref("AmiFamily"), "For an EC2NodeClass. Unset if it was not given and the names do not tell."
    ),
    "imageIds": _property(_TEXTS, "By architecture: `amd64`, `arm64`."),
    "release": _property(_TEXT, "Such as `v20261101`. Unset for images that are not of one AWS release."),
    "requirements": _property(_list(_MAP), "For a NodePool: keeps it to the instance types that these images fit."),
}
_IMAGES = {"images": _property(_TEXT, "For a NodeLaunchTemplate's `images`.")}
_NAME = {"name": _property(_TEXT, "The object's name, for a NodePool's `nodeClassRef`.")}
_DEPLOYED = {
    "deployedAt": _property(_TEXT, "When the current images were deployed, in RFC 3339."),
    "firstDeployedAt": _property(_TEXT, "When they were first deployed: earlier than `deployedAt` after a rollback."),
    "history": _property(_list(_MAP), "The ten sets of images before these, newest first."),
}
_MAY_BE_UNSET = ("amiFamily", "release", "manifestPath")


def package_schema() -> Json:
    """Return the package's schema without its version, which the plugin adds.

    No argument is marked as always secret, as that would hide every manifest.
    """
    types = _Types()
    settings = types.of(StackSettings, Access, ImageSpec, ClassSettings) | _ARGUMENTS
    settings["spec"] = _property(
        _ref("Spec"),
        "An EC2NodeClass spec, as Karpenter takes it. For a field that is newer than this SDK, use `fromFile`.",
    )
    of_class = _arguments(NodeClass, settings) | _IMPORT
    of_selection = _arguments(AmiSelection, settings)
    of_template = {key: settings.get(key, {}) | kind for key, kind in types.of(TemplateSettings).items()} | {
        "images": _property(
            _TEXT,
            "The `images` output of a class or selection, whose images and pin it then shares. The template waits for "
            "that resource, so for Karpenter's own nodes give an `AmiSelection`'s, or selectors.",
        ),
        "templateArgs": _property(_MAP, "Further arguments of `aws.ec2.LaunchTemplate`, such as `instanceType`."),
        "architecture": _property(_ref("Architecture"), "Needed when there are images for several."),
        "clusterName": _property(_TEXT, "The EKS cluster to join. Default: the stack's `clusterName`."),
        "keyName": _property(_TEXT, "An EC2 key pair, which becomes the template's KeyName."),
        "tags": _property(_TEXTS, "For the template, and for the instances and volumes launched from it."),
        "userData": _property(_TEXT, "As plain text. The bootstrap is added to it."),
    }
    of_file = {
        "path": _property(_TEXT, "The file, relative to the folder in which the program runs."),
        "manifest": _property(
            _ANY, "A Kubernetes object, whose keys are written sorted, or YAML text to write as it is."
        ),
    }
    of_alias = types.of(Publication) | {
        "parameterName": _property(_TEXT, "A path such as `/golden/eks/amd64`."),
        "description": _property(_TEXT, "The parameter's description."),
        "tags": _property(_TEXTS, "The parameter's tags."),
    }
    summary = _SELECTED | _NAME | _IMAGES
    types.found["ClassSettings"] = {"type": "object", "description": "A NodeClass's arguments.", "properties": of_class}
    types.found["ClassSummary"] = {"type": "object", "description": "What a class was given.", **_outputs(summary)}
    in_config = {key: settings[key] for key in keys_of(ClassSettings)}
    types.found["Settings"] = {"type": "object", "description": "A class as config has it.", "properties": in_config}
    by_class = {"type": "object", "additionalProperties": _ref("Settings") | {"plain": False}}
    in_code = {"type": "object", "additionalProperties": _ref("ClassSettings") | {"plain": False}}

    resources = {
        "NodeClass": _component(
            _first_line(NodeClass),
            of_class,
            _NAME
            | {
                "manifest": _property(_MAP, "The EC2NodeClass. Secret if any setting is."),
                "manifestYaml": _property(_TEXT, "The EC2NodeClass as its file holds it. Secret if any setting is."),
                "manifestPath": _property(_TEXT, "The file that `pulumi up` writes, if there is one."),
            }
            | _SELECTED
            | _DEPLOYED
            | _IMAGES,
        ),
        "NodeClasses": _component(
            "Every class under `nodeclass:classes`, and those in `classes`. None is delivered unless all pass. Each "
            "gets this resource's options, except `transforms`: put those on its parent. In an inline Node program, "
            "Pulumi's SDK strips the secrets from whatever a transform sees.",
            {
                "classes": _property(in_code, "More classes, by name.", plain=True),
                "defaults": _property(_ref("Settings"), "Settings for every class in config, under those there."),
                "overrides": _property(
                    by_class, "Settings for classes in config, by name, over those there.", plain=True
                ),
            },
            {"classes": _property({"type": "object", "additionalProperties": _ref("ClassSummary")}, "All, by name.")},
        ),
        "AmiSelection": _component(_first_line(AmiSelection), of_selection, _SELECTED | _DEPLOYED | _IMAGES),
        "NodeLaunchTemplate": _component(
            _first_line(NodeLaunchTemplate),
            _arguments(NodeLaunchTemplate, settings | of_template) | _IMPORT,
            {
                "launchTemplateId": _property(_TEXT, "For a node group, with `latestVersion`."),
                "latestVersion": _property({"type": "integer"}, "The version that holds these images."),
                "arn": _property(_TEXT, "The template's ARN."),
                "name": _property(_TEXT, "The template's name."),
                "imageId": _property(_TEXT, "The image that it launches."),
            },
        ),
        "SsmAlias": _component(
            _first_line(SsmAlias),
            _arguments(SsmAlias, settings | of_alias),
            {
                "arn": _property(_TEXT, "The parameter's ARN."),
                "version": _property({"type": "integer"}, "The parameter's version that holds `imageId`."),
                "reference": _property(_TEXT, "For an `ssmParameter` term. Unknown in a preview of a change."),
            },
            required=["parameterName"],
        ),
        "ManifestFile": _component(
            _first_line(ManifestFile),
            _arguments(ManifestFile, of_file),
            {"path": of_file["path"], "content": _property(_TEXT, "What it holds.")},
            required=["path", "manifest"],
        ),
    }
    resolve = {
        "description": "The images that selectors give now, without those that the fleet blocks. Pulumi gives it no "
        "stack config, so no defaults, pins or `aws:` settings apply. It records nothing.",
        "inputs": {
            "properties": of_selection
            | {"region": _property(_TEXT, "The AWS region."), "profile": _property(_TEXT, "An AWS profile.")},
            "required": ["amiSelectorTerms", "region"],
        },
        "outputs": _outputs(_SELECTED),
    }
    offered = {
        "resources": {_PREFIX + name: resource for name, resource in resources.items()},
        "functions": {_PREFIX + "resolve": resolve},
    }
    return {
        "name": "nodeclass",
        "description": "Choose, pin and review the machine images of Karpenter's EKS nodes.",
        "license": "Apache-2.0",
        "language": {
            **{name: {"respectSchemaVersion": True} for name in ("csharp", "go", "nodejs")},
            # The default name is that of the package which holds this plugin.
            "python": {"respectSchemaVersion": True, "packageName": "pulumi_nodeclass_sdk"},
        },
        **offered,
        "types": types.used_by(offered),
    }


class _Types:
    """Turns pydantic's JSON Schema into Pulumi's. Nothing is required, as any setting may come from `defaults`."""

    def __init__(self) -> None:
        self.found: dict[str, Json] = {}

    def of(self, *models: type[BaseModel]) -> dict[str, Json]:
        """Return the properties of these models. Where two have the same, the later model's wins."""
        properties: dict[str, Json] = {}
        for schema in (model.model_json_schema() for model in models):
            for name, nested in schema.get("$defs", {}).items():
                self.found[name] = {"type": "object", **_description_of(nested), "properties": self._properties(nested)}
            properties |= self._properties(schema)
        return properties

    def used_by(self, user: Json) -> dict[str, Json]:
        """Return the types that this part of the schema refers to, directly or through other types."""
        used: dict[str, Json] = {}
        while names := set(re.findall(rf'#/types/{_PREFIX}(\w+)"', json.dumps([user, used]))) - used.keys():
            used |= {name: self.found[name] for name in names}
        return {_PREFIX + name: used[name] for name in sorted(used)}

    def _properties(self, model: Json) -> dict[str, Json]:
        return {key: self._kind(key, node) | _description_of(node) for key, node in model["properties"].items()}

    def _kind(self, key: str, node: Json) -> Json:
        if "anyOf" in node:
            kinds = [self._kind(key, each) for each in node["anyOf"] if each.get("type") != "null"]
            return {"oneOf": kinds} if len(kinds) > 1 else kinds[0]
        if "$ref" in node:
            return _ref(node["$ref"].rpartition("/")[2])
        if "enum" in node:
            name = {"architectures": "Architecture", "waive": "Check"}.get(key, key[0].upper() + key[1:])
            self.found[name] = {"type": "string", "enum": [{"value": value} for value in node["enum"]]}
            return _ref(name)
        if node.get("type") == "array":
            return _list(self._kind(key, node["items"]))
        if node.get("type") == "object":
            values = node.get("additionalProperties")
            return {**_MAP, "additionalProperties": self._kind(key, values)} if isinstance(values, dict) else {**_MAP}
        if "type" not in node:
            return {**_ANY}
        # An account id is also taken as a number, but only text keeps its leading zeros.
        return {"type": node["type"]} if isinstance(node["type"], str) else {**_TEXT}


def _description_of(node: Json) -> Json:
    text = re.sub(
        r"`[a-z]+(_[a-z]+)+`", lambda name: to_camel(name[0].strip("`")).join("``"), node.get("description", "")
    )
    return {"description": " ".join(text.split())} if text else {}


def _arguments(component: Callable[..., object], known: Mapping[str, Json]) -> dict[str, Json]:
    names = [to_camel(name) for name in inspect.signature(component).parameters if name not in ("name", "opts")]
    return {name: known[name] for name in names}


def _first_line(component: type) -> str:
    return (component.__doc__ or "").partition("\n")[0].partition(" See ")[0]


def _outputs(properties: Mapping[str, Json]) -> Json:
    return {"properties": properties, "required": [key for key in properties if key not in _MAY_BE_UNSET]}


def _component(description: str, inputs: Json, outputs: Json, required: list[str] | None = None) -> Json:
    needed = {"requiredInputs": required} if required else {}
    return {"isComponent": True, "description": description, "inputProperties": inputs, **needed, **_outputs(outputs)}


if __name__ == "__main__":
    print(json.dumps(package_schema(), indent=2))
