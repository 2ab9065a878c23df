"""A stand-in for Karpenter's drift: it resolves images, launches nodes that are only objects, and replaces them.

It follows budgets without schedules, `do-not-disrupt: "true"`, and PDBs that select by labels. It does not schedule,
consolidate or expire, and looks up no subnet or security group. `make conformance-cluster` holds it to the real one.
"""

import hashlib
import itertools
import json
import math
from collections.abc import Callable, Mapping, Sequence

from nodeclass_sandbox.cluster import objects
from nodeclass_sandbox.cluster.apiserver import ApiServer, Rejected
from nodeclass_sandbox.cluster.crds import CLAIMS, CLASSES, POOLS
from nodeclass_sandbox.cluster.objects import POOL_LABEL, SIZE_ANNOTATION, Object, condition, holds

NODES = "/api/v1/nodes"

_HASH = "karpenter.k8s.aws/ec2nodeclass-hash"
_KEEP = ("karpenter.sh/do-not-disrupt", "true")


class Karpenter:
    def __init__(self, server: ApiServer, resolve: Callable[[Sequence[Object]], list[Object]]) -> None:
        """`resolve` gives `status.amis` for a class's selector terms."""
        self.broken_images: set[str] = set()
        """A node on one of these joins, initializes, and then stops being Ready."""
        self.stalled_images: set[str] = set()
        """An instance on one of these does not join."""
        self.classes_with_extra_group: set[str] = set()
        """The instances of these get a security group that the class lacks, and so drift at once."""
        self._server, self._resolve = server, resolve
        self._numbers = itertools.count(1)
        self._successors: dict[str, str] = {}
        self._writes = 0

    def step(self) -> bool:
        """Takes everything one stage further. False once nothing moves."""
        before = self._writes
        try:
            classes = {each["metadata"]["name"]: self._observe(each) for each in self._list(CLASSES)}
            nodes = {each["metadata"]["name"]: each for each in self._list(NODES)}
            claims = self._list(CLAIMS)
            for name in nodes.keys() - {claim.get("status", {}).get("nodeName") for claim in claims}:
                self._write("DELETE", f"{NODES}/{name}")
            for pool in self._list(POOLS):
                node_class = classes.get(pool["spec"]["template"]["spec"]["nodeClassRef"]["name"])
                if node_class and holds(node_class, "Ready"):
                    own = [
                        each for each in claims if each["metadata"]["labels"][POOL_LABEL] == pool["metadata"]["name"]
                    ]
                    self._reconcile(pool, node_class, own, nodes)
        except Rejected as refusal:
            if refusal.status not in (404, 409):  # Someone else got in between: the next step sees that.
                raise
        return self._writes > before

    def settle(self) -> None:
        while self.step():
            pass

    def _observe(self, node_class: Object) -> Object:
        metadata, spec = node_class["metadata"], node_class["spec"]
        conditions = node_class.get("status", {}).get("conditions", ())
        if any(each.get("observedGeneration") == metadata["generation"] for each in conditions):
            return node_class
        annotations = {_HASH: _hash_of(spec), f"{_HASH}-version": "v4"}
        self._write("PATCH", f"{CLASSES}/{metadata['name']}", {"metadata": {"annotations": annotations}})
        images = self._resolve(spec["amiSelectorTerms"])
        verdict = ("True", "") if images else ("False", "AMINotFound")
        seen = {"observedGeneration": metadata["generation"]}
        status = {"amis": images, "conditions": [condition(kind, *verdict) | seen for kind in ("AMIsReady", "Ready")]}
        return self._write("PATCH", f"{CLASSES}/{metadata['name']}/status", {"status": status})

    def _reconcile(self, pool: Object, node_class: Object, claims: list[Object], nodes: dict[str, Object]) -> None:
        before = self._writes
        wanted = int(pool["metadata"].get("annotations", {}).get(SIZE_ANNOTATION, 0))
        for _ in range(wanted - len(claims)):
            self._launch(pool, node_class)
        # Old nodes go as soon as their successors have initialized: nothing checks that those stay healthy.
        started = {claim["metadata"]["name"] for claim in claims if holds(claim, "Initialized")}
        for claim in claims:
            name, node = claim["metadata"]["name"], nodes.get(claim.get("status", {}).get("nodeName"))
            successor = self._successors.get(name)
            if successor in started:
                self._write("DELETE", f"{CLAIMS}/{name}")
            elif successor and all(each["metadata"]["name"] != successor for each in claims):
                del self._successors[name]  # Its successor was deleted, so it stays.
                self._update(claim, [], drop="DisruptionReason")
            else:
                self._advance(claim, node, pool, node_class)
        if self._writes == before:
            self._disrupt(pool, node_class, claims, nodes)

    def _launch(self, pool: Object, node_class: Object) -> str | None:
        if not (image := _image_for(node_class, objects.instance_labels(pool))):
            return None
        number = next(self._numbers)
        name = f"{pool['metadata']['name']}-{number:03}"
        hashes = {key: value for key, value in node_class["metadata"]["annotations"].items() if key.startswith(_HASH)}
        claim = self._write("POST", CLAIMS, objects.node_claim(name, pool, hashes))
        waiting = [condition(kind, "Unknown", "NodeNotFound") for kind in ("Registered", "Initialized", "Ready")]
        instance = f"aws:///us-west-2a/i-{number:017x}"
        self._update(claim, [condition("Launched"), *waiting], imageID=image, providerID=instance)
        return name

    def _advance(self, claim: Object, node: Object | None, pool: Object, node_class: Object) -> None:
        # Karpenter checks a claim for drift as soon as it has launched, and so before its node joins.
        if (reason := self._drift(claim, pool, node_class)) != objects.reason_of(claim, "Drifted"):
            self._update(claim, [condition("Drifted", reason=reason)] if reason else [], drop="Drifted")
        elif not holds(claim, "Initialized") and claim["status"]["imageID"] not in self.stalled_images:
            name = f"node-{claim['metadata']['name']}"
            self._write("POST", NODES, objects.node(claim, name))
            self._update(claim, [condition(kind) for kind in ("Registered", "Initialized", "Ready")], nodeName=name)
        elif node and holds(node, "Ready") and claim["status"]["imageID"] in self.broken_images:
            status = {"conditions": [condition("Ready", "False", "KubeletNotReady")]}
            self._write("PATCH", f"{NODES}/{node['metadata']['name']}/status", {"status": status})

    def _drift(self, claim: Object, pool: Object, node_class: Object) -> str | None:
        if claim["spec"]["nodeClassRef"] != pool["spec"]["template"]["spec"]["nodeClassRef"]:
            return "NodePoolDrifted"
        if claim["metadata"]["annotations"][_HASH] != node_class["metadata"]["annotations"][_HASH]:
            return "NodeClassDrift"
        if claim["status"]["imageID"] != _image_for(node_class, claim["metadata"]["labels"]):
            return "AMIDrift"
        return "SecurityGroupDrift" if node_class["metadata"]["name"] in self.classes_with_extra_group else None

    def _disrupt(self, pool: Object, node_class: Object, claims: list[Object], nodes: dict[str, Object]) -> None:
        joined = [(claim, nodes[name]) for claim in claims if (name := claim["status"].get("nodeName")) in nodes]
        used = sum(holds(claim, "DisruptionReason") or not holds(node, "Ready") for claim, node in joined)
        drifted = [each for each in joined if holds(each[0], "Drifted") and not holds(each[0], "DisruptionReason")]
        protected = self._protected_nodes(nodes) if drifted else set()
        candidates = [claim for claim, node in drifted if node["metadata"]["name"] not in protected]
        for claim in candidates[: max(0, _allowed(pool, len(joined)) - used)]:
            if successor := self._launch(pool, node_class):
                self._successors[claim["metadata"]["name"]] = successor
                self._update(claim, [condition("DisruptionReason", reason="Drifted")])

    def _protected_nodes(self, nodes: dict[str, Object]) -> set[str]:
        pdbs = self._list("/apis/policy/v1/poddisruptionbudgets")
        closed = [pdb for pdb in pdbs if not pdb["status"]["disruptionsAllowed"]]
        protected = {name for name, node in nodes.items() if _KEEP in node["metadata"].get("annotations", {}).items()}
        for pod in self._list("/api/v1/pods"):
            metadata = pod["metadata"]
            if _KEEP in metadata.get("annotations", {}).items() or any(
                pdb["metadata"]["namespace"] == metadata["namespace"]
                and pdb["spec"]["selector"].get("matchLabels", {}).items() <= metadata.get("labels", {}).items()
                for pdb in closed
            ):
                protected.add(pod["spec"].get("nodeName"))
        return protected

    def _update(self, claim: Object, conditions: list[Object], drop: str = "", **status: str) -> None:
        gone = {drop, *(each["type"] for each in conditions)}
        kept = [each for each in claim.get("status", {}).get("conditions", ()) if each["type"] not in gone]
        body = {"status": {**status, "conditions": kept + conditions}}
        self._write("PATCH", f"{CLAIMS}/{claim['metadata']['name']}/status", body)

    def _list(self, path: str) -> list[Object]:
        return list(self._server.request("GET", path)["items"])

    def _write(self, method: str, path: str, body: object = None) -> Object:
        self._writes += 1
        return self._server.request(method, path, body)


