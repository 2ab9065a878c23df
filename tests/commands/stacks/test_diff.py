"""`nodeclass diff`, with the sandbox's notes and images."""

import json

import pytest
from click.testing import CliRunner

from nodeclass_provider.commands.main import main
from tests.support.json_keys import assert_documented

OLD = "v20260714"


@pytest.fixture
def diff(sandbox, tmp_path):
    def run(*arguments, code=0, **environment):
        env = sandbox.env(tmp_path / "home") | environment
        result = CliRunner().invoke(main, ["diff", "-C", str(tmp_path), *arguments], env=env, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "json" in arguments else " ".join(result.output.split())

    return run


def moves(data):
    return {package["name"]: package["change"] for package in data["packages"]}


def test_releases_names_and_ids(diff, sandbox):
    new = sandbox.releases("al2023")[-1]
    data = diff(OLD, new, "-k", "1.33", "--format", "json")
    assert moves(data) == {"kernel": "upgrade", "containerd": "major", "runc": "upgrade", "amazon-ssm-agent": "upgrade"}
    assert (data["packages"][2]["old"], data["packages"][2]["new"]) == ("1.2.6-1.amzn2023", "1.3.3-1.amzn2023")
    assert diff(data["old"]["name"], f" AL2023@{new[1:]}", "--format", "json") == data
    diff(OLD, new, "-k", "1.33", "--fail-on", "package-downgrade")
    diff(OLD, new, "-k", "1.33", "--fail-on", "package-major", code=3)
    assert sandbox.calls == []

    sandbox.withdraw_release(new)
    gpu = sandbox.release_image("al2023", new, variant="nvidia", architecture="arm64")
    data = diff(gpu, OLD, "--format", "json")
    assert data["new"]["name"] == f"amazon-eks-node-al2023-arm64-nvidia-1.33-{OLD}"
    assert moves(data)["kmod-nvidia-latest-dkms"] == "downgrade"
    assert [finding["code"] for finding in data["findings"]] == ["withdrawn-release"]
    assert "kernel 5.10." in diff(*sandbox.releases("al2")[:2], "-k", "1.32", "--family", "AL2")
    assert "us-west-2" in diff("ami-0123456789abcdef0", OLD, code=1)


def test_what_is_unknown_is_said_and_fails_only_a_gate(diff):
    closed = {"NODECLASS_RELEASE_NOTES": "http://127.0.0.1:1/notes.md"}
    data = diff("v20240625", OLD, "-k", "1.33", "--format", "json", **closed)
    assert (set(moves(data).values()), data["findings"][0]["code"]) == ({"unknown"}, "packages-unknown")
    diff("v20240625", OLD, "-k", "1.33", "--fail-on", "package-downgrade", code=3, **closed)
    assert "no entry for v20260713" in diff("v20260713", OLD, "-k", "1.33")
    assert "bottlerocket/releases/tag/v1.47.0" in diff("v1.46.0", "v1.47.0", "-k", "1.33")
    assert "eks-ami-versions-windows" in diff("2026.10.10", "2026.11.10", "-k", "1.33", "--family", "windows2022")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (f"{OLD} {OLD}", "-k 1.33"),
        (f"v2026071 {OLD} -k 1.33", "is no release"),
        (f"al2023@latest {OLD} -k 1.33", "is no release"),
        (f"{OLD} {OLD} -k 1.33 --variant nvidea", "'nvidia'"),
        (f"{OLD} {OLD} -k 1.33 --family bottlerocket", "al2023, al2"),
        (f"{OLD} {OLD} -k 133", "not a Kubernetes version"),
        ("golden-1 golden-2 --variant nvidia", "Leave them out"),
    ],
)
def test_wrong_usage(diff, arguments, said):
    assert said in diff(*arguments.split(), code=2)


