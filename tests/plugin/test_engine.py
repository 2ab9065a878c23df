"""The plugin under the real engine. conformance/tests/plugin has TypeScript, YAML and a cluster."""

import json
import re
import shutil
from pathlib import Path

import pytest

from pulumi_nodeclass._plugin.package import SCHEMA
from tests.engine.test_frozen_state import seed
from tests.support.project import selecting
from tests.support.remote import ALL_CLASSES, REMOTE, changes, failed_up, files

CLASS_OUTPUTS = SCHEMA["resources"]["nodeclass:index:NodeClass"]["properties"]
SPEC = {"kubelet": {"maxPods": 110}, "cpuOptions": {"threadsPerCore": 1, "coreCount": 2}, "tags": {"b": "1", "a": "2"}}
IN_PYTHON = f"""
import pulumi
from pulumi_nodeclass import *
from_config()
group = pulumi.ComponentResource("my:index:Group", "group")
images = AmiSelection("images", ami_selector_terms=[{{"alias": "al2023@latest"}}], architectures=["amd64"])
spec = {{"amiSelectorTerms": images.ami_selector_terms, "amiFamily": images.ami_family, **{SPEC}}}
coded = NodeClass("coded", spec=spec, opts=pulumi.ResourceOptions(parent=group))
ManifestFile("pool", path="manifests/pool.yaml", manifest={{"kind": "NodePool", "metadata": {{"name": coded.name}}}})
SsmAlias("alias", parameter_name="/golden", image_id=images.image_ids["amd64"], labels=["prod"])
"""
IN_PLUGIN = f"""{ALL_CLASSES}
group = pulumi.ComponentResource("my:index:Group", "group")
images = remote("AmiSelection", "images", "amiFamily", "imageIds", **terms(), architectures=["amd64"])
spec = {{"amiSelectorTerms": images.amiSelectorTerms, "amiFamily": images.amiFamily, **{SPEC}}}
coded = remote("NodeClass", "coded", "name", spec=spec, opts=ResourceOptions(parent=group))
pool = {{"kind": "NodePool", "metadata": {{"name": coded.name}}}}
remote("ManifestFile", "pool", path="manifests/pool.yaml", manifest=pool)
remote("SsmAlias", "alias", parameterName="/golden", imageId=images.imageIds["amd64"], labels=["prod"])
"""


def histories(project):
    found = project.resources("dev", "AmiSelection")
    return {name: (each["outputs"]["deployedAt"], each["outputs"]["history"]) for name, each in found.items()}


def test_a_stack_moves_to_the_plugin_and_back_with_its_files_and_history(project, sandbox):
    old = sandbox.releases("al2023")[-1]
    project.write("__main__.py", IN_PYTHON)
    project.configure("dev", {"general": selecting("al2023@latest", keyName="ops")})
    project.up("dev")
    new = sandbox.publish_release("al2023")
    project.up("dev")
    written, history = files(project), histories(project)
    parameter = sandbox.client("ssm").get_parameter(Name="/golden")["Parameter"]

    project.write("__main__.py", IN_PLUGIN)
    assert changes(project, "dev") == {"create NodeClasses all"}
    project.up("dev")
    assert (files(project), histories(project)) == (written, history)
    assert "pulumi-python" not in json.dumps([each["type"] for each in project.state("dev")["deployment"]["resources"]])
    assert project.outputs("dev")["nodeClasses"]["general"]["release"] == new

    # From state alone. The class that takes its terms from the selection follows that one's pin.
    project.nodeclass("rollback", "--stack", "dev", "general", "images")
    assert project.pinned("dev") == {"general": old, "images": old}
    review = project.report("review", "--stack", "dev")
    assert {name: found["new"]["release"] for name, found in review.items()} == dict.fromkeys(history, old)
    assert "this replaces nodes" in project.up("dev").text
    assert sandbox.release_image("al2023", old) in project.image_ids("dev", "general")
    assert sandbox.client("ssm").get_parameter(Name="/golden")["Parameter"]["Version"] == parameter["Version"] + 1
    (provider,) = project.resources("dev", "nodeclass").values()
    assert provider.get("inputs", {}).keys() <= {"version", "__internal"}

    written, history = files(project), histories(project)
    project.write("__main__.py", IN_PYTHON)
    project.up("dev")
    assert (files(project), histories(project)) == (written, history)
    project.destroy("dev")
    assert files(project) == {}


def test_fifty_classes_that_arrive_one_by_one_share_their_look_ups_and_their_pins(project, sandbox):
    image = sandbox.release_image("al2023", sandbox.releases("al2023")[-1])
    for index in range(50):
        sandbox.put_parameter(f"/images/{index}", image)
    each = "spec={'amiFamily': 'AL2023', 'amiSelectorTerms': [{'ssmParameter': f'/images/{n}'}]}, keyName='ops'"
    project.write("__main__.py", f"{REMOTE}for n in range(50):\n    remote('NodeClass', f'c{{n}}', {each})\n")
    project.configure("dev", manifestDir=None, pins={"c7x": {"format": 1}})
    sandbox.calls.clear()
    said = project.pulumi("preview", "dev", "--parallel=64").text
    assert "101 to create" in said
    assert len(sandbox.calls) <= 12
    assert "nodeclass:pins.c7x: no class has this name" in said


