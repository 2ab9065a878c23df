"""The schema, an SDK that Pulumi makes of it, and the plugin's installation."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest
from pulumi.runtime import proto

from nodeclass_provider.adapters.pulumi.plugin import plugin_version
from pulumi_nodeclass._plugin import server, wire
from pulumi_nodeclass._plugin.package import SCHEMA
from tests.support.project import selecting
from tools.plugin_schema import package_schema

PROGRAM = """
import sys
sys.path.append("sdk/python")
import pulumi, pulumi_nodeclass_sdk as nodeclass

terms = [nodeclass.TermArgs(alias="al2023@latest")]
found = nodeclass.resolve(ami_selector_terms=terms, region="us-west-2", kubernetes_version="1.33")
general = nodeclass.NodeClass(
    "general",
    spec=nodeclass.SpecArgs(ami_selector_terms=terms, kubelet=nodeclass.KubeletArgs(max_pods=110)),
    architectures=[nodeclass.Architecture.ARM64],
)
pulumi.export("resolved", found.image_ids)
pulumi.export("release", general.release)
"""


def test_the_schema_is_current():
    assert json.dumps(package_schema()) == json.dumps(SCHEMA), "Run `make schema`."


def test_every_argument_and_output_is_described():
    for token, resource in SCHEMA["resources"].items():
        properties = [*resource["inputProperties"].items(), *resource["properties"].items()]
        assert [key for key, kind in properties if not kind.get("description")] == [], token


def test_a_generated_sdk_works_and_the_fleets_blocks_hold(project, sandbox):
    *_, allowed, blocked = sandbox.releases("al2023")
    project.write("nodeclass.yaml", f"format: 1\nblocked: [{{release: {blocked}, reason: Pods lose DNS}}]\n")
    project.run("pulumi", "package", "gen-sdk", "nodeclass", "--language", "python")
    # As pip would leave it. The SDK reads its own version there.
    project.write("sdk/python/pulumi_nodeclass_sdk.dist-info/METADATA", f"Version: {plugin_version()}\n")
    project.write("__main__.py", PROGRAM)
    project.configure("dev", {"unused": selecting("al2023@latest")})
    project.up("dev")
    arm64 = sandbox.release_image("al2023", allowed, architecture="arm64")
    outputs = project.outputs("dev")
    assert (outputs["release"], outputs["resolved"]["arm64"]) == (allowed, arm64)
    assert project.image_ids("dev", "general") == [arm64]
    assert "maxPods: 110\n" in project.read("manifests/dev/general.yaml")


def test_it_can_stand_in_for_the_version_that_a_state_asks_for(project):
    assert "is not a version" in project.nodeclass("install-plugin", "--as", "latest", code=2).stderr
    project.nodeclass("install-plugin", "--as", "0.0.1")
    listed = project.run("pulumi", "plugin", "ls", "--json").json
    assert {each["version"] for each in listed} == {"0.0.1", plugin_version()}


def test_the_installed_script_says_when_its_python_has_gone_or_a_person_runs_it(project):
    (script,) = Path(project.env["PULUMI_HOME"]).glob("plugins/resource-nodeclass-v*/pulumi-resource-nodeclass")
    assert "Pulumi starts" in project.run(script, code=1).stderr
    script.write_text(script.read_text().replace(str(Path(sys.executable).parent), "/gone"))
    done = subprocess.run([script, "127.0.0.1:1"], capture_output=True, text=True)
    assert (done.returncode, "nodeclass install-plugin" in done.stderr) == (1, True)


@pytest.mark.parametrize(
    ("name", "sdk", "code"),
    [
        ("default_0_2_0", "3.272.0", None),
        ("default", "3.142.0", "plugin-cannot-start"),
        ("mine", "4.0.0", "explicit-provider"),
    ],
)
def test_a_provider_stores_no_config_and_is_refused_where_checks_would_be_lost(monkeypatch, name, sdk, code):
    monkeypatch.setattr(server, "version", lambda _: sdk)
    offered = wire.written({"version": "0.2.0", "pins": "{}", "defaults": "hunter2"}, secret=["defaults"])
    request = proto.CheckRequest(urn=f"urn:pulumi:dev::nodes::pulumi:providers:nodeclass::{name}", news=offered)

    async def check():
        return await server.Server("").CheckConfig(request, None)

    answer = asyncio.run(check())
    assert [f"[{code}]" in failure.reason for failure in answer.failures] == ([True] if code else [])
    assert wire.read(answer.inputs) == ({} if code else {"version": "0.2.0"})
