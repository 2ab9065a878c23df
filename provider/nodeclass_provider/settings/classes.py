"""The settings of one class, and of a stack. Stack config, Python arguments and Terraform all end up here.

The fields' docstrings are for users: they go into docs/reference/settings.md and the schemas.
"""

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
    """The metadata of the EC2NodeClass."""

    name: ObjectName | None = None
    """The object's name, if that is not the class's name. Changing it creates another object."""
    labels: dict[_MetadataKey, Annotated[str, AfterValidator(_label_value)]] = Field(default_factory=dict)
    """The object's labels. Changing them replaces no node."""
    annotations: dict[_MetadataKey, str] = Field(default_factory=dict)
    """The object's annotations. Changing them replaces no node."""


class SelectionSettings(Model):
    """All that decides which images a class gets."""

    spec: ImageSpec
    architectures: Annotated[tuple[Architecture, ...], Field(min_length=1), OneOrMore] | None = None
    """The architectures that must get an image: `amd64`, `arm64`. Default: all that the selectors offer.

    An architecture is never dropped silently: if all its images are deprecated, excluded, too young or disabled, that
    is an error.

    An alias gives every architecture the same release. A search gives them the same build, if the names differ only by
    architecture: without `golden-arm64-3`, both take build 2.
    """
    variant: Variant | None = None
    """The kind of image, such as `nvidia`. Default: `standard` for an alias.

    Karpenter tells AMI ids apart by architecture alone, so a class has one variant. Give GPU nodes a class of their
    own, or use `emit: alias`.

    For other terms than an alias, `variant` filters by the image's name. The name of your own image is searched for
    `gpu`, `nvidia`, `neuron` and `fips`. A name without the word is skipped only if another match has it.
    """
    minimum_age: Duration = timedelta(0)
    """How old an image must be, counted from its creation, such as `7d`.

    `@latest` and searches step back to the newest image that is old enough. An id, a parameter or a dated alias that is
    too young is an error. A pinned class ignores the setting. If a floating class already runs a younger image, it
    goes back: that replaces its nodes, and counts as a rollback.
    """
    exclude: Annotated[tuple[Annotated[str, BeforeValidator(parse_exclusion)], ...], OneOrMore] = ()
    """Releases, AMI ids and whole image names that are never used.

    `@latest` and searches step back to an earlier image. An id or a name also covers that image's copies. For a list
    that several regions share, give the name or the original's id. Wildcards are an error.
    """
    include_deprecated: bool | None = None
    """Whether deprecated images may be used. Default: for an alias, id or parameter, but not in a search.

    With `true`, a search takes a deprecated image only if no other matches. With `false`, a deprecated image is an
    error. A pinned image keeps working either way. Karpenter itself finds a deprecated AMI id only from v1.1.0.
    """
    emit: Annotated[Literal["ids", "alias"], one_of("ids", "alias")] = "ids"
    """What the manifest holds: `ids`, or the dated `alias`, such as `al2023@v20261101`.

    With `alias`, Karpenter chooses among the release's variants, so CPU and GPU NodePools can share the class. It needs
    an `al2023`, `al2` or `bottlerocket` alias, and no `variant`.

    Karpenter resolves an alias for the cluster's own Kubernetes version. So upgrading the control plane replaces the
    nodes, even under a pin, and a rollback changes only the release.
    """
    waive: Annotated[tuple[Annotated[CheckName, one_of(*get_args(CheckName))], ...], OneOrMore] = ()
    """The checks to skip for this class, by their codes."""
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
    """An EC2NodeClass spec. Its `amiSelectorTerms` are resolved to exact images, and the rest is passed on."""
    key_name: Text | None = None
    """An EC2 key pair that may log in to the nodes over SSH. Setting or changing it replaces every node.

    The public key is added through user data, so the instance's own `KeyName` stays empty. The name is recorded in the
    instance tag `KeyName` and the annotation `pulumi-nodeclass/key-name`. Open port 22 yourself. A key pair that is
    created again under the same name replaces every node at the next deployment.

    The user is `ec2-user`, or `ubuntu` on Ubuntu. On Bottlerocket, the key turns on the admin container. On Windows,
    where it is experimental, it installs OpenSSH Server.
    """
    identity_labels: IdentityLabelsSetting = IdentityLabels()
    """Whether each node labels itself with its AMI id and instance id. Changing it replaces every node.

    `true` sets `karpenter.k8s.aws/instance-ami-id` and `karpenter.k8s.aws/instance-id`. For your own keys, give
    `{amiId: KEY, instanceId: KEY}`. Keys under `karpenter.sh` are refused, and so are those that a kubelet may not set.

    If the script fails, the node joins without the labels, and logs a line that starts with `pulumi-nodeclass:`.
    Bottlerocket needs v1.34.0 or later, and pulls a bootstrap image from ECR. For a mirror, set `source` under
    `[settings.bootstrap-containers.nodeclass-labels]`.
    """
    user_data_format: UserDataFormatSetting | None = None
    """How the image boots, where `amiFamily` does not say. Only `keyName` and `identityLabels` need it.

    Under `amiFamily: AL2`, set `ubuntu` for Canonical's EKS images. Under `Custom`, set `al2023`, `al2`, `ubuntu`,
    `bottlerocket` or `windows`.

    `al2023` and `al2` need the user `ec2-user` and `/etc/systemd/system/kubelet.service`. `ubuntu` needs the user
    `ubuntu` and `/etc/eks/bootstrap.sh`.
    """
    user_data_file: Text | None = None
    """A file that holds `spec.userData`. Its CRLF line ends become LF, so that every checkout gives the same text."""
    from_file: Text | None = None
    """An existing EC2NodeClass manifest to start from. The class's other settings override it.

    The file may be the output of `kubectl get ec2nodeclasses,nodepools -o yaml`. Of several classes, the one with this
    class's name is taken. The NodePools show whether it serves GPU or Neuron nodes.

    The status, finalizers and the tracking labels and annotations of kubectl, Helm, Argo CD, Flux and Karpenter are
    dropped, `app.kubernetes.io/instance` among them. A v1beta1 class is converted to v1, and a note lists what that
    changed.
    """
    metadata: Metadata = Metadata()
    """The `name`, `labels` and `annotations` of the EC2NodeClass."""
    patched_fields: Annotated[tuple[_PatchedField, ...], OneOrMore] = ()
    """Fields of the spec, such as `role`, that a patch or a variable changes on the way to the cluster.

    The listed fields are not compared with the live class. A field with a waived placeholder counts as listed.
    """
    escape_for_flux: bool = False
    """Write `$${` in the script of `identityLabels`, for a Flux Kustomization that has `postBuild` variables.

    Flux turns `$${` back into `${`, so no node is replaced. With any other way of deploying, the setting would replace
    every node and break the script.
    """


