"""What release 0.2.0 stored must open in every later release. Never regenerate the sample: add a new one.

`frozen/0.2.0` is a root module after three applies, one for each release, with its state, its pins file, its fleet file
and its copy of the shipped module. `general` is pinned and `floating` is not. `steady` kept its image, and its tags
changed in the last apply. The test uses public names only, so that it holds however the source is arranged.
"""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.frozen import APRIL, MARCH, MAY, RELEASES, histories, seed

PINS = "-var-file=prod.pins.tfvars.json"
MOVED = ("floating", "general")


@pytest.fixture
def restored(module, tool, home_with_plugin, tmp_path):
    shutil.copytree(Path(__file__).parent / "frozen/0.2.0", module.path, dirs_exist_ok=True)
    (module.path / "state.json").rename(module.path / "terraform.tfstate")
    # These are packaged under Terraform's address for them, and OpenTofu asks for its own.
    mirror = tmp_path / "mirror/registry.opentofu.org/hashicorp"
    for name in ("local", "kubernetes"):
        (packaged,) = tool(f"terraform-provider-{name}").glob(f"*/hashicorp/{name}")
        for platform in packaged.glob("*/*"):
            shutil.copytree(platform, mirror / name / platform.relative_to(packaged))
    module.run("init", f"-plugin-dir={tmp_path}/mirror", f"-plugin-dir={home_with_plugin}/.terraform.d/plugins")
    return module


def history(module):
    return histories(module.nodeclass("status", "--env", "prod", "--history", "--format", "json").json)


def manifests(module):
    return {file.name: file.read_text() for file in (module.path / "manifests").iterdir()}


@pytest.mark.quick
def test_a_workspace_plans_no_change_keeps_its_history_rolls_back_and_is_destroyed(restored, sandbox):
    blocked = "v20260201"
    seed(sandbox, (blocked, *RELEASES))
    written = manifests(restored)

    assert "Warning" not in restored.run("plan", PINS, "-detailed-exitcode").text
    steady = {"prod/steady": [MARCH]}
    assert history(restored) == steady | {f"prod/{name}": [MAY, APRIL, MARCH] for name in MOVED}
    assert "Pods lose DNS" in restored.nodeclass("pin", "--env", "prod", "general", "--release", blocked, code=1).text

    restored.nodeclass("rollback", "--env", "prod")
    pins = json.loads((restored.path / "prod.pins.tfvars.json").read_text())["pins"]
    assert {name: pin["release"] for name, pin in pins.items()} == dict.fromkeys(MOVED, APRIL)
    restored.run("apply", PINS, "-auto-approve")
    assert history(restored) == steady | {f"prod/{name}": [APRIL, MAY, APRIL, MARCH] for name in MOVED}
    # An image's id and name both hold its release's date, and nothing else moves.
    assert manifests(restored) == {name: text.replace(MAY[1:], APRIL[1:]) for name, text in written.items()}

    restored.run("destroy", PINS, "-auto-approve")
    assert manifests(restored) == {}
