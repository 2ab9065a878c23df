"""What a cluster held at one moment, cut down to what a roll-out is judged by.

A snapshot is this as JSON, which makes it a stored format. Version 1 must stay readable in every later release.
"""

from __future__ import annotations

from typing import Literal

from pydantic import AwareDatetime, ConfigDict, Field

from nodeclass_provider.settings.validation import Record

SNAPSHOT_FORMAT = 1


class _Part(Record):
    # A later release may add keys.
    model_config = ConfigDict(extra="ignore")


class Condition(_Part):
    """One of an object's `status.conditions`."""

    status: str
    reason: str = ""
    since: AwareDatetime | None = None
    message: str = Field("", exclude=True)
    """The message is never saved, as Karpenter's errors may quote user data."""

    @property
    def explanation(self) -> str:
        return ": ".join(dict.fromkeys(filter(None, (self.reason, self.message)))) or "no reason given"


class LiveImage(_Part):
    """One image in a class's `status.amis`."""

    id: str
    name: str = ""
    slot: str | None = None
    """The instances that it is for, such as `amd64`. It is None if Karpenter does not say."""


class SnapshotClass(_Part):
    """An EC2NodeClass."""

    name: str
    generation: int
    observed: bool
    """Whether `images` and `ready` are Karpenter's answer to this spec, and not to an earlier one."""
    ready: Condition | None = None
    deleting: bool = False
    changed: AwareDatetime | None = None
    """When its spec was last edited. It is None if it never was, or if the object does not tell."""
    ami_family: str | None = None
    spec_ids: tuple[str, ...] = ()
    """The ids in the selector terms. It is empty unless every term is an id."""
    alias_release: str | None = None
    """The release that its alias names. It is None without an alias, and for `latest`."""
    images: tuple[LiveImage, ...]
    """The images in `status.amis`, in Karpenter's order."""
    node_settings: dict[str, str]
    """A digest of each setting that reaches a node, as `drift.node_settings` makes them."""
    node_settings_v1: dict[str, str] | None = None
    """The digests of version 1, which only a snapshot that 0.2.0 saved has."""
    hash_version: str | None = None
    """Tells by which release's rules Karpenter compares the class with its nodes."""
    ami_id_label: str | None = None
    """The key that the class's annotations name for the label with a node's image id."""
    instance_id_label: str | None = None

    @property
    def ids(self) -> dict[str, str]:
        """The image id for each slot. Of two images for one slot, Karpenter launches the first."""
        return dict(sorted({image.slot: image.id for image in reversed(self.images) if image.slot}.items()))

    @property
    def image_ids(self) -> frozenset[str]:
        return frozenset(image.id for image in self.images)


class Budget(_Part):
    """A disruption budget, as a NodePool spells it."""

    nodes: str
    reasons: tuple[str, ...] | None = None
    schedule: str | None = None
    duration: str | None = None


class Pool(_Part):
    """A NodePool."""

    name: str
    class_name: str | None = None
    """The name of its class, or None if that is not an EC2NodeClass."""
    budgets: tuple[Budget, ...]
    registration: Condition | None = None
    """The condition `NodeRegistrationHealthy`, or None if that is about an earlier spec of the class."""
    at_node_limit: bool = False
    """Whether this is a static pool with no room for a replacement."""
    architectures: tuple[str, ...] | None = None
    """The architectures that its requirements allow. Older snapshots do not tell."""
    changed: AwareDatetime | None = None
    """When its spec was last edited. It is None if it never was, or if the object does not tell."""


class Hold(_Part):
    """Something that keeps Karpenter from disrupting a node."""

    kind: Literal["node", "pod", "pdb", "pdbs"]
    """`do-not-disrupt` on the node or on a pod, a PDB that allows nothing, or several PDBs on one pod."""
    pod: str | None = None
    pdbs: tuple[str, ...] = ()
    until: AwareDatetime | None = None


class Node(_Part):
    """A Kubernetes Node."""

    name: str
    ready: bool
    initialized: bool
    holds: tuple[Hold, ...] = ()
    bottlerocket_release: str | None = None
    """The release of Bottlerocket that the kubelet reports, such as `v1.52.0`. It is None for another system."""


class NodeClaim(_Part):
    """A NodeClaim, with its node. What Karpenter has not filled in yet is None."""

    name: str
    class_name: str | None = None
    """The name of its class, or None if that is not an EC2NodeClass, as under EKS Auto Mode."""
    other_class: str | None = None
    """The kind and name of a class that is not an EC2NodeClass, such as `NodeClass/default`."""
    pool: str = ""
    created: AwareDatetime
    image_id: str | None = None
    accelerator: str | None = None
    """The variant that an alias gives its instance, `nvidia` or `neuron`, if that has an accelerator."""
    instance_id: str | None = None
    region: str | None = None
    node_name: str | None = None
    """The node that the claim names, which may be gone or belong to another instance by now."""
    node: Node | None = None
    launched: Condition | None = None
    registered: Condition | None = None
    initialized: Condition | None = None
    drift: str | None = None
    """Why the claim has drifted: the reason that Karpenter gives, or will give at its next check."""
    drifted_at: AwareDatetime | None = None
    """When Karpenter marked the claim as drifted, if it has."""
    blocked: Condition | None = None
    """Karpenter's latest `DisruptionBlocked` event, if it is recent and tells what the other objects do not."""
    outranked: bool | None = None
    """Whether the class lists the claim's image, but behind another that fits. Older snapshots do not tell."""
    chosen: bool = False
    """Whether Karpenter has chosen the node for disruption, for any reason."""
    deleting: bool = False
    terminating: bool = False
    """Whether the node is drained, and its instance is shutting down."""
    expires: AwareDatetime | None = None
    grace_period: str | None = None
    """Its `terminationGracePeriod`, after which no pod holds it."""

    @property
    def needs_other_image(self) -> bool:
        """Whether Karpenter wants another image for this instance, even if the class lists this one too."""
        return self.outranked or self.drift == "AMIDrift"

    def may_run_on(self, node_instance_id: str | None) -> bool:
        """Return whether the node that this claim names, which runs on that instance, can be the claim's own.

        Node names come from private addresses, which EC2 reuses, so a lingering claim may name another instance's node.
        """
        return not (self.instance_id and node_instance_id) or self.instance_id == node_instance_id

    @property
    def has_started(self) -> bool:
        return is_true(self.initialized) or bool(self.node and self.node.initialized)

    @property
    def is_ready(self) -> bool:
        """Whether the claim's Node is Ready. The claim's own Ready condition stays true when its node breaks."""
        return self.has_started and bool(self.node and self.node.ready)


class ClusterSnapshot(_Part):
    """The classes, claims and pools of one cluster at one moment."""

    context: str
    taken_at: AwareDatetime
    classes: tuple[SnapshotClass, ...]
    claims: tuple[NodeClaim, ...]
    pools: tuple[Pool, ...]
    unread: tuple[str, ...]
    """The kinds of object that were denied or not asked for, such as `nodepools` or `pods`."""

    def live_class(self, name: str) -> SnapshotClass | None:
        return next((each for each in self.classes if each.name == name), None)

    def pool(self, name: str) -> Pool | None:
        return next((each for each in self.pools if each.name == name), None)

    def claims_of(self, class_name: str) -> list[NodeClaim]:
        return [claim for claim in self.claims if claim.class_name == class_name]


def is_true(condition: Condition | None) -> bool:
    return condition is not None and condition.status == "True"