def _hash_of(spec: Object) -> str:
    """Return a hash of the settings that replace nodes.

    Like Karpenter's, it takes the family that the class resolves to, so naming an alias's family changes nothing.
    """
    hashed = {key: spec[key] for key in spec if not key.endswith("SelectorTerms") and key != "ipPrefixCount"}
    alias_family = spec["amiSelectorTerms"][0].get("alias", "").partition("@")[0]
    hashed["amiFamily"] = spec.get("amiFamily", alias_family).lower()
    return hashlib.sha256(json.dumps(hashed, sort_keys=True).encode()).hexdigest()[:16]


def _image_for(node_class: Object, labels: Mapping[str, str]) -> str | None:
    """Return the first of a class's images that fits an instance with these labels."""

    def is_met(need: Object) -> bool:
        value = labels.get(need["key"])
        return value in need["values"] if need["operator"] == "In" else bool(value) == (need["operator"] == "Exists")

    return next((each["id"] for each in node_class["status"]["amis"] if all(map(is_met, each["requirements"]))), None)


def _allowed(pool: Object, total: int) -> int:
    budgets = pool["spec"].get("disruption", {}).get("budgets", [{"nodes": "10%"}])
    sizes = [
        each["nodes"] for each in budgets if "schedule" not in each and "Drifted" in each.get("reasons", ["Drifted"])
    ]
    counts = (math.ceil(total * int(size[:-1]) / 100) if size.endswith("%") else int(size) for size in sizes)
    return min(counts, default=total)
