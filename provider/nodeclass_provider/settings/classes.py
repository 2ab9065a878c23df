"""The settings of one class, and of a stack. Stack config, Python arguments and Terraform all end up here."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, field_validator, model_validator

from nodeclass_provider.findings import guess
from nodeclass_provider.settings.blocks import Block, Variant
from nodeclass_provider.settings.exclusions import parse_exclusion
from nodeclass_provider.settings.families import STANDARD, UserDataFormat
from nodeclass_provider.settings.scalars import (
    AMI_ID_LABEL,
    INSTANCE_ID_LABEL,
    Architecture,
    Duration,
    InvalidValue,
    KubernetesVersion,
    ObjectName,
    OneOrMore,
    Text,
    is_label_key,
    is_label_name,
    kind_of,
    one_of,
)
from nodeclass_provider.settings.spec import ImageSpec, Spec
from nodeclass_provider.settings.terms import Term
from nodeclass_provider.settings.validation import Model, Record, dig, keys_of
from nodeclass_provider.settings.waivers import CheckName, waive_line

_CONFLICT = "conflicting-settings"


def _metadata_key(key: str) -> str:
    if not is_label_key(key):
        raise InvalidValue(
            f"{key!r} is not a valid key", "Use an optional domain and '/', then up to 63 of A-Za-z0-9-_."
        )
    return key


def _label_value(value: str) -> str:
    if value and not is_label_name(value):
        raise InvalidValue(
            f"{kind_of(value)} is not a valid label value", "Use up to 63 of A-Za-z0-9-_. or an annotation."
        )
    return value


class IdentityLabels(Record):
    """The keys under which a node labels itself. A label that is left out is not set."""

    ami_id: Text | None = None
    """The key for the node's AMI id."""
    instance_id: Text | None = None
    """The key for the node's instance id."""


def _identity_labels(value: object) -> object:
    if isinstance(value, bool | str):
        word = str(value).strip().lower()
        if word in ("true", "yes", "on"):
            return {"amiId": AMI_ID_LABEL, "instanceId": INSTANCE_ID_LABEL}
        if word in ("false", "no", "off"):
            return {}
        raise InvalidValue(f"unknown value {value!r}", "Use true, false or {amiId: KEY, instanceId: KEY}.")
    return value


def _patched_field(value: object) -> str:
    known = [key for key in keys_of(Spec) if key not in keys_of(ImageSpec)]
    name = str(value).strip()
    if name in known:
        return name
    # Patches name their target as `spec.tags.team` or `/spec/tags/team`.
    whole = re.split(r"[./\[]", re.sub(r"^/?spec[./]", "", name))[0]
    if whole in keys_of(ImageSpec):
        message = f"{whole} decides the images, and no pin, block or review would hold if it were patched"
        raise InvalidValue(message, "Remove it from the list and from the patch, and set it in this class.")
    hint = f"Write {whole}." if whole in known else guess(whole, known) or f"Use one of: {', '.join(known)}."
    raise InvalidValue(f"{name!r} is not a top-level field of the spec", hint)


_PatchedField = Annotated[str, BeforeValidator(_patched_field)]
_MetadataKey = Annotated[str, AfterValidator(_metadata_key)]
IdentityLabelsSetting = Annotated[
    IdentityLabels, BeforeValidator(_identity_labels, json_schema_input_type=bool | IdentityLabels)
]
UserDataFormatSetting = Annotated[UserDataFormat, one_of(*get_args(UserDataFormat))]


class Metadata(Model):
    """Of the EC2NodeClass object. Changing labels or annotations replaces no node."""

    name: ObjectName | None = None
    """The object's name, where it is not the class's. Changing it creates another object."""
    labels: dict[_MetadataKey, Annotated[str, AfterValidator(_label_value)]] = Field(default_factory=dict)
    annotations: dict[_MetadataKey, str] = Field(default_factory=dict)


