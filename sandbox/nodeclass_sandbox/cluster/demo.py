"""Takes a live class through a bad release: adopt, review, a roll-out that fails, no promotion, and the way back."""

import json
import tempfile
from functools import partial
from pathlib import Path

import click
import yaml

from nodeclass_sandbox.accounts import REGION
from nodeclass_sandbox.cluster import crds
from nodeclass_sandbox.cluster.apiserver import ApiServer
from nodeclass_sandbox.cluster.crds import CLAIMS, CLASSES, POOLS
from nodeclass_sandbox.cluster.karpenter import Karpenter
from nodeclass_sandbox.cluster.objects import node_pool
from nodeclass_sandbox.cluster.running import at_work, resolve_images
from nodeclass_sandbox.environment import with_tools
from nodeclass_sandbox.sandbox import Sandbox
from nodeclass_sandbox.terminal import Terminal, step
from nodeclass_sandbox.toolchain import ensure

_DISCOVERY = [{"tags": {"karpenter.sh/discovery": "demo"}}]
_SPEC = {
    "amiSelectorTerms": [{"alias": "al2023@latest"}],
    "role": "KarpenterNodeRole",
    "subnetSelectorTerms": _DISCOVERY,
    "securityGroupSelectorTerms": _DISCOVERY,
}
_STACKS: dict[str, dict[str, object]] = {
    "staging": {"nodeclass:kubeContext": "staging", "nodeclass:defaults": {"spec": {"tags": {"team": "platform"}}}},
    "prod": {"nodeclass:classes": {"general": {"spec": _SPEC}}},
}


def run_demo() -> None:
    pulumi, kubernetes = ensure("pulumi"), ensure("kubernetes")
    with (
        tempfile.TemporaryDirectory(prefix="nodeclass-demo-") as scratch,
        Sandbox() as aws,
        ApiServer(kubernetes, Path(scratch, "cluster")) as server,
    ):
        terminal = Terminal(Path(scratch, "project"), with_tools(aws.env(Path(scratch, "home")), pulumi))
        karpenter = Karpenter(server, partial(resolve_images, aws))
        _set_up_cluster(server, karpenter, Path(terminal.environment["KUBECONFIG"]))
        _set_up_project(terminal)
        _tell_the_story(terminal, aws, server, karpenter)
    click.echo("\nThat ran against a local AWS, a real Kubernetes API server and a stand-in for Karpenter.")


def _tell_the_story(terminal: Terminal, aws: Sandbox, server: ApiServer, karpenter: Karpenter) -> None:
    def deploy() -> None:
        terminal.up("staging")
        click.echo("\n(The manifest is applied to the cluster, as Argo CD would.)")
        manifest = yaml.safe_load((terminal.folder / "manifests/staging/general.yaml").read_bytes())
        server.request("PATCH", f"{CLASSES}/general", manifest)

    step("1. Staging has a class that nothing manages, with eight nodes. Take it over: no node is replaced.")
    before = _claim_names(server)
    terminal.run("nodeclass adopt --stack staging")
    deploy()
    karpenter.settle()
    terminal.run("nodeclass rollout --stack staging --fail-on incomplete")
    if replaced := before - _claim_names(server):
        raise click.ClickException(f"Taking the class over replaced {', '.join(sorted(replaced))}.")
    click.echo(f"(The same {len(before)} NodeClaims run as before.)")

    step("2. AWS publishes a release. Pin it in staging, and see what that would do.")
    release = aws.publish_release("al2023")
    karpenter.broken_images.add(aws.release_image("al2023", release))
    terminal.run("nodeclass pin --stack staging")
    terminal.run("nodeclass review --stack staging")

    step("3. Deploy it. Nodes on its amd64 image join, and then break.")
    deploy()
    with at_work(karpenter):
        terminal.run("nodeclass rollout --stack staging --wait", code=3)
    karpenter.settle()

    step("4. The release does not get to prod.")
    terminal.run("nodeclass promote --from staging --to prod", code=1)

    step("5. Roll back. As foretold, the broken nodes use up the budget that would replace them.")
    terminal.run("nodeclass rollback --stack staging")
    deploy()
    karpenter.settle()
    terminal.run("nodeclass rollout --stack staging")

    step("6. Delete them, as advised, and the rollback completes.")
    for claim in server.request("GET", CLAIMS)["items"]:
        if claim["status"]["imageID"] in karpenter.broken_images:
            click.echo(f"(The NodeClaim {claim['metadata']['name']} is deleted.)")
            server.request("DELETE", f"{CLAIMS}/{claim['metadata']['name']}")
    karpenter.step()  # Their replacements launch. Before that, the class would be complete with fewer nodes.
    with at_work(karpenter):
        terminal.run("nodeclass rollout --stack staging --wait")


def _claim_names(server: ApiServer) -> set[str]:
    return {claim["metadata"]["name"] for claim in server.request("GET", CLAIMS)["items"]}


def _set_up_cluster(server: ApiServer, karpenter: Karpenter, kubeconfig: Path) -> None:
    crds.install(server)
    kind = {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass"}
    server.request("POST", CLASSES, {**kind, "metadata": {"name": "general"}, "spec": _SPEC})
    server.request("POST", POOLS, node_pool("web", "general", 6, budget="2"))
    server.request("POST", POOLS, node_pool("batch", "general", 2, architecture="arm64"))
    karpenter.settle()
    config = yaml.safe_load(server.kubeconfig.read_bytes())
    config["contexts"].append({"name": "staging", "context": {"cluster": "local", "user": "admin"}})
    kubeconfig.write_text(yaml.safe_dump(config))


def _set_up_project(terminal: Terminal) -> None:
    folder = terminal.folder
    folder.mkdir()
    (folder / "Pulumi.yaml").write_text("name: nodes\nruntime: python\n")
    (folder / "__main__.py").write_text("from pulumi_nodeclass import from_config\n\nfrom_config()\n")
    for stack, own in _STACKS.items():
        usual = {
            "aws:region": REGION,
            "nodeclass:kubernetesVersion": "1.33",
            "nodeclass:manifestDir": f"manifests/{stack}",
        }
        # Through JSON, so that a value that is used twice gets no YAML anchor.
        (folder / f"Pulumi.{stack}.yaml").write_text(yaml.safe_dump(json.loads(json.dumps({"config": usual | own}))))
        terminal.output_of(f"pulumi stack init {stack}")
    terminal.output_of("nodeclass pin --stack prod")
