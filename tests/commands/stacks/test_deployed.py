"""What counts as deployed, and what works while the program does not: on the real engine."""

import json
import os
import signal
import subprocess
import time

import psutil
import pytest
import yaml

from nodeclass_sandbox import PROD_ACCOUNT
from tests.support.project import FROM_CONFIG, selecting

LATEST = selecting("al2023@latest")
BROKEN = "import nothing_here\n"
IMPORTS = "import os, pulumi\nfrom pulumi_nodeclass import *\n"
TERMS = "[{'alias': 'al2023@latest'}]"
CONSUMER = """
class Keeper(pulumi.dynamic.ResourceProvider):
    def create(self, props):
        return pulumi.dynamic.CreateResult("id", props)
    def diff(self, _id, olds, news):
        changes = olds["ids"] != news["ids"]
        return pulumi.dynamic.DiffResult(changes, ["ids"] if changes and olds.get("fragile") else [])
    def update(self, _id, olds, news):
        assert not os.environ.get("FAIL")
        return pulumi.dynamic.UpdateResult(news)

class Kept(pulumi.dynamic.Resource):
    pass

def keep(name, opts=None, **inputs):
    Kept(Keeper(), name, inputs, opts)
"""


def deploy(project, sandbox, *releases, stack="prod"):
    for release in releases:
        sandbox.recommend("al2023", release)
        project.up(stack)


def target(project, kind, name="general"):
    return ("--target", project.resources("prod", kind)[name]["urn"])


def test_status_and_rollback_need_no_program_and_go_further_back_each_time(project, sandbox):
    *_, a, b, c = sandbox.releases("al2023")
    program = f"{IMPORTS}from_config()\nNodeClass('coded', spec={{'amiSelectorTerms': {TERMS}}})\n"
    project.write("__main__.py", program)
    project.configure("prod", {"general": LATEST})
    deploy(project, sandbox, a, b, c)

    project.write("__main__.py", BROKEN)
    assert {name: found["state"] for name, found in project.report("status").items()} == {
        "general": ["current"],
        "coded": ["current"],
    }
    findings = project.nodeclass("rollback", "--stack", "prod", "--format", "json").json["findings"]
    assert [(found["place"], found["code"]) for found in findings] == [
        ("coded", "unchecked"),
        ("coded", "advisory-returns"),
        ("general", "advisory-returns"),
    ]
    assert project.pinned("prod") == {"general": b, "coded": b}
    assert "nothing_here" in project.nodeclass("pin", "--stack", "prod", code=1).stderr

    project.write(
        "__main__.py", program + "pulumi.Output.from_input(1).apply(lambda n: n / int(os.environ.get('N', 0)))\n"
    )
    project.up("prod", env={"N": "1"})
    project.nodeclass("rollback", "--stack", "prod")
    assert project.pinned("prod") == {"general": a, "coded": a}
    assert "pulumi-failed" in project.nodeclass("pin", "--stack", "prod", "--release", c, "general").codes
    assert project.pinned("prod") == {"general": c, "coded": a}


def test_what_the_delivery_holds_is_what_is_deployed(project, sandbox):
    *_, a, b, c = sandbox.releases("al2023")
    project.configure("prod", {"general": LATEST, "other": LATEST})
    project.configure("next", {"general": LATEST})
    deploy(project, sandbox, a)
    first = project.read("manifests/prod/general.yaml")
    deploy(project, sandbox, b)
    second = project.read("manifests/prod/general.yaml")

    project.write("manifests/prod/general.yaml", first)
    change = project.report("review", "--stack", "prod", "--fail-on", "replacement", code=3)["general"]
    assert (change["replacesNodes"], [found["code"] for found in change["findings"]]) == ("yes", ["file-diverged"])
    assert project.report("status", "-s", "prod", "--fail-on", "diverged", code=3)["general"]["state"] == ["diverged"]
    assert "general.yaml: this replaces nodes" in project.preview("prod").text
    project.write("manifests/prod/general.yaml", second)

    sandbox.recommend("al2023", c)
    project.up("prod", *target(project, "AmiSelection"))
    found = project.report("status", "-s", "prod")["general"]
    assert (found["deployed"]["release"], found["state"]) == (b, ["outdated"])
    assert project.report("promote", "--from", "prod", "--to", "next", "--dry-run")["general"]["new"]["release"] == b

    project.up("prod", *target(project, "ManifestFile"))
    assert "unrecorded-delivery" in project.nodeclass("rollback", "--stack", "prod").codes
    assert project.pinned("prod") == {"general": b}


def test_a_bare_selection_is_deployed_once_what_it_feeds_has_taken_it(project, sandbox):
    *_, a, b, c = sandbox.releases("al2023")
    program = f"""{IMPORTS}{CONSUMER}
canary = AmiSelection("canary", ami_selector_terms={TERMS})
stable = AmiSelection("stable", ami_selector_terms=[{{"alias": "al2023@{a}"}}])
keep("both", ids=[canary.image_ids, stable.image_ids], note="was {sandbox.release_image("al2023", a)}")
"""
    project.write("__main__.py", program)
    project.configure("prod")
    deploy(project, sandbox, a, b)

    def deployed():
        return {name: found["deployed"]["release"] for name, found in project.report("status").items()}

    assert deployed() == {"canary": b, "stable": a}
    sandbox.recommend("al2023", c)
    subprocess.run(
        ["pulumi", "up", "-s", "prod", "-yf"], cwd=project.path, env=project.env | {"FAIL": "1"}, capture_output=True
    )
    assert json.loads(project.resources("prod", "AmiSelection")["canary"]["outputs"]["selection"])["release"] == c
    assert deployed() == {"canary": b, "stable": a}


