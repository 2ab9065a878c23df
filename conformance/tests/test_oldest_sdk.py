"""The components on the oldest Pulumi SDK that pyproject.toml allows, which pip installs into a temporary folder."""

import os
import re
import subprocess
import sys

from tests.support.project import ROOT

TESTS = ("tests/components/test_sdk.py", "tests/engine/test_renamed_ancestors.py")


def test_the_contract_holds_and_a_stack_deploys(tmp_path, judged):
    oldest = re.search(r'"pulumi>=([0-9.]+)', (ROOT / "pyproject.toml").read_text())[1]
    install = ["install", "--quiet", "--target", tmp_path, f"pulumi=={oldest}"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    env = os.environ | {"PYTHONPATH": str(tmp_path), "PLAIN_PROCESSES": "1"}
    found = subprocess.check_output([sys.executable, "-c", "import pulumi; print(pulumi.__file__)"], env=env, text=True)
    assert found.startswith(str(tmp_path))

    # The plugin refuses to start on so old an SDK.
    subprocess.run([sys.executable, "-m", "pytest", "-q", "-k", "not plugin", *TESTS], cwd=ROOT, env=env, check=True)
    judged("Pulumi SDK: private names", oldest, 1)
