"""What release 0.2.0 stored must open in every later release. Never regenerate these samples: add new ones.

They are as that release wrote them, but for Pulumi's `sourcePosition`, which named local folders and was taken out.
These tests use public names only, so that they hold however the source is arranged.

| Sample | Holds |
|---|---|
| `0.2.0`, and its twin under tests/plugin | A project after three updates, one for each release, with its state |
| `0.2.0-organisation` | An owner file of version 2. The others have version 1 |
| `0.2.0-branch` | A repository with two stacks under `deployBranch`, as a `git fast-export` stream |
| `0.2.0-launch-template` | The inputs that a program registered on Pulumi's mocks, by URN |

In the first, `general` is pinned and has a key, labels and user data. `floating` has a secret in config, and `coded`
has one in code. `bare` is an AmiSelection. `steady` kept its image, and its tags changed in the last update.
"""

import json
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.frozen import APRIL, MARCH, MAY, histories, image_ids, seed
from tests.support.mocked import TEMPLATE
from tests.support.remote import changes, files, with_plugin

pytestmark = pytest.mark.quick

FROZEN = Path(__file__).parent / "frozen"
MOVED = ("bare", "coded", "floating", "general")


@pytest.fixture(autouse=True)
def _account(sandbox):
    seed(sandbox)


def restore(project, sample):
    project.copy_from(sample)
    project.init("prod")
    project.pulumi("stack import", "prod", "--file", "state.json")


def status(project):
    return project.nodeclass("status", "--history", "--format", "json").json


@pytest.mark.parametrize("front", ["python", "plugin"])
def test_a_stack_shows_no_change_keeps_its_history_rolls_back_and_is_destroyed(project, front):
    if front == "plugin":
        restore(with_plugin(project), FROZEN.parents[1] / "plugin/frozen/0.2.0")
    else:
        restore(project, FROZEN / "0.2.0")
    written = files(project)

    assert changes(project, "prod") == set()
    project.nodeclass("render", "--check")
    project.nodeclass("review", "--stack", "prod", "--fail-on", "change,replacement")
    steady = {"prod/steady": [MARCH]}
    assert histories(status(project)) == steady | {f"prod/{name}": [MAY, APRIL, MARCH] for name in MOVED}

    project.nodeclass("rollback", "--stack", "prod")
    assert project.pinned("prod") == dict.fromkeys(MOVED, APRIL)
    project.up("prod", "--refresh")
    assert histories(status(project)) == steady | {f"prod/{name}": [APRIL, MAY, APRIL, MARCH] for name in MOVED}
    # An image's id and name both hold its release's date. Nothing else moves: no user data, secret or owner.
    assert files(project) == {
        name: text.replace(MAY[1:].encode(), APRIL[1:].encode()) for name, text in written.items()
    }

    project.destroy("prod")
    assert files(project) == {}


def test_an_owner_file_with_an_organisation_admits_that_one_alone(project):
    project.copy_from(FROZEN / "0.2.0-organisation")
    written = files(project)
    project.write("__main__.py", project.read("__main__.py").replace('"acme"', '"other"'))
    project.init("prod")
    assert "acme/nodes/prod" in project.nodeclass("render", code=1).text
    assert files(project) == written

    restore(project, FROZEN / "0.2.0-organisation")
    assert changes(project, "prod") == set()
    project.nodeclass("render", "--check")
    project.destroy("prod")
    assert files(project) == {}


def test_a_branch_gives_its_history_through_a_merge_a_squash_and_a_rollback(project):
    project.git("init")
    stream = (FROZEN / "0.2.0-branch/history.fast-export").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet"], input=stream, cwd=project.path, env=project.env, check=True)
    project.git("reset", "--hard", "main")
    for stack in ("staging", "prod"):
        project.init(stack)

    project.nodeclass("render", "--check", "--stack", "staging", "--stack", "prod")
    found = status(project)
    assert histories(found) == {"prod/general": [APRIL, MAY, APRIL, MARCH], "staging/general": [MAY, APRIL, MARCH]}
    # The squash and the merge count from their own days, and not from those of the commits that they brought.
    (prod,) = (stack["classes"][0] for stack in found["stacks"] if stack["name"] == "prod")
    assert [entry["deployedAt"][:10] for entry in prod["history"]] == [
        "2026-05-10",
        "2026-05-08",
        "2026-04-08",
        "2026-03-03",
    ]
    # Nothing shows when the first pin was pushed, so none of its 36 days count. The merge shows its own time.
    assert [entry["ranSeconds"] for entry in prod["history"][2:]] == [30 * 86400, 0]
    assert project.nodeclass("promote", "--from", "staging", "--to", "prod", code=1).codes == {"rolled-back"}

    # It passes over the release that prod has left, and gives the very files of the first pin.
    project.nodeclass("rollback", "--stack", "prod", "--render")
    assert project.pinned("prod") == {"general": MARCH}
    assert project.image_ids("prod", "general") == image_ids(MARCH)
    assert project.git("diff", f":/Pin {MARCH}", "--", "manifests/prod") == ""

    # The stack has no state. Its first update takes the files over as they are.
    written = files(project)
    project.up("prod")
    assert files(project) == written
    project.destroy("prod")
    assert files(project) == {name: text for name, text in written.items() if "staging" in name}


def test_launch_templates_get_the_same_inputs(mocked):
    """Any other input makes a new version of the template, and a node group then replaces its nodes."""
    sample = FROZEN / "0.2.0-launch-template"
    config = yaml.safe_load((sample / "Pulumi.prod.yaml").read_text())["config"]
    result = mocked((sample / "__main__.py").read_text(), config)
    assert not result.error
    stored = json.loads((sample / "registered.json").read_text())
    templates = {each.urn: each.inputs for each in result.resources if each.type == TEMPLATE}
    assert templates == {urn: inputs for urn, inputs in stored.items() if TEMPLATE in urn}
    assert len(templates) == 2
