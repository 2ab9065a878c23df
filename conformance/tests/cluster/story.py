"""One story's share of the cluster: its classes and pools, and a git repository that deploys them by merging."""

import json
import os
import time
from datetime import UTC, datetime
from pathlib import Path

import yaml

from conformance.tests.cluster.aws import ROLES
from conformance.tests.cluster.control_plane import PATHS
from conformance.tests.cluster.saving import write_objects
from nodeclass_sandbox.cluster.crds import CLAIMS
from nodeclass_sandbox.cluster.objects import POOL_LABEL, condition, holds, node_pool, reason_of
from tests.support.project import Project, stack_config

PATIENCE_SECONDS = 600
_PLACES = list("abcde")
_UNCHECKED = "Unchecked"


class Story:
    """Every object's name starts with the story's, as in `s3-general`. A class's first pool has the class's name."""

    def __init__(self, name, folder, pulumi, aws, cluster, controller, worker):
        self.name, self.aws, self.cluster, self.controller, self._worker = name, aws, cluster, controller, worker
        self.project = Project(folder, aws, pulumi)
        self.project.env["KUBECONFIG"] = str(cluster.kubeconfig)
        self.classes, self._sizes = [], {}

    # Arranging

    def alias(self, family="al2023"):
        """Returns the alias of an early release, so that there are later ones to move to."""
        return f"{family}@{self.aws.releases(family)[3]}"

    def add_class(self, name="general", family="al2023", **spec):
        """Applies a class that is written by hand, and returns its whole name."""
        name, network = f"{self.name}-{name}", [{"tags": {"network": "main"}}]
        usual = {"role": ROLES[0], "subnetSelectorTerms": network, "securityGroupSelectorTerms": network}
        spec = {"amiSelectorTerms": [{"alias": self.alias(family)}], **usual, **spec}
        kind = {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass"}
        self.cluster.apply(kind | {"metadata": {"name": name}, "spec": spec})
        self.classes.append(name)
        return name

    def add_pool(self, class_name, nodes=1, *, suffix="", budget="0", **options):
        """Applies a pool, and for each of its nodes a Deployment whose pod needs one. Returns the pool's name."""
        name = class_name + suffix
        pool = node_pool(name, class_name, nodes, budget=budget, **options)
        pool["spec"]["disruption"]["consolidateAfter"] = "Never"
        pool["spec"]["template"]["spec"]["requirements"] += [
            {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["on-demand"]},
            {"key": "place", "operator": "In", "values": _PLACES},
        ]
        self.cluster.apply(pool)
        for place in _PLACES[:nodes]:
            self.cluster.apply(_deployment(name, place))
        self._sizes[name] = nodes
        return name

    def set_budget(self, pool, nodes):
        self.cluster.patch("NodePool", pool, {"spec": {"disruption": {"budgets": [{"nodes": nodes}]}}})

    def adopt(self):
        """Waits for the pools' nodes, and takes the classes over into the stack `staging`. Returns the report."""
        self.wait_for_nodes()
        self.project.git("init")
        self.write_stack("staging", kubeContext="admin")
        self.project.commit()
        return self.project.report("adopt", "--stack", "staging", *self.classes)

    def write_stack(self, stack, classes=None, **settings):
        usual = {
            "kubernetesVersion": self.cluster.version,
            "defaults": None,
            "configOnly": True,
            "deployBranch": "main",
        }
        config = stack_config(stack, classes, **usual, **settings)
        self.project.init(stack)
        file = yaml.safe_load(self.project.read(f"Pulumi.{stack}.yaml")) | {"config": config}
        self.project.write(f"Pulumi.{stack}.yaml", yaml.safe_dump(file))

    def edit(self, change):
        """Calls `change` with the `config:` of staging's file, and saves it."""
        file = yaml.safe_load(self.project.read("Pulumi.staging.yaml"))
        change(file["config"])
        self.project.write("Pulumi.staging.yaml", yaml.safe_dump(json.loads(json.dumps(file))))

    def deploy(self):
        """Renders and merges staging's manifests, applies them, and waits until the controller has observed them."""
        self.project.nodeclass("render", "--stack", "staging")
        self.project.commit()
        paths = sorted((self.project.path / "manifests" / "staging").glob("*.yaml"))
        for applied in [self.cluster.apply(yaml.safe_load(path.read_bytes())) for path in paths]:
            self.wait_for(f"{applied['metadata']['name']} to be ready", lambda applied=applied: self._is_ready(applied))

    def take_over(self):
        self.adopt()
        self.deploy()

    # Our commands

    def review(self):
        return self.project.report("review", "--stack", "staging")

    def rollout(self, *arguments, code=0):
        return self.project.report("rollout", "--stack", "staging", *arguments, code=code)

    def follow(self, *arguments, code=0):
        """Returns the report with which `rollout --wait` ends."""
        return self.rollout("--wait", "--timeout", "280s", *arguments, code=code)

    # What the controller did

    def own(self, kind):
        """Returns the story's objects of a kind, by name."""
        prefixes = f"{self.name}-", f"node-{self.name}-"
        return {name: each for name, each in self.cluster.seen(kind).items() if name.startswith(prefixes)}

    def claims(self, pool=None):
        claims = self.own("NodeClaim")
        return {name: each for name, each in claims.items() if pool in (None, each["metadata"]["labels"][POOL_LABEL])}

    def images(self):
        """Returns the image of each claim that has one."""
        found = {name: claim.get("status", {}).get("imageID") for name, claim in self.claims().items()}
        return {name: image for name, image in found.items() if image}

    def in_flight(self):
        """Returns the claims that the controller has chosen to replace, and whose instances still run."""
        return {
            name
            for name, claim in self.claims().items()
            if holds(claim, "DisruptionReason") and not holds(claim, "InstanceTerminating")
        }

    def drifted(self):
        """Has the controller check every claim afresh, and returns the reason of each that has drifted.

        A check that finds no drift leaves no trace. So each claim first gets a reason that no check gives, which the
        check then corrects. The pools' budgets must be zero.
        """
        # A first check may have begun before the controller's cache had the latest class.
        for _ in range(2):
            for name in self.claims():
                self.wait_for(f"the mark on {name}", lambda name=name: self._mark_unchecked(name))
            for name in self.claims():
                self.wait_for(f"the check of {name}", lambda name=name: self._is_checked(name))
        reasons = {name: reason_of(self._fresh(name), "Drifted") for name in self.claims()}
        return {name: reason for name, reason in reasons.items() if reason}

    def wait_until_idle(self):
        """Waits until the controller has started every replacement that it will start as things stand."""
        # The pass that is under way may have begun before now.
        wanted = self.controller.idle_passes() + 2
        self.wait_for("an idle pass of the disruption loop", lambda: self.controller.idle_passes() >= wanted, pause=2)

    def wait_for_nodes(self):
        """Waits until the story's pods run, and no other story's pod lacks a node.

        A replacement for drift also launches nodes for every pending pod, which may then get two.
        """

        def are_up():
            running = [pod["metadata"]["labels"]["app"] for pod in self.own("Pod").values() if holds(pod, "Ready")]
            is_full = all(running.count(pool) == size for pool, size in self._sizes.items())
            are_placed = all("nodeName" in pod["spec"] for pod in self.cluster.seen("Pod").values())
            return is_full and are_placed and all(holds(claim, "Initialized") for claim in self.claims().values())

        self.wait_for("a running pod on each node", are_up)

    def wait_for(self, what, is_done, pause=0.3):
        def has_ended():
            if self._worker.done():
                raise RuntimeError("the cluster has stopped") from self._worker.exception()
            if is_done():
                return True
            time.sleep(pause)
            return False

        self.cluster.wait_for(f"{what} in {self.name}", has_ended, PATIENCE_SECONDS)

    def save_objects(self, name):
        """With SAVE_OBJECTS set to a folder, writes the story's objects there, as the real controller has them now.

        That makes the inputs of tests/cluster/test_real_objects.py.
        """
        if self.controller.is_real and (folder := os.environ.get("SAVE_OBJECTS")):
            objects = [each for kind in PATHS for each in self.own(kind).values()]
            head = {"karpenter": self.controller.version, "savedAt": datetime.now(UTC).isoformat()}
            write_objects(Path(folder, f"{name}.jsonl"), head, objects)

    def _is_ready(self, applied):
        live = self.cluster.seen("EC2NodeClass").get(applied["metadata"]["name"], {})
        conditions = live.get("status", {}).get("conditions", ())
        observed = {each.get("observedGeneration") for each in conditions}
        return holds(live, "Ready") and observed == {applied["metadata"]["generation"]}

    def _fresh(self, name):
        return self.cluster.request("GET", f"{CLAIMS}/{name}")

    def _is_checked(self, name):
        return reason_of(self._fresh(name), "Drifted") != _UNCHECKED

    def _mark_unchecked(self, name):
        claim = self._fresh(name)
        others = [each for each in claim["status"]["conditions"] if each["type"] != "Drifted"]
        claim["status"]["conditions"] = [*others, condition("Drifted", reason=_UNCHECKED)]
        return self.cluster.attempt("PUT", f"{CLAIMS}/{name}/status", claim)


def _deployment(pool, place):
    """Returns a Deployment whose one pod fits on no node of the pool but its own, or that node's replacement.

    Otherwise Karpenter may plan to move it to another's replacement, and wait for that, whatever the budget allows.
    The stand-in's nodes have no `place`, and there the host port keeps the pods apart.
    """
    labels = {"app": pool, "place": place}
    not_elsewhere = {"key": "place", "operator": "NotIn", "values": [each for each in _PLACES if each != place]}
    required = {"nodeSelectorTerms": [{"matchExpressions": [not_elsewhere]}]}
    pod = {
        # Karpenter waits for an evicted pod only a minute longer than this.
        "terminationGracePeriodSeconds": 3600,
        "nodeSelector": {POOL_LABEL: pool},
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}},
        "containers": [{"name": "app", "image": "app", "ports": [{"containerPort": 80, "hostPort": 80}]}],
    }
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": f"{pool}-{place}"}, "spec": spec}
