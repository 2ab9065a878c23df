"""Staging floats, production is pinned, and a release travels between them: on the real engine."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from nodeclass_sandbox import BUILDER_ACCOUNT, PROD_ACCOUNT
from tests.support.project import ROOT, selecting

LATEST = selecting("al2023@latest", variant="standard")


def pins(project, stack="prod"):
    return yaml.safe_load(project.read(f"Pulumi.{stack}.yaml"))["config"].get("nodeclass:pins")


def promote(project, *arguments, **options):
    return project.nodeclass("promote", "--from", "staging", "--to", "prod", *arguments, **options)


def test_the_demo_tells_the_story_and_leaves_the_checkout_alone(tool, sandbox):
    tool("pulumi")
    files = {file: file.read_bytes() for file in ROOT.glob("Pulumi.*")}
    program = "from nodeclass_sandbox.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "demo"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    shown = {part.partition("\n")[0]: part for part in done.stdout.split("\n$ ")}
    old, new = sandbox.releases("al2023")[-1], shown["nodeclass-sandbox publish al2023"].split()[-1]

    assert f"id: {sandbox.release_image('al2023', old)}" in shown["cat manifests/staging/general.yaml"]
    assert f'"{old}" => "{new}"' in shown["pulumi preview --stack staging --diff"]
    assert shown["pulumi preview --stack prod --diff"].split()[-3:] == ["Resources:", "7", "unchanged"]
    assert f"general: upgrade, v20260714 to {new}" in shown["nodeclass review --stack prod"]
    assert f"CVE-2099-{new[1:]} fixed" in " ".join(shown["nodeclass review --stack prod"].split())
    assert f"{new} => v20260714" in shown["pulumi up --stack prod --yes --skip-preview"]
    assert {file: file.read_bytes() for file in ROOT.glob("Pulumi.*")} == files
    assert not (ROOT / "manifests").exists()


@pytest.mark.quick
@pytest.mark.plain_processes
def test_promotion_takes_what_was_deployed_and_rollback_goes_back_one_step(project, sandbox):
    *_, first, second, third = sandbox.releases("al2023")
    steady = selecting("bottlerocket@latest", variant="standard")
    project.configure("staging", {"general": LATEST})
    project.configure("prod", {"general": LATEST, "steady": steady}, requirePins=True)
    assert "staging has not deployed any images" in promote(project, code=1).stderr
    assert "run `nodeclass pin --stack prod general`" in project.up("prod", fails=True).text

    sandbox.recommend("al2023", first)
    project.nodeclass("pin", "--stack", "prod")
    project.up("prod")
    sandbox.recommend("al2023", second)
    project.up("staging")
    sandbox.recommend("al2023", third)

    before = project.read("Pulumi.prod.yaml")
    assert f"staging has run {second} for less than 3d" in promote(project, "--min-soak", "3d", code=1).stderr
    assert "left as it is" in promote(project, "--min-soak", "3d", "--only-soaked").stderr
    assert "Dry run" in promote(project, "--dry-run").stdout
    assert project.read("Pulumi.prod.yaml") == before

    project.pulumi("stack select", "staging")
    assert "staging has not deployed them: steady" in promote(project, "--min-soak", "1s").stderr
    assert pins(project)["general"]["release"] == second
    assert project.run("pulumi", "stack", "--show-name").stdout.strip() == "staging"
    project.up("prod")
    assert project.image_ids("prod", "general") == project.image_ids("staging", "general")

    steady_pin = pins(project)["steady"]
    assert project.nodeclass("rollback", "--stack", "prod").codes == {"advisory-returns"}
    assert "Nothing to change" in project.nodeclass("rollback", "--stack", "prod").stdout
    assert (pins(project)["general"]["release"], pins(project)["steady"]) == (first, steady_pin)
    gate = project.nodeclass("review", "--stack", "prod", "--fail-on", "downgrade,owner-change", code=3)
    assert f"general: downgrade, {second} to {first}" in gate.stdout
    assert "because of --fail-on downgrade" in gate.stderr


def test_a_withdrawn_release_shows_as_a_downgrade_and_is_not_promoted(project, sandbox):
    *_, good, bad = sandbox.releases("al2023")
    project.configure("staging", {"general": LATEST})
    project.configure("prod", {"general": LATEST})
    project.up("staging")
    sandbox.recommend("al2023", good)
    (change,) = project.nodeclass("review", "--stack", "staging", "--format", "json").json["classes"]
    assert (change["change"], change["new"]["release"], change["replacesNodes"]) == ("downgrade", good, "yes")

    assert "--allow not-recommended" in promote(project, code=1).stderr
    assert pins(project) is None
    promote(project, "--force")
    assert pins(project)["general"]["release"] == bad


def test_promotion_between_two_regions_and_two_accounts(project, sandbox):
    shared = {"owner": BUILDER_ACCOUNT, "shared_with": [PROD_ACCOUNT, "123456789012"]}
    original = sandbox.add_image("private-7", **shared)
    copy = sandbox.add_image("private-7-east", region="us-east-1", copied_from=(original, "us-west-2"), **shared)
    sandbox.add_image("private-8-east", region="us-east-1", age_days=1, **shared)
    classes = {"eks": LATEST, "private": selecting({"name": "private-*", "owner": BUILDER_ACCOUNT}, family="AL2023")}
    role = {"aws:assumeRole": {"roleArn": f"arn:aws:iam::{PROD_ACCOUNT}:role/deploy"}}
    project.configure("staging", classes)
    project.configure("prod", classes, region="us-east-1", **role)
    release = sandbox.publish_release("al2023", regions=["us-west-2"])
    project.up("staging")

    # The private class could move, but all classes move or none.
    said = promote(project, code=1).stderr
    assert f"al2023@{release} for Kubernetes 1.33 in us-east-1" in said
    assert pins(project) is None

    sandbox.publish_release("al2023", release, regions=["us-east-1"])
    sandbox.calls.clear()
    promote(project)
    assert {(call.account, call.region) for call in sandbox.calls if call.service != "sts"} == {
        (PROD_ACCOUNT, "us-east-1")
    }
    project.up("prod")
    assert project.image_ids("prod", "private") == [copy]
    assert project.image_ids("prod", "eks")[0] == sandbox.release_image("al2023", release, region="us-east-1")


def test_a_parameter_that_moves_after_the_preview_moves_only_what_floats(project, sandbox):
    program = "from pulumi_nodeclass import *\nterms = [{'ssmParameter': '/golden'}]\n"
    program += (
        "for name in ('pinned', 'floating'): NodeClass(name, spec={'amiFamily': 'AL2023', 'amiSelectorTerms': terms})\n"
    )
    program += "import pulumi; pulumi.export('bare', AmiSelection('bare', ami_selector_terms=terms).image_ids)\n"
    project.write("__main__.py", program)
    project.configure("prod")
    old, new = sandbox.add_image("golden-old"), sandbox.add_image("golden-new")
    sandbox.put_parameter("/golden", old)
    project.nodeclass("pin", "--stack", "prod", "pinned", "bare")
    assert "floating: not pinned, so `pulumi up` may take other images" in project.preview("prod").text

    sandbox.put_parameter("/golden", new)
    project.up("prod")
    assert (project.image_ids("prod", "pinned"), project.outputs("prod")["bare"]) == ([old], {"amd64": old})
    assert project.image_ids("prod", "floating") == [new]


def test_two_commands_at_once_pin_a_config_that_powershell_saved(project, sandbox):
    project.init("prod")
    typed = (
        project.read("Pulumi.prod.yaml")
        + """config:
  aws:region: us-west-2   # keep me
  nodeclass:kubernetesVersion: 1.33
  nodeclass:manifestDir: manifests/prod
  nodeclass:requirePins: yes
  nodeclass:defaults: {waive: [incomplete-spec]}
  nodeclass:classes:
    first: &usual
      spec: {amiSelectorTerms: [{alias: " AL2023@Latest"}]}
      minimumAge: 1w
      architectures: [x86_64]
    second:
      <<: *usual
      architectures: [aarch64]