class SelectionSettings(Model):
    """All that decides which images a class gets."""

    spec: ImageSpec
    architectures: Annotated[tuple[Architecture, ...], Field(min_length=1), OneOrMore] | None = None
    """The architectures that must resolve. Unset: all that the alias or the terms offer."""
    variant: Variant | None = None
    """The one kind of image in this class. Unset: `standard` for an alias."""
    minimum_age: Duration = timedelta(0)
    """How old an image must be, counted from its creation."""
    exclude: Annotated[tuple[Annotated[str, BeforeValidator(parse_exclusion)], ...], OneOrMore] = ()
    """Releases, AMI ids and image names that are never used, nor are their copies."""
    include_deprecated: bool | None = None
    """Whether deprecated images may be used. Unset: by exact reference, but not by search."""
    emit: Annotated[Literal["ids", "alias"], one_of("ids", "alias")] = "ids"
    """Write image ids, or the dated alias for a class that CPU and GPU pools share."""
    waive: Annotated[tuple[Annotated[CheckName, one_of(*get_args(CheckName))], ...], OneOrMore] = ()
    """Checks and rules that do not apply to this class."""
    _blocks: tuple[Block, ...] = PrivateAttr(())
    _karpenter_chooses: bool = PrivateAttr(False)

    @field_validator("architectures")
    @classmethod
    def _sort_architectures(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return names and tuple(sorted(set(names)))

    @model_validator(mode="after")
    def _check_against_family(self) -> Self:
        alias = self.spec.alias
        if self.emit == "alias" and not (alias and alias.family.in_karpenter_alias):
            raise InvalidValue(
                "is alias, which needs an al2023, al2 or bottlerocket alias term",
                "Use emit: ids.",
                key="emit",
                code=_CONFLICT,
            )
        if self.emit == "alias" and self.variant not in (None, STANDARD):
            message = f"is alias, which cannot be limited to the variant {self.variant}"
            raise InvalidValue(message, "Remove variant, or emit.", key="emit", code=_CONFLICT)
        if alias:
            variant, builds = self.variant or STANDARD, alias.family.builds
            if variant not in builds:
                message = f"is {variant}, which {alias.family.name} does not have"
                raise InvalidValue(message, f"Use one of: {', '.join(builds)}.", key="variant", code=_CONFLICT)
            if missing := set(self.architectures or ()) - set(builds[variant]):
                message = f"has {missing.pop()}, but {alias.family.name} {variant} is not built for it"
                hint = f"Set architectures: [{', '.join(builds[variant])}]."
                raise InvalidValue(message, hint, key="architectures", code=_CONFLICT)
        return self

    @property
    def blocks(self) -> Sequence[Block]:
        """The fleet's blocks. They are not a setting, so no layer can remove them and no record keeps them."""
        return self._blocks

    def under(self, blocks: Sequence[Block]) -> Self:
        """Return these settings with the fleet's blocks attached."""
        if tuple(blocks) == self._blocks:
            return self
        copy = self.model_copy()
        copy._blocks = tuple(blocks)
        return copy

    @property
    def karpenter_chooses(self) -> bool:
        """Whether the terms reach the cluster as they are, so that Karpenter's rules choose the images and not ours."""
        return self._karpenter_chooses

    def left_to_karpenter(self) -> Self:
        """Return these settings for a manifest that is applied as it was written."""
        copy = self.model_copy()
        copy._karpenter_chooses = True
        return copy

    def waiving(self, *names: str) -> str:
        """Return the `waive:` line that also waives these checks.

        It repeats the current ones, as a class's list replaces that of the defaults.
        """
        return waive_line([*self.waive, *names])

    def deprecation_rule(self, term: Term) -> bool | None:
        """Return the `includeDeprecated` that applies to a term: its own, or else the class's."""
        return self.include_deprecated if term.include_deprecated is None else term.include_deprecated

    @property
    def selectors(self) -> str:
        """The selectors as one line, which a pin is made for. Pins store this spelling, so it must never change."""
        parts = [" | ".join(sorted({str(term) for term in self.spec.ami_selector_terms}))]
        if self.variant and not (self.spec.alias and self.variant == STANDARD):
            parts.append(f"variant={self.variant}")
        if self.architectures:
            parts.append(f"architectures={','.join(self.architectures)}")
        if self.emit == "alias":
            parts.append("emit=alias")
        return "; ".join(parts)


class ClassSettings(SelectionSettings):
    """One EC2NodeClass."""

    spec: Spec
    """An EC2NodeClass spec, as Karpenter takes it."""
    key_name: Text | None = None
    """An EC2 key pair whose public key the nodes accept for SSH."""
    identity_labels: IdentityLabelsSetting = IdentityLabels()
    """Have each node label itself with its AMI id and instance id."""
    user_data_format: UserDataFormatSetting | None = None
    """What the image boots like, for a key or labels: needed for `amiFamily: Custom`, and for Ubuntu under `AL2`."""
    user_data_file: Text | None = None
    """A file that holds `spec.userData`."""
    from_file: Text | None = None
    """An existing EC2NodeClass manifest to start from. Keys set beside it override it."""
    metadata: Metadata = Metadata()
    """The name, labels and annotations of the EC2NodeClass object."""
    patched_fields: Annotated[tuple[_PatchedField, ...], OneOrMore] = ()
    """Fields of the spec, such as `role`, that a patch or a variable changes on the way to the cluster.

    They are not compared with the live class. A field with a waived placeholder counts as listed.
    """
    escape_for_flux: bool = False
    """Write `$${` in the script of `identityLabels`, for a Flux Kustomization that has `postBuild` variables.

    Flux turns that back into `${`, so no node is replaced. Leave it off for every other way of deploying.
    """


class StackSettings(Model):
    """The `nodeclass:` keys of a stack's config. Classes and pins stay raw, so that each fails on its own."""

    kubernetes_version: KubernetesVersion | None = None
    """The cluster's minor version, in quotes. It wins over `clusterName`."""
    cluster_name: Text | None = None
    """An EKS cluster to ask for its version."""
    manifest_dir: Text | None = None
    """The folder in which `pulumi up` writes `<class>.yaml`."""
    deploy_branch: Text | None = None
    """The git branch from which the manifests are deployed. What it holds then counts as deployed."""
    apply_to_cluster: bool = False
    """Apply each class through pulumi-kubernetes too."""
    kube_context: Text | None = None
    """The kubeconfig context of this stack's cluster. The current context is never taken for it."""
    allow_plaintext_secrets: bool = False
    """Let a manifest file hold a class's secrets in plain text."""
    require_pins: bool = False
    """Make a class without a pin an error."""
    config_only: bool = False
    """Every class is in this config, so commands need no preview. The program refuses a class in code."""
    defaults: dict[str, Any] = Field(default_factory=dict)
    """Settings under every class. Maps merge; lists replace."""
    classes: dict[str, Any] = Field(default_factory=dict)
    """The classes that `from_config()` builds, by name."""
    pins: dict[str, Any] = Field(default_factory=dict)
    """Written by the `nodeclass` command, by class name."""

    @field_validator("defaults")
    @classmethod
    def _refuse_object_name(cls, defaults: dict[str, Any]) -> dict[str, Any]:
        if dig(defaults, "metadata", "name") is not None:
            message = "has metadata.name, which would make one object of all classes"
            raise InvalidValue(message, "Move it to the class that has that name.", code=_CONFLICT)
        return defaults


class ObjectNaming(Model):
    """Validates a name for an EC2NodeClass."""

    name: ObjectName
