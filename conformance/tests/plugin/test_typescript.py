import json
import re

from tests.support.project import ROOT
from tests.support.remote import files

SDK = json.loads((ROOT / "examples/typescript/package.json").read_text())["dependencies"]["@pulumi/pulumi"]
START = """
import * as pulumi from "@pulumi/pulumi";
import * as nodeclass from "@pulumi/nodeclass";
const amiSelectorTerms = [{ alias: "al2023@latest" }];
"""
STACK_FRAME = re.compile(r"\.(py|js|ts)\"?(:|, line )[0-9]+")


def compiled(project, source=None, code=0):
    if source:
        project.write("index.ts", START + source)
    return project.run("node_modules/.bin/tsc", code=code).stdout


def test_the_example_writes_pythons_bytes_and_every_command_works_on_it(typescript, python_writes, sandbox, judged):
    project, old = typescript, sandbox.releases("al2023")[-1]
    compiled(project)
    assert "warning" not in project.up("dev").text
    first = files(project)
    assert len(first) == 6
    assert first == python_writes("typescript")

    new = sandbox.publish_release("al2023")
    project.nodeclass("pin", "--stack", "dev")
    assert project.pinned("dev") == {"general": new, "gpu": new}
    review = project.report("review", "--stack", "dev")
    assert {name: (found["old"]["release"], found["new"]["release"]) for name, found in review.items()} == {
        "general": (old, new),
        "gpu": (old, new),
    }
    project.nodeclass("render", "--stack", "dev", "--check", code=3)
    project.nodeclass("render", "--stack", "dev")
    rendered = files(project)
    assert "this replaces nodes" in project.up("dev").text
    assert files(project) == rendered != first

    project.nodeclass("rollback", "--stack", "dev")
    assert project.pinned("dev") == {"general": old, "gpu": old}
    project.up("dev")
    assert project.outputs("dev")["nodeClasses"]["general"]["release"] == old
    assert files(project) == first
    assert project.report("status", "--stack", "dev").keys() == {"general", "gpu"}
    project.destroy("dev")
    assert files(project) == {}
    judged("Pulumi's Node SDK: stories", SDK, 1)


def test_mistakes_name_the_property_and_show_no_stack(typescript, judged):
    project = typescript
    said = compiled(project, 'new nodeclass.NodeClass("a", { variant: "gpu" });', code=2)
    assert "Type '\"gpu\"' is not assignable" in said

    compiled(project, 'new nodeclass.NodeClass("a", { spec: { amiSelectorTerms }, minimumAge: "soon" });')
    said = project.up("dev", fails=True).text
    assert "a: minimumAge: " in said
    assert not STACK_FRAME.search(said), said

    compiled(project, 'new nodeclass.NodeClasses("all");')
    project.write("manifests/general.yaml", "kind: Mine\n")
    ran = project.up("dev", fails=True)
    assert "manifest-foreign" in ran.codes
    assert not STACK_FRAME.search(ran.text), ran.text
    judged("Pulumi's Node SDK: stories", SDK, 1)


def test_fifty_classes_share_their_look_ups(typescript, sandbox, judged):
    image = sandbox.release_image("al2023", sandbox.releases("al2023")[-1])
    for index in range(50):
        sandbox.put_parameter(f"/images/{index}", image)
    each = '{ keyName: "ops", spec: { amiFamily: "AL2023", amiSelectorTerms: [{ ssmParameter: `/images/${n}` }] } }'
    compiled(typescript, f"for (let n = 0; n < 50; n++) new nodeclass.NodeClass(`c${{n}}`, {each});")
    sandbox.calls.clear()
    assert "151 to create" in typescript.pulumi("preview", "dev").text
    assert len(sandbox.calls) <= 12
    judged("Pulumi's Node SDK: stories", SDK, 1)


def test_secrets_transforms_and_a_rename(typescript, judged):
    project = typescript
    source = """
    const keep: pulumi.ResourceTransform = ({ props, opts }) => ({ props, opts: { ...opts, retainOnDelete: true } });
    const images = new nodeclass.AmiSelection("images", { amiSelectorTerms }, { protect: true, transforms: [keep] });
    const userData = pulumi.secret("#!/bin/sh\\necho hunter2");
    const spec = { amiSelectorTerms: images.amiSelectorTerms, amiFamily: "AL2023" as const, userData };
    const built = new nodeclass.NodeClass("NAME", { spec, metadata: { name: "x" } }, { OPTIONS });
    export const { release, manifestYaml, deployedAt } = built;
    const cluster = { region: "us-west-2", kubernetesVersion: "1.33" };
    export const resolved = nodeclass.resolveOutput({ amiSelectorTerms, ...cluster });
    """
    compiled(project, source.replace("NAME", "first").replace("OPTIONS", ""))
    project.pulumi("config set", "dev", "nodeclass:allowPlaintextSecrets", "true")
    project.pulumi("config set", "dev", "--secret", "--path", "nodeclass:defaults.spec.tags.token", "swordfish")
    everything = project.up("dev").text + json.dumps(project.state("dev"))
    assert "hunter2" not in everything and "swordfish" not in everything
    outputs = project.outputs("dev")
    assert (outputs["manifestYaml"], outputs["release"]) == ("[secret]", outputs["resolved"]["release"])
    images = project.resources("dev", "AmiSelection")["images"]
    assert images["protect"] and images["retainOnDelete"]

    compiled(project, source.replace("NAME", "second").replace("OPTIONS", 'aliases: [{ name: "first" }]'))
    assert "delete" not in project.up("dev").text
    assert project.outputs("dev")["deployedAt"] == outputs["deployedAt"]
    judged("Pulumi's Node SDK: stories", SDK, 1)
