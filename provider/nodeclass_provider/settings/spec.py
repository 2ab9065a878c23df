"""Karpenter's EC2NodeClass spec, as far as we know it. Fields that we do not know pass through."""

from __future__ import annotations

from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from nodeclass_provider.settings.families import AMI_FAMILIES
from nodeclass_provider.settings.scalars import CORRECT_IT, InvalidValue, correct_spelling, kind_of, one_of
from nodeclass_provider.settings.terms import Alias, Term
from nodeclass_provider.settings.validation import Model

MOST_TERMS = 100
AmiFamily = Annotated[
    str, one_of(*AMI_FAMILIES, hint=correct_spelling), WithJsonSchema({"type": "string", "enum": list(AMI_FAMILIES)})
]
_Strings = dict[str, str]
_RESERVED_TAGS = ("eks:eks-cluster-name", "karpenter.sh/nodepool", "karpenter.sh/nodeclaim")
# EC2's limits. It launches no instance beyond them.
_LONGEST_TAG_KEY, _LONGEST_TAG_VALUE = 128, 256
_CONFLICT = "conflicting-settings"
_COUNT = TypeAdapter(int)


def _spelt_as(*known: str) -> AfterValidator:
    """Return a validator that refuses these values in another letter case.

    It lets others pass, as a newer Karpenter may have more.
    """

    def check(value: str) -> str:
        if meant := next((word for word in known if word != value and word.lower() == value.strip().lower()), None):
            raise InvalidValue(f"Karpenter does not take {value!r}", f"Write {meant}.")
        return value

    return AfterValidator(check)


_Switch = Annotated[str, _spelt_as("enabled", "disabled")]


class _Open(Model):
    model_config = ConfigDict(extra="allow")


class Ebs(_Open):
    delete_on_termination: bool | None = None
    encrypted: bool | None = None
    iops: int | None = None
    kms_key_id: str | None = Field(default=None, alias="kmsKeyID")
    snapshot_id: str | None = Field(default=None, alias="snapshotID")
    throughput: int | None = None
    volume_initialization_rate: int | None = None
    volume_size: str | None = None
    volume_type: Annotated[str, _spelt_as("standard", "io1", "io2", "gp2", "gp3", "sc1", "st1")] | None = None

    @field_validator("volume_size", mode="before")
    @classmethod
    def _has_a_unit(cls, size: object) -> object:
        if isinstance(size, int | float) or (isinstance(size, str) and size.isdigit()):
            raise InvalidValue(f"{size!r} has no unit", f"Write it as {size}Gi.")
        return size


class BlockDeviceMapping(_Open):
    device_name: str | None = None
    ebs: Ebs | None = None
    root_volume: bool | None = None


def _count_or_expression(value: object) -> object:
    try:
        return _COUNT.validate_python(value)
    except ValidationError:
        if isinstance(value, str) and value.strip():
            return value
        message = f"expected a whole number or an expression, got {kind_of(value)}"
        raise InvalidValue(message, CORRECT_IT, code="wrong-type") from None


class Kubelet(_Open):
    cluster_dns: list[str] | None = Field(default=None, alias="clusterDNS")
    cpu_cfs_quota: bool | None = Field(default=None, alias="cpuCFSQuota")
    eviction_hard: _Strings | None = None
    eviction_max_pod_grace_period: int | None = None
    eviction_soft: _Strings | None = None
    eviction_soft_grace_period: _Strings | None = None
    image_gc_high: int | None = Field(default=None, alias="imageGCHighThresholdPercent")
    image_gc_low: int | None = Field(default=None, alias="imageGCLowThresholdPercent")
    kube_reserved: _Strings | None = None
    max_pods: Annotated[int | str, BeforeValidator(_count_or_expression)] | None = None
    """A number, or from Karpenter 1.15 an expression such as `vcpus * 8`."""
    pods_per_core: int | None = None
    system_reserved: _Strings | None = None


class MetadataOptions(_Open):
    http_endpoint: _Switch | None = None
    http_protocol_ipv6: _Switch | None = Field(default=None, alias="httpProtocolIPv6")
    http_put_response_hop_limit: int | None = None
    http_tokens: Annotated[str, _spelt_as("required", "optional")] | None = None


class ResourceTerm(_Open):
    """Selects subnets, security groups or capacity reservations."""

    id: str | None = None
    name: str | None = None
    tags: _Strings | None = None
    owner_id: str | None = Field(default=None, alias="ownerID")
    instance_match_criteria: str | None = None


