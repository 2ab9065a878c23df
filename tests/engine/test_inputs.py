"""Outputs, unknowns and secrets as arguments, and the account that is asked."""

import json

from nodeclass_provider.stored.state_format import plain_selection
from nodeclass_sandbox import PROD_ACCOUNT
from tests.support.project import selecting

LATE_AND_SECRET = """
import pulumi
from pulumi.dynamic import CreateResult, Resource, ResourceProvider
from pulumi_nodeclass import AmiSelection, NodeClass

class Maker(ResourceProvider):
    def create(self, props):
        return CreateResult("id", {"role": "made-role", "alias": "bottlerocket@latest", "pods": 110})

class Made(Resource):
    pass

made = Made(Maker(), "made", {"role": None, "alias": None, "pods": None})
late = AmiSelection("late", ami_selector_terms=[{"alias": made.alias}])
partly = NodeClass("partly", spec={
    "amiSelectorTerms": [{"alias": "al2023@v20260714"}], "role": made.role, "kubelet": {"maxPods": made.pods},
})
NodeClass("hidden", spec={
    "amiSelectorTerms": [{"alias": pulumi.Output.from_input("al2023@v20240625")}],
    "userData": pulumi.Output.secret("#!/bin/sh\\necho " + "hunter" + "2"),
})
pulumi.export("partly", {"path": partly.manifest_path, "role": partly.manifest["spec"]["role"]})
pulumi.export("late", {"terms": late.ami_selector_terms, "family": late.ami_family, "since": late.deployed_at})
"""


def test_unknown_and_secret_inputs(project, sandbox):
    project.write("__main__.py", LATE_AND_SECRET)
    project.configure("dev", allowPlaintextSecrets=True)
    images = [sandbox.release_image("al2023", release) for release in ("v20260714", "v20240625")]

    preview = project.preview("dev").text
    assert all(image_id in preview for image_id in images)
    assert "bottlerocket" not in json.dumps([call.params for call in sandbox.calls])
    review = project.nodeclass("review", "--stack", "dev", "--format", "json").stdout
    unknown = {found["name"]: found["unknown"] for found in json.loads(review)["classes"]}
    assert unknown == {
        "hidden": [],
        "late": ["spec.amiSelectorTerms[0].alias"],
        "partly": ["spec.role", "spec.kubelet.maxPods"],
    }

    up = project.up("dev", "--diff").text
    assert "    maxPods: 110\n  role: made-role\n" in project.read("manifests/dev/partly.yaml")
    assert "hunter2" in project.read("manifests/dev/hidden.yaml")
    assert (project.path / "manifests/dev/hidden.yaml").stat().st_mode & 0o077 == 0
    late, partly = map(project.outputs("dev").get, ("late", "partly"))
    assert partly == {"path": "manifests/dev/partly.yaml", "role": "made-role"}
    assert (late["family"], len(late["terms"]), late["since"][-1]) == ("Bottlerocket", 2, "Z")

    state = project.state("dev")
    (file,) = [r for r in state["deployment"]["resources"] if r["urn"].endswith("ManifestFile::partly")]
    assert any(urn.endswith("::made") for urn in file["dependencies"])
    assert images[1] in json.dumps(state)

    project.write("__main__.py", LATE_AND_SECRET.replace('"2"', '"3"'))
    changed = project.nodeclass("review", "--stack", "dev").text
    assert "Nodes will be replaced: userData changes." in changed
    assert not any("hunter" in text for text in (preview, review, up, changed, json.dumps(state)))


def test_a_secret_that_is_at_fault_is_not_printed(project):
    program = "import pulumi, pulumi_nodeclass as n\n"
    program += "n.AmiSelection('a', ami_selector_terms=[{'alias': pulumi.Output.secret('hunter' + '2')}])\n"
    project.write("__main__.py", program)
    project.configure("dev")
    said = project.preview("dev", fails=True).text
    assert "spec.amiSelectorTerms[0].alias: " in said
    assert "[invalid-value]" in said
    assert "hunter2" not in said


def test_the_stacks_role_and_region_win_over_the_shells(project, sandbox):
    image = sandbox.add_image("prod-only", owner=PROD_ACCOUNT, region="eu-west-1")
    role = {"aws:assumeRoles": [{"roleArn": f"arn:aws:iam::{PROD_ACCOUNT}:role/deploy", "sessionName": "ci"}]}
    project.configure(
        "dev",
        {"a": selecting({"name": "prod-only"}, family="Custom")},
        region="eu-west-1",
        allowPlaintextSecrets=True,
        **role,
    )
    project.pulumi("config set", "dev", "--secret", "--path", "nodeclass:classes.a.spec.userData", "hunter2")
    assert "hunter2" not in project.up("dev", "--diff").text
    assert project.image_ids("dev", "a") == [image]

    sandbox.update_image(image, state="disabled")
    project.refresh("dev")
    state = project.pulumi("stack export", "dev").stdout
    recorded = plain_selection(project.resources("dev", "AmiSelection")["a"]["outputs"])
    assert (recorded["context"]["account"], recorded["context"]["region"]) == (PROD_ACCOUNT, "eu-west-1")
    assert recorded["health"] == {"amd64": "disabled"}
    assert "hunter2" not in state


def test_keys_in_stack_config_are_used_and_stay_out_of_state(project, sandbox, tmp_path):
    prod = sandbox.env(tmp_path, account=PROD_ACCOUNT)
    keys = {"aws:accessKey": prod["AWS_ACCESS_KEY_ID"], "aws:secretKey": prod["AWS_SECRET_ACCESS_KEY"]}
    image = sandbox.add_image("prod-only", owner=PROD_ACCOUNT)
    project.configure("dev", {"a": selecting({"id": image}, family="Custom")}, **keys)
    project.up("dev")
    # The provider's process has only the shell's credentials, to which the image would look gone.
    assert f"this resource belongs to {PROD_ACCOUNT}" in project.refresh("dev").text
    state = project.pulumi("stack export", "dev", "--show-secrets").stdout
    assert not any(text in state for text in (*keys.values(), '"health"'))
