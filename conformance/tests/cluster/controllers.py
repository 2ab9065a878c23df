"""Karpenter's real controller and the sandbox's stand-in for it, with the same means to watch and to upset them."""

import re
from functools import partial

import urllib3

from conformance.go import KARPENTER, build, dependency
from conformance.tests.cluster.aws import CLUSTER
from conformance.tests.cluster.kubelet import Kubelets
from nodeclass_sandbox.cluster.apiserver import free_ports
from nodeclass_sandbox.cluster.karpenter import Karpenter
from nodeclass_sandbox.cluster.running import resolve_images

# Consolidating a single node is the last thing that a pass of the disruption loop tries.
_WHOLE_PASSES = re.compile(r'decision_evaluation_duration_seconds_count\{consolidation_type="single".*\} (\d+)')


class RealController:
    """The newest Karpenter.

    Release 1.0 cannot be run so: its AWS SDK does not read AWS_ENDPOINT_URL, and would call the real AWS.
    """

    is_real = True

    def __init__(self, cluster, aws, home):
        self.version = dependency("karpenter", KARPENTER)[0]
        self.kubelets = Kubelets(cluster)
        self.stalled_images, self.broken_images = self.kubelets.stalled_images, self.kubelets.broken_images
        self.classes_with_extra_group = aws.classes_with_extra_group
        program = build("karpenter", f"{KARPENTER}/cmd/controller")
        # It takes ports and no addresses, so its metrics and its health check listen on every interface.
        self._metrics_port, health_port = free_ports(2)
        # The sandbox's variables give it a region and turn the metadata service off. ISOLATED_VPC keeps it from the
        # pricing API.
        env = {name: value for name, value in aws.env(home).items() if name.startswith("AWS_")} | {
            "ISOLATED_VPC": "true",
            "KUBECONFIG": str(cluster.kubeconfig),
            "CLUSTER_NAME": CLUSTER,
            "SYSTEM_NAMESPACE": "kube-system",
            "DISABLE_LEADER_ELECTION": "true",
            "DISABLE_DRY_RUN": "true",
            "FEATURE_GATES": "ReservedCapacity=false",
            "BATCH_MAX_DURATION": "2s",
            "METRICS_PORT": str(self._metrics_port),
            "HEALTH_PROBE_PORT": str(health_port),
        }
        cluster.spawn(program, env=env)

    def step(self):
        self.kubelets.run_nodes()
        self.kubelets.run_pods()

    def idle_passes(self):
        """Returns how often it has looked at every drifted node, and found none that it may start to replace."""
        metrics = urllib3.request("GET", f"http://127.0.0.1:{self._metrics_port}/metrics", timeout=120).data.decode()
        return sum(map(int, _WHOLE_PASSES.findall(metrics)))


class StandIn(Karpenter):
    is_real = False
    version = "the sandbox's stand-in"

    def __init__(self, cluster, aws, _home):
        super().__init__(cluster, partial(resolve_images, aws, kubernetes=cluster.version))
        self.kubelets = Kubelets(cluster)
        self._steps = 0

    def step(self):
        super().step()
        self.kubelets.run_pods()
        self._steps += 1

    def idle_passes(self):
        # It takes a pool one stage further in each step, and starts replacements only once the rest is done.
        return self._steps // 3
