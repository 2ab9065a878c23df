"""What a run writes, and refuses to, when something is wrong that no single setting shows."""

import json

import pytest
import yaml

from nodeclass_provider.stored.state_format import plain_selection
from nodeclass_provider.stored.turns import read_history
from tests.support.project import NETWORK, selecting

LATEST = selecting("al2023@latest")
SLOW = """
import asyncio, pulumi
from pulumi_nodeclass import NodeClass

GOOD, BAD = "al2023@latest", "al2023@v20200101"

def slowly(value):
    return pulumi.Output.from_input(asyncio.sleep(1.5, value))

def spec(alias, **more):
    return {"amiSelectorTerms": [{"alias": alias}], **more}
"""


@pytest.mark.parametrize(
    "classes",
    [
        "NodeClass('good', spec=spec(GOOD)); NodeClass('bad', spec=spec(BAD, role=slowly('r')))",
        "NodeClass('good', spec=spec(GOOD, role=slowly('r'))); NodeClass('bad', spec=spec(BAD))",
    ],
)
def test_no_class_is_delivered_while_one_fails_however_slow_its_outputs(project, classes):
    project.write("__main__.py", SLOW + classes)
    project.configure("dev")
    assert "bad: " in project.up("dev", fails=True).text
    assert not (project.path / "manifests").exists()


def test_a_mistake_in_an_output_stops_its_own_class_and_a_class_may_wait_for_another(project):
    first = "first = NodeClass('first', spec=spec('al2023@latest'))\n"
    project.write("__main__.py", f"{SLOW}{first}NodeClass('late', spec=spec(first.name.apply(lambda name: name)))")
    project.configure("dev")
    assert "late: " in project.up("dev", fails=True).text
    assert [file.name for file in (project.path / "manifests/dev").glob("*.yaml")] == ["first.yaml"]


def test_a_secret_is_not_written_to_a_file_or_printed(project):
    project.configure("dev", {"a": LATEST, "b": LATEST})
    project.pulumi("config set", "dev", "--secret", "--path", "nodeclass:classes.a.spec.userData", "#!/bin/sh\nhunter2")
    refused = project.up("dev", fails=True)
    assert ("plaintext-secret" in refused.codes, "a: its manifest file" in refused.text) == (True, True)
    assert not (project.path / "manifests").exists()

    project.pulumi(
        "config set", "dev", "--secret", "--path", "nodeclass:classes.b.spec.amiSelectorTerms[0].alias", "S3CR3T@x"
    )
    for said in (
        project.preview("dev", fails=True),
        project.nodeclass("review", "-s", "dev", code=1),
        project.nodeclass("status", code=1),
    ):
        assert "b: spec.amiSelectorTerms[0].alias" in said.text
        assert not any(word in said.text.lower() for word in ("s3cr3t", "hunter2"))


def test_a_secret_from_elsewhere_than_the_stacks_file_is_not_printed(project):
    project.configure("dev", {"a": LATEST}, manifestDir=None)
    plain = project.read("Pulumi.dev.yaml")
    project.pulumi("config set", "dev", "--secret", "--path", "nodeclass:classes.a.keyName", "hunter2")
    (project.path / "Pulumi.dev.yaml").rename(project.path / "other.yaml")
    project.write("Pulumi.dev.yaml", plain)
    real = project.run("sh", "-c", "command -v pulumi").stdout.strip()
    project.write(
        "bin/pulumi",
        f'#!/bin/sh\ncase $1 in config|preview) set -- "$@" --config-file=other.yaml;; esac\nexec {real} "$@"\n',
    )
    (project.path / "bin/pulumi").chmod(0o755)
    said = project.nodeclass(
        "review", "-s", "dev", code=1, env={"PATH": f"{project.path / 'bin'}:{project.env['PATH']}"}
    )
    assert "a: keyName" in said.text
    assert "hunter2" not in said.text


