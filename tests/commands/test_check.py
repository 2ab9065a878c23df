"""`nodeclass check`, in process, with the sandbox as AWS."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from nodeclass_provider.adapters.files import manifest_inputs
from nodeclass_provider.commands import check as command
from nodeclass_provider.commands.main import main
from nodeclass_provider.commands.review_report import REVIEW_GATES
from nodeclass_provider.lifecycle.gates import GATES
from nodeclass_sandbox.accounts import STRANGER_ACCOUNT
from tests.support import karpenter_objects as live
from tests.support.json_keys import assert_documented
from tests.support.project import ROOT

EXAMPLE = ROOT / "examples/check"
OLD, PINNED = "v20240625", "v20260714"
NETWORK = {key: [{"tags": {"cluster": "staging"}}] for key in ("subnetSelectorTerms", "securityGroupSelectorTerms")}


def manifest(*terms, name="general", **spec):
    """A term that is plain text is an alias."""
    terms = [{"alias": term} if isinstance(term, str) else term for term in terms or [f"al2023@{PINNED}"]]
    family = {} if "alias" in terms[0] else {"amiFamily": "AL2023"}
    spec = {"amiSelectorTerms": terms, "role": "nodes", **family, **NETWORK, **spec}
    body = {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": name}, "spec": spec}
    return yaml.safe_dump(body, explicit_start=True)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def git(folder, *arguments):
    identity = ("-c", "user.name=test", "-c", "user.email=test@invalid")
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    subprocess.run(["git", *identity, *arguments], cwd=folder, env=env, check=True, capture_output=True)


def commit(folder):
    git(folder, "init")
    git(folder, "add", "--all")
    git(folder, "commit", "--message", "test")


@pytest.fixture
def check(sandbox, tmp_path, tmp_path_factory):
    env = sandbox.env(tmp_path_factory.mktemp("home"))

    def run(*arguments, text=None, code=0, kubernetes="1.33", **variables):
        words = ["check", "-C", tmp_path, *arguments, *(["-k", kubernetes] if kubernetes else ())]
        words += ["-"] if text is not None else []
        result = CliRunner(env=env | variables).invoke(main, list(map(str, words)), text, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def classes(check):
    return lambda *arguments, **options: json.loads(check(*arguments, "--format", "json", **options).stdout)["classes"]


def names(entry):
    return {slot: image["name"] for slot, image in entry["images"]["images"].items()}


def codes(entry):
    return [finding["code"] for finding in entry["findings"]]


def test_an_alias_gives_every_variant_and_a_good_class_gets_no_word(check, classes, tmp_path):
    (found,) = classes(text=manifest())
    assert list(names(found)) == ["amd64", "amd64-neuron", "amd64-nvidia", "arm64", "arm64-nvidia"]
    assert (found["images"]["release"], found["pinned"], found["findings"]) == (PINNED, True, [])
    assert check(text=manifest()).stderr == ""
    assert list(tmp_path.iterdir()) == []


def test_each_architecture_takes_its_own_newest_and_a_tie_goes_to_the_greatest_name(classes, sandbox):
    sandbox.add_image("worker-x86_64-5", age_days=1)
    (found,) = classes(text=manifest({"name": "worker-*"}))
    assert names(found) == {"amd64": "worker-x86_64-5", "arm64": "worker-arm64-3"}

    sandbox.add_image("twin-b", image_id="ami-0b", age_days=3)
    sandbox.add_image("twin-a", image_id="ami-0a", age_days=3)
    (found,) = classes(text=manifest({"name": "twin-*"}))
    assert names(found) == {"amd64": "twin-b"}


def test_a_search_takes_a_deprecated_image_only_where_no_current_one_matches(classes, sandbox):
    sandbox.add_image("own-2", age_days=1, deprecated_in_days=-0.5)
    (found,) = classes(text=manifest({"name": "own-*"}))
    assert (names(found), codes(found)) == ({"amd64": "own-2"}, ["deprecated"])
    sandbox.add_image("own-1", age_days=9)
    assert names(classes(text=manifest({"name": "own-*"}))[0]) == {"amd64": "own-1"}


def test_an_image_without_a_kubelet_is_not_passed_over(classes, sandbox):
    sandbox.add_image("al2023-ami-ecs-hvm-2023.0.20261201-kernel-6.1-x86_64", age_days=1, tags={"team": "platform"})
    assert codes(classes(text=manifest({"tags": {"team": "platform"}}), code=1)[0]) == ["no-kubelet"]


@pytest.mark.parametrize("flags", [(), ("--offline",)])
def test_a_blocked_release_is_an_error(classes, tmp_path, flags):
    write(tmp_path / "nodeclass.yaml", f"format: 1\nblocked: [{{release: {PINNED}}}]\n")
    assert set(codes(classes(*flags, text=manifest(), code=1)[0])) == {"blocked"}
    assert codes(classes(*flags, text=manifest("bottlerocket@latest"))[0]) == []


def test_latest_does_not_step_back_from_a_block(classes, sandbox, tmp_path):
    newest = classes(text=manifest("al2023@latest"))[0]["images"]["release"]
    write(tmp_path / "nodeclass.yaml", f"format: 1\nblocked: [{{release: {newest}}}]\n")
    assert set(codes(classes(text=manifest("al2023@latest"), code=1)[0])) == {"blocked"}


def test_latest_may_be_of_two_releases(classes, sandbox):
    parameter = "/aws/service/eks/optimized-ami/1.33/amazon-linux-2023/arm64/standard/recommended/image_id"
    sandbox.put_parameter(parameter, sandbox.release_image("al2023", PINNED, architecture="arm64"))
    (found,) = classes(text=manifest("al2023@latest"))
    assert [slot for slot, name in names(found).items() if name.endswith(PINNED)] == ["arm64"]


def test_errors_name_the_file_the_class_and_the_flag_that_waives_them(check, tmp_path):
    small = [{"deviceName": "/dev/xvda", "ebs": {"volumeSize": "10Gi"}}]
    write(tmp_path / "a/nodes.yaml", manifest(blockDeviceMappings=small) + manifest(name="fine"))
    result = check(code=1)
    assert result.stderr.startswith("error: general in a/nodes.yaml: spec.blockDeviceMappings: /dev/xvda gets 10Gi")
    assert result.stderr.count("error:") == 1
    assert result.stderr.endswith("If the check is wrong here, add --waive volume-size.\n")
    assert "Classes with errors: 1 of 2." in result.stdout
    assert "gets 10Gi" in check("--format", "markdown", code=1).stdout
    check("--waive", "volume-size")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (manifest("AL2023@latest"), 'Write "al2023@latest".'),
        (manifest("al2023@20260714"), 'Write "al2023@v20260714".'),
        (manifest("windows2022@2026.11.10"), "Karpenter takes no release for Windows2022"),
        (manifest({"name": "a-{region}"}), "Karpenter fills in no placeholder"),
        (manifest({"name": "a", "includeDeprecated": True}), "which Karpenter does not have"),
        (manifest({"name": "a", "owner": 111122223333}), 'Write "111122223333".'),
        (manifest(detailedMonitoring="true"), "Write true."),
        (manifest(role="${ROLE}"), "Write its value, unless your deployment fills it in."),
        (manifest(role=None), "Set one of them. If"),
        (manifest("bottlerocket@latest", userData="[settings"), "[malformed-toml]"),
        (manifest("al2@latest"), "[al2-end-of-life]"),
        (manifest() + "---\nuserData: lost\n", "[stray-key]"),
        (manifest() + manifest(), "two classes are named 'general'"),
        (manifest().replace("kind: EC2NodeClass", "kind: Ec2NodeClass"), "Write `kind: EC2NodeClass`."),
        (manifest().replace("name: general", "labels: {}"), "metadata.name: is missing"),
        ("{{- if .Values.enabled }}\n" + manifest() + "{{- end }}\n", "Render it first"),
        ("", "Check that the command before the pipe succeeded"),
        ("#" * (4 * 2**20 + 1), "stdin is larger than the limit of 4 MiB"),
        (manifest().encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_the_text_alone_shows_these_errors(check, sandbox, text, said):
    assert said in check("--offline", text=text, code=1).stderr
    assert sandbox.calls == []


def test_offline_says_what_is_unknown(check, classes):
    assert "AWS was not asked" in check("--offline", text=manifest("bottlerocket@1.46.0"), kubernetes=None).stdout
    (found,) = classes("--offline", text=manifest("al2023@v20260128"))
    assert (found["images"], codes(found)) == (None, ["withdrawn-release"])


def test_what_the_run_lacks_is_said_once_with_its_flag(check):
    two = manifest() + manifest(name="gpu")
    assert (
        "general in stdin, gpu in stdin: --kubernetes-version: is not"
        in check(text=two, kubernetes=None, code=1).stderr
    )
    assert "pass --offline" in check(text=two, code=1, AWS_ACCESS_KEY_ID=None, AWS_SECRET_ACCESS_KEY=None).stderr


def test_a_folder_gives_its_classes_with_their_pools_and_nothing_else(classes, tmp_path, monkeypatch, check):
    pool = {**live.pool(), "kind": "NodePool"}
    write(tmp_path / "a/class.yml", manifest())
    write(tmp_path / "a/pool.yaml", yaml.safe_dump(pool))
    write(tmp_path / "b/list.json", json.dumps({"kind": "List", "items": [yaml.safe_load(manifest())]}))
    write(tmp_path / "b/other.yaml", "{{ not: [ours")
    write(tmp_path / ".cache/old.yaml", manifest(role=None))
    found = [(each["file"], each["nodePools"]) for each in classes("--offline")]
    assert found == [("a/class.yml", ["web"]), ("b/list.json", [])]
    assert "does not exist" in check("absent.yaml", code=1).stderr
    monkeypatch.setattr(command, "MAX_CLASSES", 1)
    assert "there are 2 classes, and the limit is 1" in check(code=1).stderr
    monkeypatch.setattr(manifest_inputs, "MAX_FILES", 3)
    assert "more than the limit of 3 YAML and JSON files" in check(code=1).stderr


def test_v1beta1_is_checked_as_v1(classes):
    beta = yaml.safe_load(manifest({"id": "ami-1"}).replace("aws/v1", "aws/v1beta1"))
    del beta["spec"]["amiSelectorTerms"]
    (found,) = classes(text=json.dumps(beta))
    assert (len(names(found)), codes(found)) == (5, ["v1beta1"])


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (manifest("al2023@latest"), manifest("al2023@latest"), ("unchanged", "no")),
        (manifest("windows2022@latest"), manifest("windows2022@latest"), ("unchanged", "no")),
        (manifest(), manifest(tags={"team": "a"}), ("unchanged", "yes")),
        (manifest(f"al2023@{OLD}"), manifest(), ("upgrade", "yes")),
        (manifest("al2023@latest"), manifest(), ("downgrade", "yes")),
        (manifest({"name": "worker-*-3"}), manifest({"name": "worker-*"}), ("unchanged", "no")),
        (manifest({"id": "ami-0dead"}), manifest({"name": "worker-*"}), ("unpinned", "unknown")),
        (manifest(f"al2023@{OLD}", role="${ROLE}"), manifest(), ("upgrade", "yes")),
    ],
    ids=["floats", "windows", "tags", "up", "down", "respelt", "gone", "corrected"],
)
def test_a_review_against_earlier_manifests(classes, tmp_path, old, new, expected):
    write(tmp_path / "old.yaml", old)
    (found,) = classes("--against", "old.yaml", text=new)
    assert (found["change"], found["replacesNodes"]) == expected


def test_an_exported_class_is_compared_by_the_images_in_its_status(classes, sandbox, tmp_path):
    running = sandbox.add_image("theirs", owner=STRANGER_ACCOUNT, public=True, age_days=50)
    export = yaml.safe_load(manifest({"name": "worker-*"})) | {"status": {"amis": [live.image(running)]}}
    write(tmp_path / "live.yaml", yaml.safe_dump(export))
    (found,) = classes("--against", "live.yaml", "--fail-on", "owner-change", text=yaml.safe_dump(export), code=3)
    assert (found["replacesNodes"], found["old"]["images"]["amd64"]["owner"]) == ("yes", STRANGER_ACCOUNT)


def test_offline_a_review_rules_nothing_out_for_other_terms(check, classes, tmp_path):
    write(tmp_path / "old.yaml", manifest({"id": "ami-1"}))
    review = ("--offline", "--against", "old.yaml", "--fail-on", "replacement,downgrade")
    check(*review, text=manifest({"id": "ami-1"}))
    (found,) = classes(*review, text=manifest({"id": "ami-1"}, {"id": "ami-2"}), code=3)
    assert found["replacesNodes"] == "unknown"
    assert "amiSelectorTerms changes to id=ami-1 | id=ami-2" in found["doubts"]


def test_an_error_wins_over_a_gate_and_shows_in_the_review(check, tmp_path):
    write(tmp_path / "old.yaml", manifest())
    result = check("--against", "old.yaml", "--fail-on", "change", text=manifest(role="${ROLE}"), code=1)
    assert "[placeholder]" in result.stdout
    assert "pin is removed" not in result.stdout


def test_a_review_against_git_pairs_classes_by_their_files(check, classes, tmp_path):
    for cluster in ("one", "two", "three"):
        write(tmp_path / f"clusters/{cluster}/nodes.yaml", manifest())
    write(tmp_path / "clusters/one/gpu.yaml", manifest(name="gpu"))
    commit(tmp_path)
    check("--base", "HEAD", "--fail-on", "change")

    write(tmp_path / "clusters/two/nodes.yaml", manifest("al2023@latest") + manifest(name="new"))
    (tmp_path / "clusters/three/nodes.yaml").unlink()
    (tmp_path / "clusters/one/gpu.yaml").rename(tmp_path / "clusters/two/gpu.yaml")
    found = {(c["stack"], c["name"]): (c["change"], c["replacesNodes"]) for c in classes("clusters", "--base", "HEAD")}
    assert found == {
        ("clusters/one/nodes.yaml", "general"): ("unchanged", "no"),
        ("clusters/two/nodes.yaml", "general"): ("upgrade", "yes"),
        ("clusters/two/nodes.yaml", "new"): ("added", "no"),
        ("clusters/two/gpu.yaml", "gpu"): ("unchanged", "maybe"),
        ("clusters/three/nodes.yaml", "general"): ("removed", "maybe"),
    }
    assert [each["change"] for each in classes("clusters/three/nodes.yaml", "--base", "HEAD")] == ["removed"]


def test_two_folders_are_compared_file_by_file(check, classes, tmp_path):
    for file in ("old/one.yaml", "old/two.yaml", "new/one.yaml", "new/two.yaml"):
        write(tmp_path / file, manifest(role=Path(file).stem))
    assert [each["replacesNodes"] for each in classes("new", "--against", "old", "--offline")] == ["no", "no"]
    assert "[ambiguous-name]" in check("--against", "old", "--offline", text=manifest(), code=1).stderr


def test_a_review_against_a_cluster_counts_its_nodes(classes, sandbox, monkeypatch):
    old, new = (sandbox.add_image(f"own-{build}", age_days=9 - build) for build in (1, 2))
    in_cluster = live.node_class([old], role="nodes", amiFamily="AL2023", **NETWORK)
    snapshot = live.cluster_with(in_cluster, live.node_class(name="other"), live.pool(), live.machine(1, old))
    monkeypatch.setattr(command, "read_cluster", lambda _link: snapshot)
    (found,) = classes("--context", "test", text=manifest({"name": "own-1"}))
    assert (found["change"], found["replacesNodes"]) == ("unchanged", "no")
    (found,) = classes("--context", "test", "--fail-on", "replacement", text=manifest({"id": new}), code=3)
    assert found["replacesNodes"] == "yes"
    assert found["impact"]


def test_a_field_with_a_variable_is_unknown_against_the_cluster_and_compared_with_earlier_files(
    check, classes, sandbox, monkeypatch, tmp_path
):
    image = sandbox.add_image("own-1")
    snapshot = live.cluster_with(live.node_class([image], role="nodes-prod", **NETWORK))
    monkeypatch.setattr(command, "read_cluster", lambda _link: snapshot)
    text = manifest({"id": image}, role="nodes-${cluster}")
    review = ("--waive", "placeholder", "--context", "test", "--fail-on", "downgrade,removal")
    (found,) = classes(*review, text=text)
    assert (found["replacesNodes"], found["fields"], found["patchedFields"]) == ("unknown", [], ["role"])
    assert "not compared with the live class: role of general in stdin." in check(*review, text=text).stdout

    for role, expected in (("nodes-${cluster}", "no"), ("workers-${cluster}", "maybe")):
        write(tmp_path / "old.yaml", manifest({"id": image}, role=role))
        assert classes("--waive", "placeholder", "--against", "old.yaml", text=text)[0]["replacesNodes"] == expected


def test_kustomize_is_piped_into_it(classes, tool, tmp_path):
    def build(folder):
        return subprocess.check_output([tool("kustomize") / "kustomize", "build", tmp_path / folder], text=True)

    pool = {**live.pool(), "kind": "NodePool"}
    write(tmp_path / "base/all.yaml", manifest(userData="#!/bin/bash\necho ${HOME} \n") + "---\n" + json.dumps(pool))
    write(tmp_path / "base/kustomization.yaml", "resources: [all.yaml]\n")
    overlay = "resources: [../base]\npatches: [{path: patch.yaml}]\nlabels: [{pairs: {cluster: prod}}]\n"
    write(tmp_path / "prod/kustomization.yaml", overlay)
    patch = yaml.safe_load(manifest()) | {"spec": {"role": "nodes-prod"}}
    write(tmp_path / "prod/patch.yaml", yaml.safe_dump(patch))

    (found,) = classes(text=build("prod"))
    assert (found["images"]["release"], found["nodePools"], found["findings"]) == (PINNED, ["web"], [])
    assert classes("--against", "base/all.yaml", text=build("base"))[0]["replacesNodes"] == "no"
    assert classes("--against", "base/all.yaml", text=build("prod"))[0]["fields"] == ["role"]


def test_the_reference_has_every_json_key_and_gate(check, tmp_path):
    write(tmp_path / "old.yaml", manifest(f"al2023@{OLD}"))
    alone = json.loads(check("--format", "json", text=manifest()).stdout)
    review = json.loads(check("--format", "json", "--against", "old.yaml", text=manifest()).stdout)
    assert_documented("check", alone)
    assert_documented("review", review, also=["offline"])
    assert REVIEW_GATES.keys() == GATES.keys()


@pytest.mark.parametrize(
    "arguments",
    [
        ("--fail-on", "change"),
        ("--base", "HEAD", "--against", "old"),
        ("-", "--base", "HEAD"),
        ("-", "--against", "-"),
        ("--base", ""),
        ("",),
    ],
)
def test_wrong_usage(check, arguments):
    check(*arguments, code=2)


@pytest.mark.slow
def test_karpenters_examples_have_no_error(classes, karpenter_data, sandbox, tmp_path):
    sandbox.add_image("custom-x86", image_id="ami-123")
    sandbox.add_image("custom-arm", image_id="ami-456", architecture="arm64")
    warned = {}
    for example in sorted((karpenter_data / "examples").glob("*.yaml")):
        text = example.read_text().replace("${CLUSTER_NAME}", "staging")
        (found,) = classes(text=text, kubernetes="1.35" if "windows2025" in text else "1.32")
        if found["findings"]:
            warned[example.stem] = set(codes(found))
    # These are true: a path of AL2's on AL2023, no taint under Custom, and a release of 2024.
    assert warned == {
        "al2-kubelet-log-query": {"user-data-family"},
        "custom-family": {"user-data-family"},
        "custom-family-with-alias": {"user-data-family"},
        "min-values-family": {"deprecated"},
        "min-values-multiple-keys": {"deprecated"},
    }


@pytest.fixture
def shell(sandbox, tool, tmp_path, tmp_path_factory):
    """Runs a script in a repository that has the example's chart, and a folder with what that renders."""
    scratch = tmp_path_factory.mktemp("runner")
    path = os.pathsep.join([str(tool("helm")), str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | sandbox.env(scratch) | {"PATH": path, "RUNNER_TEMP": str(scratch)}

    def run(script, **variables):
        words = ["bash", "-e", "-c", script]
        return subprocess.run(words, cwd=tmp_path, env=env | variables, capture_output=True, text=True)

    assert run(f"cp -r '{EXAMPLE}/chart' .; mkdir karpenter; helm template chart > karpenter/all.yaml").returncode == 0
    commit(tmp_path)
    return run


def edit_both(folder, old, new):
    for file in (folder / "chart/values.yaml", folder / "karpenter/all.yaml"):
        file.write_text(file.read_text().replace(old, new))


def test_helm_is_piped_into_it_as_the_page_shows(shell):
    line = "helm template chart | nodeclass check - -k 1.33"
    done = shell(line)
    assert (done.returncode, done.stderr) == (0, "")
    assert f"$ {line}\n{done.stdout}" in (ROOT / "docs/start.md").read_text()


def test_the_hooks_stop_a_bad_class(shell, tmp_path):
    (local,) = yaml.safe_load((EXAMPLE / "pre-commit-config.yaml").read_text())["repos"]
    assert [shell(hook["entry"]).returncode for hook in local["hooks"]] == [0, 0]
    edit_both(tmp_path, "50Gi", "50GB")
    assert ["[volume-size]" in shell(hook["entry"]).stderr for hook in local["hooks"]] == [True, True]


@pytest.mark.parametrize(
    ("folder", "asks_aws", "expected"),
    [("chart", "true", (3, "downgrade")), ("karpenter", "false", (0, "Nodes may be replaced"))],
)
def test_the_workflow_writes_its_review_to_the_summary(shell, tmp_path, folder, asks_aws, expected):
    workflow = yaml.safe_load((EXAMPLE / "pull-request.yml").read_text())
    edit_both(tmp_path, PINNED, OLD)
    commit(tmp_path)
    summary = tmp_path / "summary.md"
    variables = workflow["env"] | {"MANIFESTS": folder, "ASK_AWS": asks_aws, "GITHUB_STEP_SUMMARY": str(summary)}
    done = shell(workflow["jobs"]["check"]["steps"][-1]["run"], **variables)
    assert done.returncode == expected[0], done.stderr
    assert expected[1] in summary.read_text()


def test_actionlint_passes_the_workflow(tool):
    words = [tool("actionlint") / "actionlint", "-shellcheck", tool("shellcheck") / "shellcheck"]
    done = subprocess.run([*words, EXAMPLE / "pull-request.yml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
