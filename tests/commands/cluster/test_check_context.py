"""`check --context`, with the real API server, which fills in defaults that the manifest leaves out."""

import json

import pytest
from click.testing import CliRunner

from nodeclass_provider.commands.main import main
from nodeclass_sandbox.cluster.karpenter import Karpenter
from nodeclass_sandbox.cluster.objects import node_pool
from nodeclass_sandbox.cluster.running import resolve_images
from tests.commands.cluster.live import create
from tests.support.karpenter_objects import node_class


@pytest.mark.xdist_group("cluster")
def test_the_applied_manifest_replaces_no_node_and_another_release_does(server, sandbox, tmp_path):
    def written(release):
        return node_class(amiSelectorTerms=[{"alias": f"al2023@{release}"}]) | {"status": {}}

    def review(release):
        arguments = ["check", "-", "-k", "1.33", "--context", "admin", "--kubeconfig", str(server.kubeconfig)]
        runner = CliRunner(env=sandbox.env(tmp_path))
        result = runner.invoke(main, [*arguments, "--format", "json"], json.dumps(written(release)))
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)["classes"][0]

    running, newer = sandbox.releases("al2023")[-2:]
    create(server, [written(running)], node_pool("web", "general", 2))
    Karpenter(server, lambda terms: resolve_images(sandbox, terms)).settle()
    assert review(running)["conditions"] == []
    changed = review(newer)
    assert (changed["change"], changed["replacesNodes"], changed["impact"]["nodes"]) == ("upgrade", "yes", 2)
