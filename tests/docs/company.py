"""The company that the guides are about: three clusters, and a repository whose main branch is applied to them."""

import os
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import yaml

from nodeclass_sandbox.cluster import objects
from nodeclass_sandbox.cluster.crds import CLAIMS, CLASSES, POOLS
from nodeclass_sandbox.cluster.karpenter import Karpenter
from nodeclass_sandbox.cluster.running import resolve_images
from tests.commands.cluster.live import clear
from tests.terraform.roots import kubeconfig_of

FIRST, SECOND, THIRD = "v20260714", "v20261101", "v20261108"
HANDWRITTEN = """apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: general
spec:
  role: KarpenterNodeRole-{cluster}
  amiSelectorTerms: [{{alias: al2023@{release}}}]
  subnetSelectorTerms: [{{tags: {{karpenter.sh/discovery: {cluster}}}}}]
  securityGroupSelectorTerms: [{{tags: {{karpenter.sh/discovery: {cluster}}}}}]
"""


class Company:
    """Commits, releases and nodes are dated `days_ago`, so that a test can play the past before a page begins."""

    def __init__(self, project, sandbox, monkeypatch, servers):
        self.project, self.sandbox, self.servers = project, sandbox, servers
        self.karpenters = {
            name: Karpenter(server, partial(resolve_images, sandbox)) for name, server in servers.items()
        }
        self._monkeypatch, self._applied = monkeypatch, {}
        project.env |= {f"GIT_{who}_NAME": "Test" for who in ("AUTHOR", "COMMITTER")}
        project.env |= {f"GIT_{who}_EMAIL": "test@invalid" for who in ("AUTHOR", "COMMITTER")}
        project.env["GIT_CONFIG_GLOBAL"] = os.devnull
        Path(project.env["KUBECONFIG"]).write_text(kubeconfig_of(servers))
        # The seeded releases are named after today's date, and the pages show names.
        sandbox.reset(seed=False)
        sandbox.add_key_pair("ops")
        self.go_to(days_ago=30)
        self.publish(FIRST)

        for name, server in servers.items():
            clear(server)
            text = HANDWRITTEN.format(cluster=name, release=FIRST)
            project.write(f"clusters/{name}/general.yaml", text)
            server.request("POST", CLASSES, yaml.safe_load(text))
            server.request("POST", POOLS, objects.node_pool("web", "general", 3, budget="1"))
        project.write(".gitignore", "__pycache__\n")
        project.git("init", "--bare", "../origin")
        project.git("init")
        project.git("remote", "add", "origin", "../origin")
        project.commit()
        project.git("push", "--set-upstream", "origin", "main")
        project.git("fetch")
        self.sync()

    def go_to(self, *, days_ago):
        self._days_ago = days_ago
        # An hour to spare keeps the whole days that reports show the same, however long the test takes.
        shift = timedelta(days=days_ago, hours=1) if days_ago else timedelta(0)

        class Then(datetime):
            @classmethod
            def now(cls, zone=None):
                return datetime.now(zone) - shift

        self._monkeypatch.setattr(objects, "datetime", Then)
        for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
            self.project.env.pop(name, None)
            if days_ago:
                self.project.env[name] = Then.now(UTC).isoformat(timespec="seconds")

    def publish(self, release):
        self.sandbox.publish_release("al2023", release, age_days=self._days_ago + 1.1)

    def merge(self):
        """Merges the working tree as a pull request would."""
        self.project.git("switch", "--force-create", "proposal")
        self.project.commit()
        self.project.git("switch", "main")
        self.project.git("merge", "--no-ff", "--no-edit", "proposal")
        self.project.git("push")
        self.project.git("fetch")
        self.sync()

    def release(self, release, *stacks, days_ago):
        """Takes a release to these stacks. Staging floats, and the others are pinned."""
        self.go_to(days_ago=days_ago)
        for stack in stacks:
            if stack == "staging":
                self.publish(release)
                self.project.nodeclass("render", "--stack", stack)
            else:
                self.project.nodeclass("pin", "--stack", stack, "--release", release, "--render")
        self.merge()

    def sync(self):
        """Applies what is pushed, as Argo CD would, and lets the stand-in for Karpenter follow."""
        for name, server in self.servers.items():
            manifest = yaml.safe_load(self.project.git("show", f"origin/main:clusters/{name}/general.yaml"))
            if self._applied.get(name) != manifest:
                self._applied[name] = manifest
                server.request("PATCH", f"{CLASSES}/general", manifest)
            self.karpenters[name].settle()

    def nodes(self):
        """Returns the name of each node's image, by cluster and claim."""
        images = self.sandbox.client("ec2").describe_images(Owners=["amazon"])["Images"]
        names = {image["ImageId"]: image["Name"] for image in images}
        return {
            (cluster, claim["metadata"]["name"]): names[claim["status"]["imageID"]]
            for cluster, server in self.servers.items()
            for claim in server.request("GET", CLAIMS)["items"]
        }

    def builds(self):
        """Returns the Kubernetes versions and releases that each cluster's nodes run, such as `1.33-v20260714`."""
        found = {cluster: set() for cluster in self.servers}
        for (cluster, _), name in self.nodes().items():
            found[cluster].add(name.partition("standard-")[2])
        return {cluster: ", ".join(sorted(builds)) for cluster, builds in found.items()}
