"""Heavy libraries load only where they are used."""

import subprocess
import sys

import pytest

HEAVY = {"boto3", "botocore", "kubernetes", "pulumi", "pulumi_aws", "pulumi_kubernetes", "pydantic", "rich"}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("from nodeclass_provider.commands.main import main; main(['--help'], standalone_mode=False)", set()),
        (
            "from nodeclass_provider.commands.main import main; main(['pin', '--help'], standalone_mode=False)",
            {"pydantic"},
        ),
        ("import pulumi_nodeclass", {"pulumi", "pydantic"}),
        ("from nodeclass_provider.dynamic import ami_selection, manifest_file", {"pulumi"}),
        ("from nodeclass_provider.dynamic import ssm_alias", {"pulumi", "pydantic"}),
    ],
)
def test_what_is_loaded(code, expected):
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"], text=True)
    assert HEAVY & set(loaded.splitlines()[-1].split()) == expected