def test_a_manifest_is_never_its_own_source_or_another_classs(mocked, tmp_path):
    manifest = {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": "a"}}
    (tmp_path / "a.yaml").write_text(json.dumps(manifest | {"spec": NETWORK | LATEST["spec"]}))
    config = {"aws:region": "us-west-2", "nodeclass:kubernetesVersion": "1.33", "nodeclass:manifestDir": "."}
    own = {"a": {"fromFile": "./a.yaml"}}
    others = {"b": {"fromFile": "a.yaml", "metadata": {"name": "b"}}, "a": selecting("al2023@latest", spec=NETWORK)}
    for classes in (own, others):
        assert "[source-is-output]" in mocked("from_config()", config | {"nodeclass:classes": classes}).error


def test_a_renamed_key_keeps_its_history_and_does_not_leave_its_pin(project, sandbox):
    *_, old, _ = sandbox.releases("al2023")
    project.configure("dev", {"c00": LATEST})
    project.up("dev")
    project.nodeclass("pin", "-s", "dev", "--release", old)
    project.configure("dev", {"workers": LATEST | {"metadata": {"name": "c00"}}})
    assert "pin-left-behind" in project.up("dev", fails=True).codes

    project.write("Pulumi.dev.yaml", project.read("Pulumi.dev.yaml").replace("    c00:\n", "    workers:\n"))
    (change,) = project.report("review", "-s", "dev", "--fail-on", "downgrade", code=3).values()
    assert (change["name"], change["change"]) == ("workers", "downgrade")
    said = project.up("dev").text
    assert "this replaces nodes" in said
    assert "deleted" not in said
    assert len(read_history(plain_selection(project.resources("dev", "AmiSelection")["workers"]["outputs"])).turns) == 2


IN_A_TEAM = """
from pulumi import Alias, ComponentResource, ResourceOptions
from pulumi_nodeclass import NodeClass

def team(name, *aliases):
    return ComponentResource("test:index:Team", name, None, ResourceOptions(aliases=list(aliases)))

def declare(name, parent=None, *aliases):
    spec, options = {"amiSelectorTerms": [{"alias": "al2023@latest"}]}, ResourceOptions(parent, aliases=list(aliases))
    NodeClass(name, spec=spec, metadata={"name": "c00"}, opts=options)
"""
RENAMES = {
    "in config": None,
    "to another parent": ("declare('c00')", "declare('workers', team('team'), Alias(name='c00', parent=None))"),
    "with its parent": ("declare('c00s', team('c00'))", "declare('workers', team('worker', Alias(name='c00')))"),
}


@pytest.mark.parametrize("programs", RENAMES.values(), ids=RENAMES)
def test_a_rename_survives_an_update_that_renamed_only_the_component(project, sandbox, programs):
    def update(step, key, *, fails=False):
        if programs:
            project.write("__main__.py", IN_A_TEAM + programs[step])
        classes = {} if programs else {key: LATEST | {"metadata": {"name": "c00"}}}
        project.configure("dev", classes, defaults={"spec": NETWORK} | ({"keyName": "missing"} if fails else {}))
        return project.up("dev", fails=fails)

    update(0, "c00")
    (before,) = project.resources("dev", "AmiSelection").values()
    sandbox.latency = 1  # The component is stored while AWS is asked for the key.
    update(1, "workers", fails=True)
    assert list(project.resources("dev", "NodeClass")) == ["workers"]

    sandbox.latency = 0
    assert "deleted" not in update(1, "workers").text
    assert project.resources("dev", "AmiSelection")["workers"]["created"] == before["created"]
    assert project.manifest("dev", "c00")


def test_a_new_class_is_held_against_the_dump_that_it_starts_from(project, sandbox):
    release = sandbox.releases("al2023")[-1]
    requirements = [{"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]}]
    status = {"amis": [{"id": sandbox.release_image("al2023", release), "requirements": requirements}]}
    for name in ("same", "tagged"):
        dump = {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": name}}
        project.write(f"{name}.yaml", yaml.safe_dump(dump | {"spec": NETWORK | LATEST["spec"], "status": status}))
    classes = {
        "same": {"fromFile": "same.yaml"},
        "tagged": {"fromFile": "tagged.yaml", "spec": {"tags": {"a": "b"}}},
        "new": LATEST,
    }
    project.configure("dev", classes, defaults={"spec": NETWORK, "variant": "standard"})
    found = project.report("review", "-s", "dev")
    assert (found["same"]["fields"], found["tagged"]["fields"]) == (["emit"], ["emit", "tags"])
    assert found["tagged"]["replacesNodes"] == "yes"
    assert [each["code"] for each in found["new"]["findings"]] == ["not-compared"]


def test_an_architecture_whose_images_are_gone_is_not_dropped(project, sandbox):
    sandbox.add_image("golden-x86")
    arm = sandbox.add_image("golden-arm", architecture="arm64")
    project.configure("dev", {"a": selecting({"name": "golden-*"}, family="AL2023")})
    project.up("dev")
    sandbox.remove_image(arm)
    assert "architecture-missing" in project.up("dev", fails=True).codes
