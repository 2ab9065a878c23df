"""Evaluates one class inside the program, so that a preview shows real images."""

from __future__ import annotations

from collections.abc import Awaitable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pulumi

from nodeclass_provider.adapters.files.local import LocalFiles
from nodeclass_provider.adapters.pulumi.program_rules import not_config_only, plaintext_secrets, with_loaded
from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any
from nodeclass_provider.images.selection import Selection
from nodeclass_provider.lifecycle.from_config import (
    CLUSTER_ARGUMENTS,
    all_in_config,
    hides_selectors,
    manifest_path,
)
from nodeclass_provider.lifecycle.inherited import inherited_spec, keys_in_code
from nodeclass_provider.manifest.evaluate import ClassDefinition, Evaluation, evaluate_class
from nodeclass_provider.manifest.render import render_yaml
from nodeclass_provider.secrets import Secrets
from nodeclass_provider.settings.access import Access
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.layers import Loaded, decides_images, load_class, load_selection
from nodeclass_provider.settings.scalars import kind_of
from nodeclass_provider.settings.stacking import NO_CODE, overlaid
from nodeclass_provider.settings.validation import Location, dig, field_path
from nodeclass_provider.stored.class_record import (
    ACCESS_ARGUMENTS,
    ClassRecord,
    Delivery,
    is_recorded,
    recorded_layers,
    recorded_part,
)
from pulumi_nodeclass._code_layers import code_layers, layer_problems
from pulumi_nodeclass._inputs import Inputs, Settled
from pulumi_nodeclass._options import has_aws_provider
from pulumi_nodeclass._run import Run, current_run

_SCOPE_ARGUMENTS = (*ACCESS_ARGUMENTS, *CLUSTER_ARGUMENTS)
_IN_THE_PATH = (("manifestDir",), ("settings", "metadata"), ("settings", "metadata", "name"))
_FLOATS = Finding.note("", "not pinned, so `pulumi up` may take other images than a preview showed.", code="floats")


@dataclass
class ResourceValues:
    """Holds what a class's resources are made from. A part is None while it is unknown."""

    record: ClassRecord | None = None
    evaluation: Evaluation | None = None
    access: Access | None = None
    file: str | None = None
    """The path of its manifest file."""
    secret: bool = False
    file_is_secret: bool = False
    record_is_secret: bool = False
    access_is_secret: bool = False

    @property
    def selection(self) -> Selection | None:
        return self.evaluation.selection if self.evaluation else None

    @property
    def manifest(self) -> Mapping[str, Any] | None:
        return self.evaluation.state.manifest if self.evaluation else None

    @cached_property
    def manifest_yaml(self) -> str | None:
        return render_yaml(self.manifest) if self.manifest else None

    @property
    def digests(self) -> Mapping[str, str] | None:
        return self.evaluation.state.node_settings if self.evaluation else None


@dataclass
class Declaration:
    name: str
    settings: object
    """The settings as stack config spells them. They may hold Outputs."""
    scope: Mapping[str, Any] = field(default_factory=dict)
    """AWS access and Kubernetes version, where they are not the stack's."""
    is_class: bool = False
    """Whether this is a whole class, and not only a selection of images."""
    from_config: bool = False
    around_config: Mapping[str, Any] = field(default_factory=dict)
    """The `defaults` and the `overrides` that `from_config` gives this class, or nothing. They may hold Outputs."""
    manifest_dir: object = None
    applies_to_cluster: bool = False

    @property
    def writes_file(self) -> bool:
        return isinstance(self.manifest_dir, pulumi.Output) or bool(self.manifest_dir)


