"""SsmAlias on the real engine."""

import json
from pathlib import Path

import yaml

from nodeclass_provider.stored.publication import OWNER_TAG
from nodeclass_sandbox import ACCOUNT, BUILDER_ACCOUNT
from tests.components.publishing.parameters import NAME, tags, versions, writes
from tests.support.project import ROOT

FROZEN = Path(__file__).parent / "frozen" / "state-1.json"
ROLE = f"arn:aws:iam::{BUILDER_ACCOUNT}:role/publish"


def program(project, text):
    project.write("__main__.py", f"import pulumi\nfrom pulumi_nodeclass import *\n{text}\n")


def image_named(sandbox, name):
    return sandbox.client("ec2").describe_images(Filters=[{"Name": "name", "Values": [name]}])["Images"][0]["ImageId"]


def test_the_example_previews_before_the_parameter_exists_and_moves_only_staging(project, sandbox, ssm):
    old, new = (image_named(sandbox, f"worker-x86_64-{build}") for build in (2, 3))
    project.copy_from(ROOT / "examples" / "publisher")
    project.init("dev")
    assert old in project.preview("dev").text
    assert not writes(sandbox)
    project.up("dev")
    assert project.read("manifests/staging.yaml").count(f"id: {old}") == 1

    config = yaml.safe_load(project.read("Pulumi.dev.yaml"))
    config["config"] |= {"publisher:staging": "worker-x86_64-3"}
    project.write("Pulumi.dev.yaml", yaml.safe_dump(config))
    # Reading the parameter before the write must not decide what the consumers get after it.
    early = 'AmiSelection("early", ami_selector_terms=[{"ssmParameter": "/images/worker/amd64:staging"}])\n'
    project.write("__main__.py", project.read("__main__.py") + early)
    project.up("dev")
    assert project.outputs("dev") == {"staging": new, "prod": old, "version": 2}
    assert versions(ssm, "/images/worker/amd64") == [(old, ["prod"]), (new, ["staging"])]


def test_a_secret_name_in_another_account_survives_a_rename_and_an_outside_deletion(project, sandbox):
    image = sandbox.add_image("build", owner=BUILDER_ACCOUNT, region="eu-west-1")
    ssm = sandbox.client("ssm", BUILDER_ACCOUNT, "eu-west-1")
    secret = 'pulumi.Output.secret("/images/" + "hush")'
    arguments = f'parameter_name={secret}, image_id="{image}", region="eu-west-1", assume_role="{ROLE}"'
    project.configure("dev")
    program(project, f'SsmAlias("before", {arguments})')
    project.up("dev")

    program(project, f'pulumi.export("arn", SsmAlias("after", {arguments}).arn)')
    sandbox.calls.clear()
    project.up("dev")
    assert writes(sandbox) == ["AddTagsToResource"]
    state = json.dumps(project.state("dev"))
    assert image in state
    assert not [text for text in ("hush", "AKIA", "ASIA", project.env["AWS_SECRET_ACCESS_KEY"]) if text in state]

    ssm.delete_parameter(Name="/images/hush")
    project.up("dev", "--refresh")
    assert versions(ssm, "/images/hush") == [(image, [])]
    arn = project.pulumi("stack output", "dev", "arn", "--show-secrets").stdout.strip()
    assert arn == ssm.get_parameter(Name="/images/hush")["Parameter"]["ARN"]


def test_every_mistake_is_listed_in_one_preview(project, sandbox, images):
    pending = sandbox.add_image("unfinished", state="pending")
    project.configure("dev")
    program(
        project,
        f"""
SsmAlias("rules", parameter_name="/aws/x", image_id="{images[0]}", labels=[pulumi.Output.secret("1-" + "hush")])
SsmAlias("pending", parameter_name="/a", image_id="{pending}")
SsmAlias("mapped", parameter_name="/c", labels={{"prod": "{images[0]}", "next": "{pending}"}})
SsmAlias("empty", parameter_name="/d", labels=["prod"])
SsmAlias("one", parameter_name="/b", image_id="{images[0]}")
SsmAlias("two", parameter_name="b", image_id="{images[1]}")
""",
    )
    said = project.preview("dev", fails=True).text
    for text in (
        "rules: parameterName",
        "rules: labels[0]",
        "is pending",
        "/b in us-west-2",
        "used twice",
        "mapped: labels.next",
        "no-image-to-publish",
    ):
        assert text in said
    assert "hush" not in said