def test_a_class_that_a_selection_feeds_is_held_by_its_pin_whatever_is_protected(project, sandbox):
    *_, a, b, c = sandbox.releases("al2023")
    program = f"""{IMPORTS}{CONSUMER}
images = AmiSelection("images", ami_selector_terms={TERMS})
NodeClass("fed", spec={{"amiFamily": images.ami_family, "amiSelectorTerms": images.ami_selector_terms}})
keep("fragile", pulumi.ResourceOptions(protect=os.path.exists("protect")), ids=images.image_ids, fragile=True)
"""
    project.write("__main__.py", program)
    project.configure("prod", requirePins=True)
    sandbox.recommend("al2023", a)
    project.nodeclass("pin", "--stack", "prod", "fed")
    project.write("protect", "")
    deploy(project, sandbox, c)
    assert project.image_ids("prod", "fed")[0] == sandbox.release_image("al2023", a)

    # The pin is stale now, so the ids are unknown in the preview, and the protected resource would be replaced.
    project.configure("prod", requirePins=True, kubernetesVersion="1.32")
    assert "pulumi-failed" in project.nodeclass("pin", "--stack", "prod", "--release", b).codes
    assert project.pinned("prod") == {"images": b}


def test_a_rollback_that_another_class_would_stop_names_a_way_that_works(project, sandbox):
    *_, a, b = sandbox.releases("al2023")
    project.write("other.sh", "#!/bin/sh\ntrue\n")
    steady = selecting(f"al2023@{a}", userDataFile="other.sh")
    project.configure("prod", {"general": LATEST | {"keyName": "ops"}, "other": steady})
    deploy(project, sandbox, a)
    first = project.read("manifests/prod/general.yaml")
    deploy(project, sandbox, b)

    (project.path / "other.sh").unlink()
    warned = project.nodeclass("rollback", "--stack", "prod")
    assert {"file-missing", "update-will-fail"} <= warned.codes
    assert "--render" in warned.stderr
    project.write("__main__.py", BROKEN)
    project.nodeclass("rollback", "--stack", "prod", "--render")
    assert project.read("manifests/prod/general.yaml") == first

    project.write("other.sh", "#!/bin/sh\ntrue\n")
    project.write("__main__.py", FROM_CONFIG)
    project.up("prod")
    project.configure(
        "prod", {"general": selecting("al2023@latest", keyName="ops", spec={"role": "new"}), "other": steady}
    )
    project.up("prod")
    stopped = project.nodeclass("rollback", "--stack", "prod", code=1)
    assert stopped.codes == {"last-update-moved-no-image"}
    assert "it changed role of general" in stopped.stderr


def test_commands_use_credentials_that_only_the_program_has(project, sandbox, tmp_path):
    keys = {name: value for name, value in sandbox.env(tmp_path, account=PROD_ACCOUNT).items() if "ACCESS_KEY" in name}
    project.write("__main__.py", f"import os\nos.environ.update({keys})\n{FROM_CONFIG}")
    project.configure("prod", {"golden": selecting({"name": "golden-*"}, family="AL2023")})
    images = []
    for age in (9, 1):
        images.append(sandbox.add_image(f"golden-{age}", owner=PROD_ACCOUNT, age_days=age))
        project.up("prod")
    project.nodeclass("rollback", "--stack", "prod")
    assert project.pins("prod")["golden"]["images"]["amd64"]["id"] == images[0]


@pytest.mark.plain_processes
def test_a_command_that_is_terminated_leaves_nothing(project, tmp_path):
    project.write("__main__.py", f"{FROM_CONFIG}import time\nopen('started', 'w').close()\ntime.sleep(120)\n")
    project.configure("prod", {"general": LATEST})
    (scratch := tmp_path / "scratch").mkdir()
    command = ["nodeclass", "review", "--stack", "prod"]
    with subprocess.Popen(command, cwd=project.path, env=project.env | {"TMPDIR": str(scratch)}) as process:
        while process.poll() is None and not (project.path / "started").exists():
            time.sleep(0.02)
        family = psutil.Process(process.pid).children(recursive=True)
        assert any("nodeclass review: reading the classes" in " ".join(each.cmdline()) for each in family)
        os.kill(process.pid, signal.SIGTERM)
    assert process.returncode == 128 + signal.SIGTERM
    _, alive = psutil.wait_procs(family, timeout=3)
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []
    assert list(scratch.iterdir()) == []


def test_the_record_reaches_state_without_a_change_and_holds_no_user_data(project):
    project.configure("prod", {"general": selecting("al2023@latest", spec={"userData": "#!/bin/sh\necho marker\n"})})
    project.up("prod")
    state = project.state("prod")
    (selection,) = [each for each in state["deployment"]["resources"] if each["type"].endswith("AmiSelection")]
    record = selection["inputs"].pop("record")
    assert "marker" not in record
    del selection["inputs"]["digests"], selection["outputs"]["digests"]
    project.write("state.json", json.dumps(state))
    project.pulumi("stack import", "prod", "--file", "state.json")
    project.up("prod", "--expect-no-changes")
    assert project.resources("prod", "AmiSelection")["general"]["inputs"]["record"] == record
    assert yaml.safe_load(record)["delivery"] == {"file": "manifests/prod/general.yaml"}
