"""Defines classes from config and state alone, for the commands that run no program."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from nodeclass_provider.findings import NodeClassError, guess
from nodeclass_provider.lifecycle.inherited import defaults_differ
from nodeclass_provider.manifest.evaluate import ClassDefinition
from nodeclass_provider.secrets import Secrets
from nodeclass_provider.settings.classes import ClassSettings, SelectionSettings, StackSettings
from nodeclass_provider.settings.families import parse_any_release
from nodeclass_provider.settings.from_file import Files
from nodeclass_provider.settings.layers import decides_images, load_class, load_selection
from nodeclass_provider.settings.stacking import CodeLayers, overlaid
from nodeclass_provider.settings.validation import dig, keys_of, validate
from nodeclass_provider.stored.class_record import ClassRecord, Delivery, plain_settings, settings_from

CLUSTER_ARGUMENTS = ("kubernetesVersion", "clusterName")


def cluster_of(arguments: Mapping[str, object], stack: StackSettings) -> tuple[str | None, str | None]:
    """Return the Kubernetes version and the cluster's name. Either argument replaces both of the stack's."""
    own = {key: arguments[key] for key in CLUSTER_ARGUMENTS if arguments.get(key) is not None}
    cluster = validate(StackSettings, own) if own else stack
    return cluster.kubernetes_version, cluster.cluster_name


def manifest_path(folder: str, object_name: str) -> str:
    return PurePath(folder, f"{object_name}.yaml").as_posix()


def record_in_config(name: str, stack: StackSettings) -> ClassRecord:
    """Return the part of the record of a class in config that is known even if its settings are invalid."""
    object_name = str(dig(stack.classes[name], "metadata", "name") or name)
    file = manifest_path(stack.manifest_dir, object_name) if stack.manifest_dir else None
    return ClassRecord(name=name, object_name=object_name, delivery=Delivery(file=file, cluster=stack.apply_to_cluster))


def class_in_config(
    name: str, stack: StackSettings, files: Files, stored: ClassRecord | None = None, *, is_sealed: bool = False
) -> ClassDefinition:
    """Define a class that stack config declares. With `is_sealed`, a secret of it was not decrypted.

    If the `stored` record says that the program adds settings, those count as last deployed, and it is not whole.
    """
    raw, record = stack.classes[name], record_in_config(name, stack)
    declared = ClassDefinition(record, kubernetes_version=stack.kubernetes_version, cluster_name=stack.cluster_name)
    if stored and stored.around_config is not None:
        declared = replace(
            declared,
            record=stored.model_copy(update={"object_name": record.object_name, "delivery": record.delivery}),
            unchecked="its settings in code",
            defaults_differ=defaults_differ(stored, all_in_config(name, stack)),
        )
    elif not is_sealed:
        try:
            loaded = load_class(name, raw, stack.defaults, files)
            return replace(
                declared, settings=loaded.settings, is_whole=True, own_exclude=loaded.own_exclude, source=loaded.source
            )
        except NodeClassError as error:
            declared = replace(declared, problems=error.problems)
    return _with_images_of(declared, raw, stack, files, stored)


def all_in_config(name: str, stack: StackSettings) -> Mapping[str, Any]:
    """Return what config sets for one of its classes, the defaults included, as one layer."""
    both = overlaid(stack.defaults, stack.classes[name])
    return both if isinstance(both, Mapping) else {}


def may_be_completed_by_code(declared: ClassDefinition, stack: StackSettings) -> bool:
    """Return whether a class in config only lacks settings, which its program may give to `from_config`."""
    codes = {problem.code for problem in declared.problems}
    return not stack.config_only and bool(codes) and codes <= {"missing-setting", "incomplete-spec"}


def class_in_code(record: ClassRecord, stack: StackSettings, files: Files) -> ClassDefinition:
    """Define a class in code from its own settings as last deployed, over the stack's settings of today."""
    version, cluster = cluster_of(record.arguments, stack)
    declared = ClassDefinition(
        record,
        kubernetes_version=version,
        cluster_name=cluster,
        unchecked="its settings in code",
        defaults_differ=defaults_differ(record, stack.defaults),
    )
    return _with_images_of(declared, record.in_code, stack, files, record)


def _with_images_of(
    declared: ClassDefinition, raw: object, stack: StackSettings, files: Files, stored: ClassRecord | None
) -> ClassDefinition:
    """Add the settings that choose images, from config if possible, and those that check them, from the record."""
    recorded = (stored.settings if stored else None) or {}
    code = CodeLayers(**declared.record.around_config or {})
    try:
        today = plain_settings(load_selection(declared.record.name, raw, stack.defaults, files, code).settings)
    except NodeClassError as error:
        settings = settings_from(recorded, is_class=bool(declared.record.object_name)) if recorded else None
        problems = list(dict.fromkeys([*declared.problems, *error.problems]))
        return replace(declared, settings=settings, problems=problems, unchecked="its settings")
    checked = {key: value for key, value in recorded.items() if key not in keys_of(SelectionSettings)}
    volumes = {key: value for key, value in recorded.get("spec", {}).items() if key == "blockDeviceMappings"}
    plain = checked | today | {"spec": volumes | today["spec"]}
    is_class = bool(
        recorded
        and declared.record.object_name
        and (today["spec"].get("amiFamily") or "alias" in today["spec"]["amiSelectorTerms"][0])
    )
    return replace(declared, settings=settings_from(plain, is_class=is_class))


def exclusions_in(stack: StackSettings, records: Mapping[str, ClassRecord | None]) -> dict[str, list[str]]:
    """Return the `exclude` of each deployed class. It reads no file, so that no other mistake can hide them."""

    def of_layer(layer: object) -> tuple[str, ...]:
        plain = {"spec": {"amiSelectorTerms": [{"name": "*"}]}, "exclude": dig(layer, "exclude") or []}
        # A key such as `excludes` was meant to rule something out.
        if isinstance(layer, Mapping):
            plain |= {
                key: layer[key] for key in layer if guess(str(key), ["exclude"]) and key not in keys_of(ClassSettings)
            }
        return validate(SelectionSettings, plain).exclude

    found = {}
    for name, record in records.items():
        own = stack.classes.get(name, record.in_code if record else None)
        in_code = (record.around_config if record else None) or {}
        found[name] = [entry for layer in (stack.defaults, own, *in_code.values()) for entry in of_layer(layer)]
    return found


def releases_in(stack: StackSettings, records: Mapping[str, ClassRecord | None]) -> dict[str, str]:
    """Return the release that each class's alias names, where that is written in config."""
    found = {}
    for name, own in stack.classes.items():
        overrides = dig(record.around_config, "overrides") if (record := records.get(name)) else None
        terms = dig(overlaid(overlaid(stack.defaults, own), overrides or {}), "spec", "amiSelectorTerms")
        if not isinstance(terms, list):
            continue
        for term in terms:
            if parse_any_release(release := str(dig(term, "alias")).partition("@")[2].strip()):
                found[name] = release
    return found


def hides_selectors(secrets: Secrets) -> bool:
    """Return whether a setting that decides the images is secret."""
    return any(not at or decides_images(at) for at in secrets.locations)
