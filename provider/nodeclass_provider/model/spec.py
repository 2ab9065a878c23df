"""Karpenter's EC2NodeClass spec, as far as we know it. Fields that we do not know pass through."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema, field_validator, model_validator

from nodeclass_provider.model.families import AMI_FAMILIES
from nodeclass_provider.model.findings import Notice, guess
from nodeclass_provider.model.scalars import Invalid, one_of
from nodeclass_provider.model.terms import Alias, Term
from nodeclass_provider.model.validation import Model, field_path, keys_of

MOST_TERMS = 100
AmiFamily = Annotated[str, one_of(*AMI_FAMILIES), WithJsonSchema({"type": "string", "enum": list(AMI_FAMILIES)})]
_Strings = dict[str, str]
_RESERVED_TAGS = ("eks:eks-cluster-name", "karpenter.sh/nodepool", "karpenter.sh/nodeclaim")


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
    volume_type: str | None = None

    @field_validator("volume_size", mode="before")
    @classmethod
    def _has_a_unit(cls, size: object) -> object:
        if isinstance(size, int | float) or (isinstance(size, str) and size.isdigit()):
            raise Invalid(f"{size!r} has no unit", f"Write it as {size}Gi.")
        return size


class BlockDeviceMapping(_Open):
    device_name: str | None = None
    ebs: Ebs | None = None
    root_volume: bool | None = None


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
    max_pods: int | None = None
    pods_per_core: int | None = None
    system_reserved: _Strings | None = None


class MetadataOptions(_Open):
    http_endpoint: str | None = None
    http_protocol_ipv6: str | None = Field(default=None, alias="httpProtocolIPv6")
    http_put_response_hop_limit: int | None = None
    http_tokens: str | None = None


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
    """Which images the class wants. Terms are ORed."""
    ami_family: AmiFamily | None = None
    """How Karpenter bootstraps the nodes. Needed unless the term is an alias."""

    @model_validator(mode="after")
    def _alias_fits(self) -> Self:
        if self.alias and len(self.ami_selector_terms) > 1:
            raise Invalid(f"amiSelectorTerms has other terms beside {self.alias}", "An alias must be the only term.")
        if self.alias and self.ami_family not in (None, "Custom", self.alias.family.name):
            raise Invalid(
                f"amiFamily is {self.ami_family}, but {self.alias} gives {self.alias.family.name} images",
                "Remove amiFamily, or change the alias.",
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
    instance_profile: str | None = None
    instance_store_policy: str | None = None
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

    @field_validator("tags")
    @classmethod
    def _not_reserved(cls, tags: _Strings | None) -> _Strings | None:
        for key in tags or {}:
            if key in (*_RESERVED_TAGS, "karpenter.k8s.aws/ec2nodeclass") or key.startswith("kubernetes.io/cluster"):
                raise Invalid(f"Karpenter reserves the tag {key!r}", "Remove it: Karpenter sets it itself.")
        return tags

    @model_validator(mode="after")
    def _the_api_server_would_take_it(self) -> Self:
        if "keyName" in (self.model_extra or {}):
            raise Invalid("EC2NodeClass has no keyName field", "Set keyName on the class, beside spec.")
        if self.role and self.instance_profile:
            raise Invalid("has both role and instanceProfile", "Keep one.")
        if not self.family:
            raise Invalid(
                "amiFamily is missing, and there is no alias to imply it", f"Set one of: {', '.join(AMI_FAMILIES)}."
            )
        return self

    def passed_through(self) -> dict[str, Any]:
        """Everything but the images, as the user gave it."""
        return self.model_dump(by_alias=True, exclude_none=True, exclude=set(ImageSpec.model_fields))

    def notices(self) -> Iterator[Notice]:
        yield from _unknown_fields(self, ("spec",))
        required = {
            "role or instanceProfile": self.role or self.instance_profile,
            "subnetSelectorTerms": self.subnet_selector_terms,
            "securityGroupSelectorTerms": self.security_group_selector_terms,
        }
        if missing := [name for name, value in required.items() if not value]:
            yield Notice("spec", f"the cluster will reject the manifest until it has {', '.join(missing)}.")


def _unknown_fields(value: object, location: tuple[str | int, ...]) -> Iterator[Notice]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _unknown_fields(item, (*location, index))
    elif isinstance(value, BaseModel):
        for key in value.model_extra or {}:
            message = f"not a Karpenter field that we know; passed on as it is. {guess(key, keys_of(type(value)))}"
            yield Notice(field_path((*location, key)), message.strip())
        for name, field in type(value).model_fields.items():
            yield from _unknown_fields(getattr(value, name), (*location, field.alias or name))