def test_what_a_failing_run_writes(project, sandbox):
    good, blocked = selecting("al2023@latest"), sandbox.releases("al2023")[-2]
    project.write("nodeclass.yaml", f"format: 1\nblocked: [{{release: {blocked}, reason: Pods lose DNS}}]\n")
    project.configure("dev", {"good": good, "typo": selecting("al2024@latest"), "old": selecting(f"al2023@{blocked}")})
    coded = {"keyed": {**good, "keyName": "nope"}, "twin": {**good, "metadata": {"name": "good"}}}
    project.write("__main__.py", f"{REMOTE}remote('NodeClasses', 'all', classes={coded})")
    said = failed_up(project, "dev").text.partition("Diagnostics:")[2]
    for mistake in ("typo: spec.amiSelectorTerms[0].alias: ", "keyed: keyName: ", "[used-twice]"):
        assert said.count(mistake) == 1, said
    assert "Pods lose DNS" in said
    assert files(project) == {}

    # The second class cannot arrive before the first is delivered, and is still checked against it.
    project.configure("dev")
    first = "first = remote('NodeClass', 'first', 'name', spec=terms())\n"
    project.write(
        "__main__.py", f"{REMOTE}{first}remote('NodeClass', 'b', spec=terms(), metadata={{'name': first.name}})"
    )
    assert "used-twice" in failed_up(project, "dev").codes
    written = files(project)
    assert list(project.resources("dev", "AmiSelection")) == ["first"]

    # A class that fails is not one that has gone, however the program takes the error.
    project.write("__main__.py", f"{REMOTE}remote('NodeClass', 'first', spec=terms(), keyname='ops')")
    assert "Did you mean 'keyName'?" in failed_up(project, "dev", "--continue-on-error").text
    assert files(project) == written


def test_secrets_unknowns_and_options(project, sandbox):
    project.write(
        "__main__.py",
        f"""{REMOTE}
first = remote("AmiSelection", "first", "deployedAt", **terms())
outputs = {list(CLASS_OUTPUTS)}
options = ResourceOptions(protect=True, retain_on_delete=True, custom_timeouts=pulumi.CustomTimeouts(create="7m"))
spec = terms(userData=Output.secret("#!/bin/sh\\necho hunter2"), tags={{"at": first.deployedAt}})
built = remote("NodeClass", "built", *outputs, spec=spec, manifestDir="out", opts=options)
for key in outputs:
    pulumi.export(key, getattr(built, key))
""",
    )
    project.configure("dev", allowPlaintextSecrets=True)
    project.pulumi("config set", "dev", "--secret", "--path", "nodeclass:defaults.spec.tags.token", "swordfish")
    preview = project.preview("dev").text
    shown = dict(re.findall(r"(?m)^ +(\w+) *: (.*)", preview.rpartition("--outputs:--")[2]))
    assert shown["release"] == f'"{sandbox.releases("al2023")[-1]}"'
    assert shown["manifestYaml"] in ("output<string>", "[unknown]", "[secret]")
    assert shown["deployedAt"] in ("output<string>", "[unknown]")

    said = project.up("dev").text + project.refresh("dev").text
    assert "hunter2" in project.read("out/built.yaml") and "swordfish" in project.read("out/built.yaml")
    everything = preview + said + json.dumps(project.state("dev"))
    assert "hunter2" not in everything and "swordfish" not in everything
    outputs = project.outputs("dev")
    assert outputs.keys() == CLASS_OUTPUTS.keys()
    assert {key for key, value in outputs.items() if value == "[secret]"} == {"manifest", "manifestYaml"}
    file = project.resources("dev", "ManifestFile")["built"]
    assert (file["protect"], file["retainOnDelete"], file["customTimeouts"]) == (True, True, {"create": 420})
    assert project.resources("dev", "AmiSelection")["first"]["urn"] in file["dependencies"]
    assert file["inputs"]["format"] == file["outputs"]["format"] == 2


@pytest.mark.quick
def test_the_frozen_state_previews_with_no_change_rolls_back_refreshes_and_destroys(project, sandbox):
    """Never regenerate the sample: add a new one. It is a project after two updates, with a secret."""
    seed(sandbox)
    shutil.copytree(Path(__file__).parent / "frozen/format-1", project.path, dirs_exist_ok=True)
    project.init("prod")
    project.pulumi("stack import", "prod", "--file", "state.json")
    assert changes(project, "prod") == set()
    rollback = project.report("rollback", "--stack", "prod", "--dry-run")
    assert {name: found["new"]["release"] for name, found in rollback.items()} == dict.fromkeys(
        ("coded", "general"), "v20260301"
    )
    project.refresh("prod")
    assert [len(each["outputs"]["history"]) for each in project.resources("prod", "AmiSelection").values()] == [1, 1]
    project.destroy("prod")
    assert files(project) == {}
