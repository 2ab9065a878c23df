"""What users have stored must open in every later release. Never regenerate these samples: add new ones.

`frozen/format-1` is a project as it stood after two updates, with pins, history, a secret, and its exported state.
`frozen/format-2` is the program of `frozen/0.2.0`, which also exports a history. It has gone through three releases,
back to the second, and on to the third again. Pulumi's `sourcePosition`, which named local folders, was taken out.
"""

from datetime import UTC, datetime
from pathlib import Path

import pytest

from nodeclass_sandbox import ACCOUNT
from tests.support import frozen
from tests.support.frozen import APRIL, MARCH, MAY, histories
from tests.support.remote import files

SAMPLE = Path(__file__).parent / "frozen/format-1"
PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPutHVa6HnQCxxw69vNNZ+Pn9sb6K9DA3pDGE7QsPVH0"
IMAGES = {"ami-000000000000000a1": "v20260301", "ami-000000000000000a2": "v20260401"}


def seed(sandbox):
    sandbox.reset(seed=False)
    sandbox.add_key_pair("ops", PUBLIC_KEY)
    for image_id, release in IMAGES.items():
        created = datetime.strptime(release, "v%Y%m%d").replace(tzinfo=UTC, microsecond=300_000)
        name = f"amazon-eks-node-al2023-x86_64-standard-1.33-{release}"
        age = (datetime.now(UTC) - created).total_seconds() / 86400
        sandbox.add_image(name, image_id=image_id, owner="602401143452", shared_with=[ACCOUNT], age_days=age)
        sandbox.put_parameter("/golden", image_id)


@pytest.mark.quick
def test_format_1_previews_with_no_change_rolls_back_refreshes_and_destroys(project, sandbox):
    seed(sandbox)
    project.copy_from(SAMPLE)
    project.init("prod")
    project.pulumi("stack import", "prod", "--file", "state.json")
    stored = project.resources("prod", "AmiSelection")

    # The sample writes a secret to a file, which now takes one line of config.
    assert "plaintext-secret" in project.preview("prod", fails=True).codes
    project.pulumi("config set", "prod", "nodeclass:allowPlaintextSecrets", "true")
    project.preview("prod", "--expect-no-changes")
    rollback = project.nodeclass("rollback", "--stack", "prod", "--dry-run", "--format", "json").json
    assert {found["name"]: found["new"]["release"] for found in rollback["classes"]} == dict.fromkeys(
        stored, "v20260301"
    )
    project.refresh("prod")
    for name, refreshed in project.resources("prod", "AmiSelection").items():
        assert refreshed["outputs"]["history"] == stored[name]["outputs"]["history"]
    project.destroy("prod")
    assert list((project.path / "manifests/prod").iterdir()) == []


@pytest.mark.quick
def test_format_2_shows_no_change_gives_its_whole_history_and_is_destroyed(project, sandbox):
    frozen.seed(sandbox)
    project.copy_from(SAMPLE.with_name("format-2"))
    project.init("prod")
    project.pulumi("stack import", "prod", "--file", "state.json")

    project.up("prod", "--refresh", "--expect-no-changes")
    assert [entry["release"] for entry in project.outputs("prod")["history"]] == [APRIL, MARCH]
    moved = {f"prod/{name}": [MAY, APRIL, MAY, APRIL, MARCH] for name in ("bare", "coded", "floating", "general")}
    status = project.nodeclass("status", "--history", "--format", "json").json
    assert histories(status) == moved | {"prod/steady": [MARCH]}
    project.destroy("prod")
    assert files(project) == {}


def test_the_history_output_is_the_same_from_state_of_either_format(project, sandbox):
    frozen.seed(sandbox)
    project.copy_from(SAMPLE.with_name("0.2.0"))
    project.write("__main__.py", (SAMPLE.with_name("format-2") / "__main__.py").read_text())
    project.init("prod")
    project.pulumi("stack import", "prod", "--file", "state.json")
    stored = project.resources("prod", "AmiSelection")["bare"]["outputs"]["history"]
    project.up("prod")
    assert project.outputs("prod")["history"] == stored

    # Another way of signing in renews the outputs, and leaves the images as they are.
    project.pulumi("config set", "prod", "aws:assumeRole", f'{{"roleArn": "arn:aws:iam::{ACCOUNT}:role/deploy"}}')
    project.up("prod")
    assert project.resources("prod", "AmiSelection")["bare"]["outputs"]["format"] == 2
    assert project.outputs("prod")["history"] == stored