class ImageSpec(_Open):
    """The part of a spec that decides its images."""

    ami_selector_terms: Annotated[tuple[Term, ...], Field(min_length=1, max_length=MOST_TERMS)]
    """The selectors, which say which images the class may use. Terms are ORed."""
    ami_family: AmiFamily | None = None
    """How Karpenter bootstraps the nodes. Needed unless the term is an alias."""

    @model_validator(mode="after")
    def _alias_fits(self) -> Self:
        if self.alias and len(self.ami_selector_terms) > 1:
            raise InvalidValue(
                f"amiSelectorTerms has other terms beside {self.alias}",
                "An alias must be the only term.",
                code=_CONFLICT,
            )
        if self.alias and self.ami_family not in (None, "Custom", self.alias.family.name):
            raise InvalidValue(
                f"amiFamily is {self.ami_family}, but {self.alias} gives {self.alias.family.name} images",
                "Remove amiFamily, or change the alias.",
                code=_CONFLICT,
            )
        return self

    @property
    def alias(self) -> Alias | None:
        return next((term.alias for term in self.ami_selector_terms if term.alias), None)

    @property
    def family(self) -> str | None:
        return self.ami_family or (self.alias.family.name if self.alias else None)


class Spec(ImageSpec):
    """An EC2NodeClass spec, as Karpenter takes it."""

    associate_public_ip: bool | None = Field(default=None, alias="associatePublicIPAddress")
    block_device_mappings: list[BlockDeviceMapping] | None = None
    capacity_reservation_selector_terms: list[ResourceTerm] | None = None
    connection_tracking: dict[str, Any] | None = None
    context: str | None = None
    cpu_options: dict[str, Any] | None = None
    detailed_monitoring: bool | None = None
    enclave_options: dict[str, Any] | None = None
    instance_profile: str | None = None
    instance_store_policy: Annotated[str, _spelt_as("RAID0")] | None = None
    ip_prefix_count: int | None = None
    kubelet: Kubelet | None = None
    metadata_options: MetadataOptions | None = None
    network_interfaces: list[dict[str, Any]] | None = None
    placement_group_selector: dict[str, Any] | None = None
    role: str | None = None
    security_group_selector_terms: list[ResourceTerm] | None = None
    subnet_selector_terms: list[ResourceTerm] | None = None
    tags: _Strings | None = None
    user_data: str | None = None

    @field_validator("block_device_mappings")
    @classmethod
    def _one_root(cls, mappings: list[BlockDeviceMapping] | None) -> list[BlockDeviceMapping] | None:
        if sum(bool(mapping.root_volume) for mapping in mappings or ()) > 1:
            raise InvalidValue("has more than one rootVolume", "Mark only the one that pods use.", code=_CONFLICT)
        return mappings

    @field_validator("tags")
    @classmethod
    def _not_reserved(cls, tags: _Strings | None) -> _Strings | None:
        for key, value in (tags or {}).items():
            if key in (*_RESERVED_TAGS, "karpenter.k8s.aws/ec2nodeclass") or key.startswith("kubernetes.io/cluster"):
                raise InvalidValue(f"Karpenter reserves the tag {key!r}", "Remove it: Karpenter sets it itself.")
            if key.lower().startswith("aws:"):
                raise InvalidValue(f"AWS reserves the tag {key!r}", "Remove it, or drop the prefix aws:.")
            if not 0 < len(key) <= _LONGEST_TAG_KEY or len(value) > _LONGEST_TAG_VALUE:
                hint = f"Use 1 to {_LONGEST_TAG_KEY} characters for a key, and up to {_LONGEST_TAG_VALUE} for a value."
                raise InvalidValue(f"EC2 would launch no instance with the tag {kind_of(key)}", hint)
        return tags

    @model_validator(mode="after")
    def _check_field_combinations(self) -> Self:
        if "keyName" in (self.model_extra or {}):
            raise InvalidValue(
                "EC2NodeClass has no keyName field", "Set keyName on the class, beside spec.", code="unknown-key"
            )
        if self.role and self.instance_profile:
            raise InvalidValue("has both role and instanceProfile", "Keep one.", code=_CONFLICT)
        if not self.family:
            raise InvalidValue(
                "amiFamily is missing, and there is no alias to imply it",
                f"Set one of: {', '.join(AMI_FAMILIES)}.",
                code="missing-setting",
            )
        return self

    def passed_through(self) -> dict[str, Any]:
        """Return every field but `amiSelectorTerms` and `amiFamily`, as the user gave it."""
        return self.model_dump(by_alias=True, exclude_none=True, exclude=set(ImageSpec.model_fields))