class StackSettings(Model):
    """The `nodeclass:` keys of a stack's config. Classes and pins stay raw, so that each fails on its own."""

    kubernetes_version: KubernetesVersion | None = None
    """The cluster's minor version, in quotes. An alias needs this or `clusterName`."""
    cluster_name: Text | None = None
    """The EKS cluster to ask for its version. If `kubernetesVersion` is set too, that chooses the images, and they are
    checked against the cluster."""
    manifest_dir: Text | None = None
    """The folder in which `pulumi up` and `nodeclass render` write `CLASS.yaml`.

    Beside each manifest is `.CLASS.yaml.owner`, which names the stack that writes it. Commit it too. A file that is not
    this stack's is never overwritten or deleted. A renamed stack keeps its old name in these files until its next
    `pulumi up`, so run that before you give the old name to another stack.

    The manifest's annotations under `pulumi-nodeclass/` record the selectors, the release and the images' names.
    """
    deploy_branch: Text | None = None
    """The git branch from which Argo CD or Flux applies the manifests. What it holds counts as deployed."""
    apply_to_cluster: bool = False
    """Whether `pulumi up` applies each class to the cluster, through pulumi-kubernetes. It needs the `kubernetes`
    extra.

    The kubeconfig's current context is never used. The cluster is the first of: a Kubernetes provider in `opts` that
    names one; `kubernetes:context`, `kubernetes:kubeconfig` or `kubernetes:cluster`; and, on Pulumi 3.182 or later,
    `nodeclass:kubeContext`. To change clusters, make a new stack.
    """
    kube_context: Text | None = None
    """The kubeconfig context of this stack's cluster. It links the cluster, so that commands can read its nodes."""
    allow_plaintext_secrets: bool = False
    """Whether a manifest file may hold a class's secrets in plain text. Such a file gets mode 0600."""
    require_pins: bool = False
    """Whether a class without a pin is an error."""
    config_only: bool = False
    """Whether every class is in this config, so that commands need no `pulumi preview`.

    The program must call `from_config()`. It fails if it declares a class, a selection or a manifest in code, or passes
    options that would change one. Commands then use your shell's credentials under the stack's `aws:` config, and not
    any that the program sets. A stack with an ESC environment still gets a preview, and one with a secret still needs
    `pulumi` to decrypt it.

    Commands cannot see a transformation that is registered for the whole stack, so do not let one change a class. Only
    `pulumi preview` finds a mistake in the rest of the program.
    """
    defaults: dict[str, Any] = Field(default_factory=dict)
    """Class settings that every class inherits, also one that is declared in code. `metadata.name` is refused."""
    classes: dict[str, Any] = Field(default_factory=dict)
    """The classes that `from_config()` builds, by name. The name is also the EC2NodeClass's.

    To rename a class and keep its object, put the old name in `metadata.name`, and rename its pin. Its history
    carries over if the old name was the object's.
    """
    pins: dict[str, Any] = Field(default_factory=dict)
    """Each class's pin, by the class's name. The `nodeclass` command writes them."""

    @field_validator("defaults")
    @classmethod
    def _refuse_object_name(cls, defaults: dict[str, Any]) -> dict[str, Any]:
        if dig(defaults, "metadata", "name") is not None:
            message = "has metadata.name, which would give every class the same name"
            raise InvalidValue(message, "Move it to the class that has that name.", code=_CONFLICT)
        return defaults


class ObjectNaming(Model):
    """Validates a name for an EC2NodeClass."""

    name: ObjectName
