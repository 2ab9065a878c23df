"""Many classes: how many AWS calls they cost, and what an interrupted update leaves."""

import contextlib
import os
import signal
import subprocess
import time
from collections import Counter

import psutil
import pytest
import yaml

from tests.support.project import selecting

ONE_BY_ONE = """
import pulumi
from pulumi_nodeclass import NodeClass

for number in range({count}):
    name = pulumi.Output.from_input(f"/fleet/{{number}}")
    for _ in range(number % 5):  # inputs that become known at different moments
        name = name.apply(str)
    spec = {{"amiFamily": "AL2023", "amiSelectorTerms": [{{"ssmParameter": name}}]}}
    NodeClass(f"c{{number}}", spec=spec, key_name="ops")
"""


def actions(sandbox):
    counted = Counter(call.action for call in sandbox.calls)
    sandbox.calls.clear()
    return counted


@pytest.mark.parametrize(("count", "reads", "look_ups"), [(50, 5, 1), (500, 50, 3)])
def test_classes_declared_one_by_one_share_their_calls(project, sandbox, count, reads, look_ups):
    for number in range(count):
        sandbox.put_parameter(f"/fleet/{number}", sandbox.add_image(f"fleet-{number}"))
    project.write("__main__.py", ONE_BY_ONE.format(count=count))
    project.configure("dev", manifestDir=None)
    project.pulumi("preview", "dev")
    expected = {"GetParameters": reads, "DescribeImages": look_ups, "DescribeKeyPairs": 1, "GetCallerIdentity": 1}
    assert actions(sandbox) == expected


def test_fifty_classes_on_one_alias_take_four_calls_and_pinned_ones_three(project, sandbox):
    project.configure("dev", {f"c{number}": selecting("al2023@latest", keyName="ops") for number in range(50)})
    pinned = {"DescribeImages": 1, "DescribeKeyPairs": 1, "GetCallerIdentity": 1}
    project.pulumi("preview", "dev")
    assert actions(sandbox) == pinned | {"GetParameters": 1}

    project.nodeclass("pin", "--stack", "dev")
    actions(sandbox)
    project.pulumi("preview", "dev")
    assert actions(sandbox) == pinned


@pytest.mark.plain_processes
@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_an_update_that_is_cut_short_leaves_whole_files_and_the_next_converges(project, blow):
    names = [f"c{number}" for number in range(24)]
    project.configure("dev", dict.fromkeys(names, selecting("al2023@latest", identityLabels=True)))
    folder = project.path / "manifests/dev"
    command = ["pulumi", "up", "--stack", "dev", "--yes", "--skip-preview", "--non-interactive", "--parallel", "2"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=project.path, env=project.env, start_new_session=True, **quiet) as update:
        while update.poll() is None and len(list(folder.glob("*.yaml"))) < 3:
            time.sleep(0.002)
        plugins = psutil.Process(update.pid).children(recursive=True)
        os.killpg(update.pid, blow)
        if blow == signal.SIGKILL:
            _kill(plugins)  # Pulumi gives each a process group of its own
    _kill(plugins)
    assert update.returncode != 0

    left = {file.name: file.read_text() for file in folder.glob("*.yaml")}
    assert 3 <= len(left) < len(names)
    if blow == signal.SIGKILL:
        project.pulumi("cancel", "dev", "--yes")  # Pulumi's own lock
    project.up("dev")
    final = {file.name: file.read_text() for file in folder.glob("*.yaml")}
    assert sorted(yaml.safe_load(text)["metadata"]["name"] for text in final.values()) == sorted(names)
    assert left.items() <= final.items()
    assert not list(folder.glob(".*.tmp"))
    assert sorted(project.resources("dev", "AmiSelection")) == sorted(names)


def _kill(processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
