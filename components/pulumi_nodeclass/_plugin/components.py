"""Builds a component from a program's arguments, and gives its outputs by the schema's names."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Mapping
from typing import Any

import pulumi
from pulumi import Output, ResourceOptions

from nodeclass_provider.findings import NodeClassError, raise_if_any
from nodeclass_provider.settings.scalars import kind_of
from pulumi_nodeclass import AmiSelection, ManifestFile, NodeClass, NodeLaunchTemplate, SsmAlias, _sdk
from pulumi_nodeclass._from_config import classes_in_config
from pulumi_nodeclass._plugin import wire
from pulumi_nodeclass._plugin.package import argument_problems, entry
from pulumi_nodeclass._run import current_run

Built = tuple[pulumi.Resource, dict[str, Any]]

_CLASS = "nodeclass:index:NodeClass"
_SELECTED = ("amiSelectorTerms", "amiFamily", "imageIds", "release", "requirements")
_DEPLOYED = ("deployedAt", "firstDeployedAt", "history")


class Components:
    """Builds the components of one run. It remembers them by URN, as a program can hand one to another."""

    def __init__(self) -> None:
        self._by_urn: dict[str, pulumi.Resource] = {}

    def build(self, token: str, name: str, given: Mapping[str, Any], opts: ResourceOptions) -> Built:
        arguments = _checked(token, given)
        builder = {
            "AmiSelection": self._selection,
            "ManifestFile": self._file,
            "NodeClass": self._class,
            "NodeClasses": self._classes,
            "NodeLaunchTemplate": self._template,
            "SsmAlias": self._alias,
        }[token.rpartition(":")[2]]
        return builder(name, arguments, opts)

    def _selection(self, name: str, arguments: dict[str, Any], opts: ResourceOptions) -> Built:
        selection = AmiSelection(name, **self._keywords(arguments), opts=opts)
        return selection, _outputs(selection, *_SELECTED, *_DEPLOYED) | {"images": self._remembered(selection)}

    def _file(self, name: str, arguments: dict[str, Any], opts: ResourceOptions) -> Built:
        file = ManifestFile(name, **self._keywords(arguments), opts=opts)
        return file, _outputs(file, "path", "content")

    def _alias(self, name: str, arguments: dict[str, Any], opts: ResourceOptions) -> Built:
        alias = SsmAlias(name, **self._keywords(arguments), opts=opts)
        return alias, _outputs(alias, "arn", "version", "reference")

    def _class(self, name: str, arguments: dict[str, Any], opts: ResourceOptions) -> Built:
        built = self._node_class(name, arguments, opts)
        self._remembered(built.selection)
        outputs = _outputs(built, "name", "manifest", "manifestYaml", "manifestPath")
        return built, outputs | _outputs(built.selection, *_SELECTED, *_DEPLOYED) | {"images": self._remembered(built)}

    def _node_class(self, name: str, arguments: dict[str, Any], opts: ResourceOptions) -> NodeClass:
        applies = _plain_argument(arguments.pop("applyToCluster", None), "applyToCluster", bool)
        opts = _importing(arguments, opts)
        return NodeClass(name, **self._keywords(arguments), apply_to_cluster=applies, opts=opts)

    def _classes(self, name: str, arguments: dict[str, Any], opts: ResourceOptions) -> Built:
        """Build a `NodeClasses` group and its classes.

        The classes are its siblings and not its children, so each keeps its URN between config, code and Python.
        """
        in_code = _plain_argument(arguments.get("classes"), "classes", dict) or {}
        for key, settings in in_code.items():
            try:
                in_code[key] = _checked(_CLASS, _plain_argument(settings, "", dict) or {})
            except NodeClassError as error:
                raise error.under(f"classes.{key}") from None
        if "" in in_code:
            raise NodeClassError.of("classes", "has an empty name", "Give the class one.", code="missing-setting")
        each = ResourceOptions.merge(opts, None)
        # A former parent was theirs too. A former name was not.
        each.aliases = [a for a in opts.aliases or () if isinstance(a, pulumi.Alias) and not isinstance(a.name, str)]
        defaults = wire.unmarked(arguments.get("defaults"), self._output)
        overrides = wire.unmarked(_plain_argument(arguments.get("overrides"), "overrides", dict), self._output)
        is_only_code = in_code and not (current_run().settings.classes or defaults or overrides)
        classes = {} if is_only_code else classes_in_config(each, defaults, overrides)
        if twice := min(classes.keys() & in_code.keys(), default=None):
            hint = "Pins go by name, so give each class its own."
            raise NodeClassError.of(f"classes.{twice}", "is in nodeclass:classes too", hint, code="used-twice")
        classes |= {key: self._node_class(key, settings, each) for key, settings in in_code.items()}

        after = ResourceOptions(parent=opts.parent, aliases=opts.aliases, depends_on=list(classes.values()))
        group = pulumi.ComponentResource("nodeclass:index:NodeClasses", name, None, after)
        return group, {"classes": {key: self._summary(built) for key, built in classes.items()}}

    def _summary(self, built: NodeClass) -> dict[str, Any]:
        self._remembered(built.selection)
        return _outputs(built.selection, *_SELECTED) | {"name": built.name, "images": self._remembered(built)}

    def _template(self, name: str, arguments: dict[str, Any], opts: ResourceOptions) -> Built:
        images: Any = arguments.pop("images", None)
        if isinstance(images, wire.Marked) and not images.is_known:
            images = self._output(images, None)
        elif images is not None:
            images = self._by_urn.get(str(wire.plain(images)))
            if not isinstance(images, NodeClass | AmiSelection):
                message, hint = "is not that of a class or selection of this program", "Give its `images` output."
                raise NodeClassError.of("images", message, hint, code="template-argument")
        opts = _importing(arguments, opts)
        arguments["templateArgs"] = _in_snake_case(arguments.get("templateArgs"))
        built = NodeLaunchTemplate(name, images=images, **self._keywords(arguments), opts=opts)
        template = built.launch_template
        return built, {"launchTemplateId": template.id} | _outputs(template, "arn", "name", "latestVersion", "imageId")

    def _remembered(self, resource: pulumi.Resource) -> Output[str]:
        def remember(urn: str) -> str:
            self._by_urn[urn] = resource
            return urn

        return resource.urn.apply(remember)

    def _keywords(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return {_snake(key): wire.unmarked(value, self._output) for key, value in arguments.items()}

    def _output(self, mark: wire.Marked, value: Any) -> Output[Any]:
        resources = {self._by_urn.get(urn) or _sdk.reference_to(urn) for urn in mark.made_by}
        return Output(resources, _ready(value), _ready(mark.is_known), _ready(mark.is_secret))


def _ready(value: Any) -> asyncio.Future[Any]:
    future = asyncio.get_running_loop().create_future()
    future.set_result(value)
    return future


def _checked(token: str, given: Mapping[str, Any]) -> dict[str, Any]:
    resource = entry("resources", token)
    raise_if_any(argument_problems(given, resource["inputProperties"], resource.get("requiredInputs", [])))
    return {key: value for key, value in given.items() if value is not None}


def _importing(arguments: dict[str, Any], opts: ResourceOptions) -> ResourceOptions:
    """Turn the `importId` argument into the `import` option, which Pulumi does not give a plugin's component."""
    wanted = _plain_argument(arguments.pop("importId", None), "importId", str)
    return ResourceOptions.merge(opts, ResourceOptions(import_=wanted))


