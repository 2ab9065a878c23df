import json

import pytest
from click.testing import CliRunner

from nodeclass_provider.commands.main import main
from nodeclass_provider.commands.show_images import IMAGE_KEYS, SET_KEYS
from nodeclass_sandbox import ACCOUNT, BUILDER_ACCOUNT
from tests.commands.test_check import manifest
from tests.support.json_keys import assert_documented


@pytest.fixture
def resolve(sandbox, tmp_path):
    def run(*arguments, code=0):
        result = CliRunner(env=sandbox.env(tmp_path)).invoke(main, ["resolve", *arguments], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (["al2023@v20260714", "-k", "1.33"], "amazon-eks-node-al2023-x86_64-standard-1.33-v20260714"),
        (["AL2023@v20260714", "--cluster-name", "prod", "--variant", "nvidia"], "x86_64-nvidia-1.33-v20260714"),
        (["worker-*"], "worker-x86_64-3"),
        (["--tag", "team=platform", "--minimum-age", "2w"], "worker-x86_64-2"),
        (["--name", "golden-*", "--owner", BUILDER_ACCOUNT], "golden-al2023-1.33-x86_64-3"),
        ([f"arn:aws:ssm:us-west-2:{BUILDER_ACCOUNT}:parameter/golden/eks/amd64:prod"], "golden-al2023-1.33-x86_64-2"),
    ],
)
def test_each_kind_of_selector(resolve, arguments, name):
    found = json.loads(resolve(*arguments, "--format", "json").stdout)
    assert found["version"] == 1
    assert found["images"]["amd64"]["name"].endswith(name)
    assert found["amiSelectorTerms"][0] == {"id": found["images"]["amd64"]["id"]}


def test_a_block_holds_here_too(resolve, tmp_path):
    (tmp_path / "nodeclass.yaml").write_text("format: 1\nblocked: [{image: worker-x86_64-3}]\n")
    found = json.loads(resolve("worker-*", "--architecture", "amd64", "-C", str(tmp_path), "--format", "json").stdout)
    assert found["images"]["amd64"]["name"] == "worker-x86_64-2"


def test_a_deprecated_foreign_image_resolves_with_a_warning_on_stderr(resolve, sandbox):
    image = sandbox.add_image("old", owner=BUILDER_ACCOUNT, shared_with=[ACCOUNT], deprecated_in_days=-1)
    sandbox.put_parameter("/old", image)
    for selector in (image, "/old"):
        result = resolve(selector)
        assert image in result.stdout
        assert f"warning: {image} (old) was deprecated" in result.stderr
    assert "includeDeprecated" in resolve(image, "--no-include-deprecated", code=1).stderr


def test_explain_says_why_each_rival_lost(resolve):
    report = json.loads(resolve("worker-x86_64-*", "--explain", "--format", "json").stdout)
    in_a_set = [key for row in SET_KEYS for key in row.split(", ")]
    assert_documented("resolve", report, also=in_a_set)
    assert set(in_a_set) <= set(report)
    assert set(report["images"]["amd64"]) == {key for row in IMAGE_KEYS for key in row.split(", ")}
    rivals = report["rivals"]
    assert {rival["name"]: rival["reason"].split()[:2] for rival in rivals} == {
        "worker-x86_64-4": ["is", "pending"],
        "worker-x86_64-2": ["is", "older"],
        "worker-x86_64-1": ["was", "deprecated"],
    }
    assert "is pending" in resolve("worker-x86_64-*", "--explain").stdout


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ([], 2, "Give one selector"),
        (["--tag", "team"], 2, "KEY=VALUE"),
        (["al2032@latest"], 2, "Did you mean 'al2023'?"),
        (["al2023@latest"], 1, "kubernetesVersion: is not set"),
        (["al2023@latest", "--cluster-name", "nope"], 1, "there is no EKS cluster 'nope' in us-west-2"),
    ],
)
def test_mistakes(resolve, arguments, code, said):
    result = resolve(*arguments, code=code)
    assert (said in result.stderr, result.stdout) == (True, "")


@pytest.mark.parametrize(
    "command", [["resolve", "ami-0123456789abcdef0"], ["check", "-"], ["diff", *["ami-0123456789abcdef0"] * 2]]
)
@pytest.mark.parametrize(
    ("unset", "flag"),
    [(("AWS_REGION", "AWS_DEFAULT_REGION"), "--region"), (("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "--profile")],
)
def test_a_command_without_a_stack_names_its_own_flag(sandbox, tmp_path, command, unset, flag):
    runner = CliRunner(env=sandbox.env(tmp_path) | dict.fromkeys(unset))
    result = runner.invoke(main, command, input=manifest({"id": "ami-0123456789abcdef0"}), catch_exceptions=False)
    assert result.exit_code == 1
    assert flag in result.stderr
    assert "aws:" not in result.stderr