def test_a_preview_refuses_somebody_elses_parameter(project, sandbox, images):
    sandbox.put_parameter(NAME, images[0])
    project.configure("dev")
    program(project, f'SsmAlias("worker", parameter_name="{NAME}", image_id="{images[1]}")')
    assert "take it over with overwrite=True" in project.preview("dev", fails=True).text


def test_the_state_of_the_first_release_previews_unchanged_refreshes_and_destroys(project, sandbox, ssm):
    """The sample is what users' backends hold. If this fails, mend the code and leave the sample as it is."""
    image = sandbox.add_image("build", image_id="ami-0123456789abcdef0")
    content = {"Value": image, "Type": "String", "DataType": "aws:ec2:image", "Description": "Workers"}
    frozen = json.loads(FROZEN.read_text())
    alias = frozen["deployment"]["resources"][-1]
    marks = {"team": "images", OWNER_TAG: f"{alias['inputs']['owner']}-{alias['id']}"}
    sandbox.validation_delay = 0
    ssm.put_parameter(Name=NAME, **content, Tags=[{"Key": key, "Value": value} for key, value in marks.items()])
    ssm.label_parameter_version(Name=NAME, Labels=["prod"])

    project.configure("dev")
    project.pulumi("stack import", "dev", "--file", str(FROZEN))
    settings = f'parameter_name="{NAME}", labels=["prod"], description="Workers", tags={{"team": "images"}}'
    program(project, f'SsmAlias("worker", image_id="{image}", {settings})')
    project.configure("dev", **{"aws:allowedAccountIds": [ACCOUNT], "aws:useFipsEndpoint": True})
    project.pulumi("up", "dev", "--yes", "--expect-no-changes")
    project.pulumi("refresh", "dev", "--yes", "--skip-preview", "--expect-no-changes")
    assert tags(ssm) == marks

    # An image that is still to be built is an update in place, and AWS is asked nothing about it.
    unknown = 'ManifestFile("f", path="f", manifest="x").id'
    program(project, f'SsmAlias("worker", image_id={unknown}, {settings})')
    sandbox.calls.clear()
    steps = project.pulumi("preview", "dev", "--json").json["steps"]
    assert [step["op"] for step in steps if step["urn"] == alias["urn"]] == ["update"]
    assert not sandbox.calls

    project.destroy("dev")
    assert versions(ssm) == []


def test_a_class_that_read_the_parameter_early_does_not_hand_its_answer_to_those_that_wait(project, sandbox, images):
    arn = sandbox.put_parameter(NAME, images[0])
    program = f"""
import pulumi
from pulumi_nodeclass import AmiSelection, SsmAlias
AmiSelection("early", ami_selector_terms=[{{"ssmParameter": "{arn}"}}])
alias = SsmAlias("alias", parameter_name="{NAME}", image_id="{images[1]}", overwrite=True)
pulumi.export("waited", AmiSelection("waited", ami_selector_terms=[{{"ssmParameter": alias.reference}}]).image_ids)
"""
    project.write("__main__.py", program)
    project.configure("dev")
    project.up("dev")
    assert project.outputs("dev")["waited"] == {"amd64": images[1]}


def test_the_stacks_access_binds_the_writes_and_leaves_no_credential_in_state(project, sandbox, ssm, images):
    """The sandbox is its own proxy here, and the only way to the endpoint, where nothing listens."""
    program(project, f'SsmAlias("worker", parameter_name="{NAME}", image_id="{images[0]}")')
    keys = {"aws:accessKey": project.env["AWS_ACCESS_KEY_ID"], "aws:secretKey": "hunter2-key"}
    route = {"aws:httpProxy": sandbox.url.replace("//", "//me:hunter2-proxy@"), "aws:noProxy": "nothing.test"}
    project.env["AWS_ENDPOINT_URL"] = "http://127.0.0.1:1"

    project.configure("dev", **keys, **route, **{"aws:forbiddenAccountIds": [ACCOUNT]})
    assert "account-not-allowed" in project.up("dev", fails=True).text
    assert not writes(sandbox)

    project.configure("dev", **keys, **route)
    said = project.up("dev", "--diff").text
    assert versions(ssm) == [(images[0], [])]
    state = json.dumps(project.state("dev"))
    assert "hunter2" not in said + state
    assert "pulumi-python::default_nodeclass" in state
    project.destroy("dev")
    assert versions(ssm) == []
