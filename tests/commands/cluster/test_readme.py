"""The README's project and commands, as they are written. `make demo` and `check` have tests of their own."""

import re
import shlex
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import pytest

from nodeclass_sandbox.cluster.karpenter import Karpenter
from nodeclass_sandbox.cluster.objects import node_pool
from nodeclass_sandbox.cluster.running import at_work, resolve_images
from tests.commands.cluster.live import create, patch
from tests.support.project import ROOT

OLD, NEW = "v20260714", "v20261101"


def blocks(language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / "README.md").read_text())


def commit(project, days_ago=0):
    when = (datetime.now(UTC) - timedelta(days=days_ago)).isoformat(timespec="seconds")
    project.env |= {"GIT_AUTHOR_DATE": when, "GIT_COMMITTER_DATE": when}
    project.commit()


@pytest.mark.xdist_group("cluster")
def test_the_readme_runs_as_it_is_written(project, server, sandbox):
    lines = [line for block in blocks("sh") for line in block.splitlines() if not line.startswith(("make ", "helm "))]
    pin, promote, review, rollout, init, block = (
        partial(project.run, *shlex.split(line, comments=True)) for line in lines
    )
    (program,), (config,), (shown,) = blocks("python"), blocks("yaml"), blocks("console")
    project.write("__main__.py", program)
    project.git("init")
    for stack in ("staging", "prod"):
        project.write(f"Pulumi.{stack}.yaml", config.replace("prod", stack))
        project.init(stack)
    sandbox.recommend("al2023", OLD)
    project.nodeclass("render")
    commit(project, days_ago=9)
    pin()
    commit(project, days_ago=8)
    before = project.manifest("prod", "general")
    create(server, before, node_pool("web", "general", 2))
    karpenter = Karpenter(server, partial(resolve_images, sandbox))
    karpenter.settle()

    sandbox.publish_release("al2023", NEW, age_days=5)
    project.nodeclass("render", "--stack", "staging")
    commit(project, days_ago=4)
    project.git("switch", "--create", "promote")
    promote()
    commit(project)
    printed = review().stdout
    assert [line for line in shown.splitlines() if line not in printed.splitlines()] == [], printed

    project.git("switch", "main")
    project.git("merge", "promote")
    patch(server, "EC2NodeClass", "general", project.manifest("prod", "general"))
    Path(project.env["KUBECONFIG"]).write_text(server.kubeconfig.read_text().replace(": admin\n", ": prod\n"))
    with at_work(karpenter, 0.05):
        assert re.search(r"general +complete +2 ", rollout().stdout)

    init()
    block()
    assert project.pinned("prod") == {"general": OLD}
    assert project.manifest("prod", "general")["spec"] == before["spec"]