def _plain_argument(value: Any, key: str, kind: type) -> Any:
    """Return an argument that decides which resources there are, or raise if it is secret or unknown."""
    while isinstance(value, wire.Marked) and value.is_known and not value.is_secret:
        value = value.value
    if isinstance(value, wire.Marked):
        message = "decides which resources there are, so it can be neither secret nor unknown in a preview"
        raise NodeClassError.of(key, message, "Give a plain value.", code="wrong-type")
    if value is not None and not isinstance(value, kind):
        hint = {bool: "Give true or false.", dict: "Give a map.", str: "Give text."}[kind]
        raise NodeClassError.of(key, f"is {kind_of(value)}", hint, code="wrong-type")
    return value


def _outputs(resource: pulumi.Resource, *names: str) -> dict[str, Any]:
    return {name: getattr(resource, _snake(name)) for name in names}


def _snake(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def _in_snake_case(value: Any) -> Any:
    """Spell pulumi-aws's arguments as its Python SDK does. The keys of tags are the user's own, and stay."""
    if isinstance(value, wire.Marked):
        return wire.Marked(_in_snake_case(value.value), value.is_known, value.is_secret, value.made_by)
    if isinstance(value, dict):
        return {_snake(key): item if key == "tags" else _in_snake_case(item) for key, item in value.items()}
    return [_in_snake_case(item) for item in value] if isinstance(value, list) else value