def evaluate(declaration: Declaration, opts: pulumi.ResourceOptions | None) -> pulumi.Output[ResourceValues]:
    """Check and evaluate a class or selection, and return the values for its resources."""
    run, name = current_run(), declaration.name
    if run.settings.config_only and not declaration.from_config:
        hint = "Move it to nodeclass:classes" if declaration.is_class else "Take the images from a class in config"
        raise pulumi.RunError(f"{name}: {not_config_only('', 'chooses images in code', hint)}")
    run.declared.add(name)
    folder = {"manifestDir": declaration.manifest_dir} if declaration.manifest_dir is not None else {}
    arguments = {"settings": declaration.settings, **declaration.around_config, **declaration.scope, **folder}

    def attempt(settled: Settled, is_last: bool) -> Awaitable[ResourceValues]:
        return _Attempt(declaration, run, has_aws_provider(opts), settled, is_last).values()

    return Inputs(name, arguments).check_now_and_when_ready(attempt)


class _Attempt:
    """Evaluates a class once, with the arguments known so far. A class with Outputs is evaluated twice."""

    def __init__(self, declaration: Declaration, run: Run, has_provider: bool, settled: Settled, is_last: bool) -> None:
        self._declaration, self._name, self._run = declaration, declaration.name, run
        self._code = NO_CODE
        if declaration.around_config:
            self._code, settled = code_layers(settled, run.settings.defaults)
        self._has_provider, self._settled, self._is_last = has_provider, settled, is_last
        self._own = settled.values["settings"]
        self._unknown = [at[1:] for at in settled.unknown if at[0] == "settings"]
        in_config = run.secrets.of_class(
            self._name,
            overlaid(self._own, self._code.overrides) if self._code.overrides else self._own,
            from_config=declaration.from_config,
            is_class=declaration.is_class,
            unknown=self._unknown,
        )
        self._secrets = in_config | settled.secrets
        unknown = [field_path(at[1:] if at[0] == "settings" else at) for at in settled.unknown]
        self._declared = ClassDefinition(self._record(), unknown=unknown, secrets=self._secrets)

    async def values(self) -> ResourceValues:
        hidden = _outside(self._secrets.locations, (*_SCOPE_ARGUMENTS, "manifestDir"))
        result = ResourceValues(
            secret=bool(hidden),
            record_is_secret=len(hidden) < len(self._secrets.locations) or any(map(is_recorded, hidden)),
            access_is_secret=self._run.access_is_secret
            or any(at[0] in ACCESS_ARGUMENTS for at in self._settled.secret),
        )
        problems: list[Finding] = []
        if self._declared.record.delivery.file:
            problems += plaintext_secrets(self._run.settings, Secrets(frozenset(hidden)))
        try:
            await self._plan(result)
        except NodeClassError as error:
            problems += self._secrets.conceal_all(error).problems
        if self._run.describer:
            self._run.describer.describe(replace(self._declared, problems=problems))
            # A command may be about to fix this very problem, so for it the class is only unknown.
            result = ResourceValues() if problems else result
        else:
            raise_if_any(problems)
        if self._declaration.writes_file:
            self._claim_file(result)
        return result

    def _claim_file(self, result: ResourceValues) -> None:
        """Reserve the manifest's path once it is known. A mistake here ends even a preview that a command started."""
        folder, object_name = self._settled.values["manifestDir"], self._declared.record.object_name
        if ("manifestDir",) in self._settled.unknown or not object_name or not isinstance(folder, str | None):
            return
        result.file = manifest_path(folder or "", object_name)
        result.file_is_secret = any(at in _IN_THE_PATH for at in self._settled.secret)
        try:
            self._run.claim_file(result.file, self._declaration)
        except NodeClassError as error:
            raise Secrets(texts=self._secrets.texts).conceal_all(error) from None

    async def _plan(self, result: ResourceValues) -> None:
        run, declaration, record = self._run, self._declaration, self._declared.record
        run.claim("name", self._name, declaration, "Pins go by name, so give each class and selection its own.")
        if not isinstance(folder := self._settled.values.get("manifestDir"), str | None):
            raise NodeClassError.of(
                "manifest_dir", f"{kind_of(folder)} is not a folder", "Give a path.", code="wrong-type"
            )
        if record.delivery.file:
            run.files.will_write(record.delivery.file, declaration)
        if not (loaded := self._load()):
            return
        for path in loaded.files:
            run.files.has_read(path)
        if not loaded.images_known or any(at[0] in _SCOPE_ARGUMENTS for at in self._settled.unknown):
            return

        record = record.model_copy(update={"follows": self._follows(loaded.settings)})
        self._declared = with_loaded(replace(self._declared, record=record), loaded, run.settings)
        if run.describer:
            run.describer.describe(self._declared)  # now, in case another resource ends the preview first
        result.record = self._declared.record
        result.access, catalogue = run.connect(record.arguments, has_aws_provider=self._has_provider)
        result.evaluation = evaluation = await evaluate_class(self._declared, catalogue, run.context)
        notices = [*loaded.notices, *evaluation.notices]
        self._declared = replace(self._declared, planned=evaluation.state, notices=notices)
        if self._is_last:
            run.reporter.tell(self._name, notices, self._secrets)
            run.reporter.tell(self._name, [_FLOATS] if evaluation.selection.can_move else [])

    def _load(self) -> Loaded[SelectionSettings] | None:
        defaults, files = self._run.settings.defaults, LocalFiles()
        if self._declaration.is_class:
            raise_if_any(layer_problems(self._name, self._code))
            return load_class(self._name, self._own, defaults, files, unknown=self._unknown, code=self._code)
        if any(map(_bears_on_images, self._unknown)):
            return None
        return load_selection(self._name, self._own, defaults, files)

    def _record(self) -> ClassRecord:
        """Return the part of the class's record that is known even if its settings are invalid."""
        declaration, values = self._declaration, self._settled.values
        is_named = declaration.is_class and not any(
            at in ((), ("metadata",), ("metadata", "name")) for at in self._unknown
        )
        object_name = str(dig(self._own, "metadata", "name") or self._name) if is_named else None
        folder = values.get("manifestDir")
        file = manifest_path(folder, object_name) if folder and isinstance(folder, str) and object_name else None
        keys, inherited = None, None
        if declaration.is_class and not declaration.from_config:
            keys = keys_in_code(self._own, self._secrets)
            inherited = inherited_spec(keys, self._run.settings.defaults, self._secrets)
        elif declaration.around_config:
            keys = keys_in_code(self._code.overrides, self._secrets)
            inherited = inherited_spec(keys, all_in_config(self._name, self._run.settings), self._secrets)
        return ClassRecord(
            name=self._name,
            object_name=object_name,
            delivery=Delivery(file=file, cluster=declaration.applies_to_cluster),
            in_code=None
            if declaration.from_config
            else recorded_part(self._own if isinstance(self._own, Mapping) else {}),
            around_config=recorded_layers(self._code) if declaration.around_config else None,
            keys_in_code=keys,
            inherited_spec=inherited,
            arguments={key: values[key] for key in _SCOPE_ARGUMENTS if values.get(key) is not None},
            has_aws_provider=self._has_provider,
            follows=self._follows(None) if any(map(_bears_on_images, self._unknown)) else (),
            secret_selectors=hides_selectors(Secrets(frozenset(_outside(self._secrets.locations, _SCOPE_ARGUMENTS)))),
        )

    def _follows(self, settings: SelectionSettings | None) -> tuple[str, ...]:
        """List the selections that the class depends on, if its terms name nothing but their images."""
        feeding = {name: found for r in self._settled.resources for name, found in getattr(r, "_feeds", {}).items()}
        offered = {str(value) for found in feeding.values() if found for term in found.terms for value in term.values()}
        offered |= {image_id for found in feeding.values() if found for image_id in found.images.ids.values()}
        terms = settings.spec.ami_selector_terms if settings else ()
        return tuple(sorted(feeding)) if all(str(term.id or term.alias) in offered for term in terms) else ()


def _outside(locations: Iterable[Location], keys: Collection[str]) -> list[Location]:
    """Return the locations that lie under none of these top-level keys."""
    return [at for at in locations if not at or at[0] not in keys]


def _bears_on_images(location: Location) -> bool:
    return not location or decides_images(location)