def test_ones_own_images_with_the_lists_that_the_fleet_file_names(diff, tmp_path):
    assert "set packageLists" in diff("golden-1", "golden-2")
    (tmp_path / "nodeclass.yaml").write_text("format: 1\npackageLists: [lists]\n")
    (tmp_path / "lists").mkdir()
    usual = dict.fromkeys(["kernel", "containerd", "runc", "kubelet"], "1.0-1")
    for name, more in (("golden-1", {"jq": "1.7-1"}), ("golden-2", {"runc": "1.0-2"})):
        (tmp_path / f"lists/{name}-version-info.json").write_text(json.dumps({"packages": usual | more}))
    assert moves(diff("golden-1", "golden-2", "--format", "json")) == {"runc": "rebuild", "jq": "removed"}


def test_a_review_of_files_has_the_packages_and_their_gates(repository, sandbox, tmp_path):
    new = sandbox.releases("al2023")[-1]
    (repository.path / "nodeclass.yaml").write_text("format: 1\nenvironments: {live: {pulumi: ., stack: prod}}\n")
    repository.edit(OLD, new)
    repository.edit("ami-04b5e8d5b3760b685", "ami-0123456789abcdef0")

    def review(gates):
        arguments = ["review", "-C", str(repository.path), "--base", "main", "--env", "l*", "--fail-on", gates]
        return CliRunner().invoke(main, arguments, env=sandbox.env(tmp_path / "home"), catch_exceptions=False)

    result = review("package-downgrade,withdrawn")
    assert result.exit_code == 0, result.output
    assert "live/general: upgrade" in result.output and "containerd 1.7.27 2.1.4 major" in " ".join(
        result.output.split()
    )
    sandbox.withdraw_release(new)
    assert [review(gate).exit_code for gate in ("package-major", "withdrawn")] == [3, 3]


def test_a_diff_says_which_advisories_it_fixes_and_brings_back(diff, sandbox):
    *_, old, new = sandbox.releases("al2023")
    report = diff(OLD, new, "-k", "1.33", "--format", "json", "--fail-on", "advisory-returns")
    assert_documented("diff", report)
    fixed = report["advisories"]
    newest = {"id": f"ALAS2023-2099-{new[3:]}", "severity": "important", "cves": [f"CVE-2099-{new[1:]}"]}
    assert (fixed["fixed"][0], fixed["returned"]) == (newest | {"package": "kernel"}, [])
    assert "Brings back" in diff(new, OLD, "-k", "1.33", "--fail-on", "advisory-returns", code=3)
    assert "Fixes 1 advisory (1 important)" in diff("v1.46.0", "v1.47.0", "-k", "1.33")

    closed = {"NODECLASS_ADVISORIES": "http://127.0.0.1:1/feed.xml"}
    assert diff(old, new, "-k", "1.33", "--format", "json", **closed)["findings"][0]["code"] == "advisories-unknown"
    said = diff(OLD, new, "-k", "1.33", "--fail-on", "advisory-returns", code=3, NODECLASS_ADVISORIES="off")
    assert "the feeds are off" in said


def test_a_review_shows_the_worst_advisories_and_has_a_gate_for_those_that_return(repository, sandbox, tmp_path):
    new = sandbox.releases("al2023")[-1]

    def review(output_format, code):
        arguments = ["review", "-C", str(repository.path), "--base", "main", "--fail-on", "advisory-returns"]
        arguments += ["--format", output_format]
        result = CliRunner().invoke(main, arguments, env=sandbox.env(tmp_path / "home"), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.stdout

    repository.edit(OLD, new)
    repository.edit("ami-04b5e8d5b3760b685", "ami-0123456789abcdef0")
    shown, folded = review("markdown", 0).split("<details><summary>Other advisories")
    assert shown.count("| important |") == 3 and "| important |" in folded
    repository.commit()
    repository.edit(new, OLD)
    repository.edit("ami-0123456789abcdef0", "ami-04b5e8d5b3760b685")
    (change,) = (each for each in json.loads(review("json", 3))["classes"] if each["advisories"]["returned"])
    assert "advisory-returns" in change["risks"] and change["advisories"]["fixed"] == []