"""
    )
    typed = typed.replace("\n", "\r\n")
    (file := project.path / "Pulumi.prod.yaml").write_bytes(typed.encode("utf-8-sig"))
    names = ("first", "second")
    with ThreadPoolExecutor() as threads:
        runs = list(threads.map(lambda name: project.nodeclass("pin", "--stack", "prod", name, code=None), names))
    # The slower command may find that the file changed under it, and then asks to be run again.
    stopped = {name: ran for name, ran in zip(names, runs, strict=True) if ran.code}
    assert len(stopped) < len(names)
    for name, ran in stopped.items():
        assert ran.codes == {"file-changed"}
        project.nodeclass("pin", "--stack", "prod", name)
    assert file.read_bytes().decode("utf-8-sig").startswith(typed)

    project.up("prod")
    release = sandbox.releases("al2023")[-2]
    for name, cpu in (("first", "x86_64"), ("second", "arm64")):
        assert project.image_ids("prod", name) == [sandbox.release_image("al2023", release, architecture=cpu)]


def test_a_floating_stack_rolls_back_only_to_images_that_can_launch(project, sandbox):
    project.configure("prod", {"golden": selecting({"name": "golden-*"}, family="AL2023")})
    old = sandbox.add_image("golden-old", age_days=5)
    project.up("prod")
    assert "has deployed no earlier images" in project.nodeclass("rollback", "--stack", "prod", code=1).stderr
    sandbox.add_image("golden-new", age_days=1)
    project.up("prod")

    sandbox.update_image(old, state="disabled")
    assert "is disabled, so it cannot launch" in project.nodeclass("rollback", "--stack", "prod", code=1).stderr
    sandbox.update_image(old, state="available", deprecated_in_days=-1)
    assert "was deprecated" in project.nodeclass("rollback", "--stack", "prod", "--to", old).stderr
    project.up("prod")
    assert project.image_ids("prod", "golden") == [old]
    again = project.nodeclass("rollback", "--stack", "prod", code=1)
    assert (again.codes, "golden-new was rolled back" in again.stderr) == ({"no-earlier-images"}, True)
