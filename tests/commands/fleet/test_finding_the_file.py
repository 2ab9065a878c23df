"""Which files count as fleet files, and whose blocks hold in a folder."""

from pathlib import Path

import pytest

from nodeclass_provider.adapters.files.fleet_file import blocks_for
from nodeclass_provider.findings import NodeClassError

FILE = Path("nodeclass.yaml")
BLOCKING = "format: 1\nblocked:\n  - {release: v20261201}\n"
CLASS = "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nmetadata: {name: general}\n"
NOT_OURS = {
    "a class": CLASS,
    "a class with our words in it": f"{CLASS}spec:\n  tags: {{format: 1}}\n  userData: |\n    blocked: no\n",
    "two classes": f"{CLASS}---\n{CLASS}",
    "a list of patches": "- {op: replace, path: /spec/role, value: nodes}\n",
    "a chart's values": "role: nodes\nlogging:\n  format: json\n",
    "a chart's values with a format": "role: nodes\nformat: json\n",
    "a chart's values with environments": "environments: [dev]\nclass: {apiVersion: karpenter.k8s.aws/v1}\n",
    "a template": f"{{{{- if .Values.on }}}}\n{CLASS}spec:\n  tags:\n    format: {{{{ .Values.f }}}}\n{{{{- end }}}}\n",
    "a template of values": "role: {{ .Values.role }}\n{{- toYaml .Values.rest }}\n",
    "a template that includes another": '{{- include "karpenter.class" . }}\n',
    "a class with an unknown tag": f"{CLASS}spec: {{role: !Ref Role}}\n",
    "a class in a merge conflict": f"{CLASS}<<<<<<< HEAD\nspec: 1\n=======\nspec: 2\n>>>>>>> main\n",
}
DAMAGED = {
    "empty": "",
    "cut in its first word": "# Our fleet: all of it\nform",
    "cut in a reason": 'format: 1\nblocked:\n  - {release: v20261201, reason: "rejects {apiVersion: v1',
    "cut JSON": '{"format": 1, "blocked": [{"reason": "a, apiVersion: v1", "rel',
    "no format": "blocked: [{release: v20261201}]\n",
    "a mistyped key": "format: 1\nblokced: [{release: v20261201}]\n",
    "capitals": "Format: 1\nBlocked: [{release: v20261201}]\n",
    "under another key": "fleet:\n  format: 1\n  blocked: [{release: v20261201}]\n",
    "with a class's keys": BLOCKING + CLASS,
    "after a class": f"{CLASS}---\n{BLOCKING}",
    "a template in a reason": f"{BLOCKING}  - release: v20261208\n    reason: {{{{ .Values.x }}}}\napiVersion: v1\n",
    "a merge conflict": f"<<<<<<< HEAD\n{BLOCKING}=======\n{CLASS}>>>>>>> main\n",
}


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def blocked_in(folder="."):
    return {block.subject for block in blocks_for(Path(folder))}


@pytest.mark.parametrize("reason", ["kubelet rejects {apiVersion: v1beta1}", "See\napiVersion: v1\nkind: Pod"])
def test_no_reason_turns_the_blocks_off(nodeclass, reason):
    FILE.write_text(BLOCKING)
    nodeclass("block", "v20261208", "--reason", reason)
    assert blocked_in() == {"v20261201", "v20261208"}
    nodeclass("unblock", "v20261208")


def test_no_comment_turns_the_blocks_off(nodeclass):
    FILE.write_text(f"# Unlike a class, apiVersion: is not needed here.\n{BLOCKING}")
    nodeclass("unblock", "v20261201", "--dry-run")


@pytest.mark.parametrize("name", ["nodeclass.yaml", "nodeclass.yml"])
@pytest.mark.parametrize("kind", NOT_OURS)
def test_another_tools_file_is_passed_over(nodeclass, kind, name):
    FILE.write_text(BLOCKING)
    write(f"project/{name}", NOT_OURS[kind])
    assert blocked_in("project") == {"v20261201"}
    nodeclass("unblock", "v20261201", "--cwd", "project")


@pytest.mark.parametrize("kind", DAMAGED)
def test_a_damaged_file_stops_the_run_even_above_a_good_one(nodeclass, kind):
    FILE.write_text(DAMAGED[kind])
    assert "nodeclass.yaml, line" in nodeclass("status", code=1).stderr
    write("project/nodeclass.yaml", "format: 1\n")
    with pytest.raises(NodeClassError):
        blocked_in("project")


def test_the_blocks_of_every_file_up_to_the_root_hold(nodeclass, monkeypatch):
    FILE.write_text(BLOCKING)
    write("team/nodeclass.yaml", "format: 1\nblocked: [{release: v20261208}]\n")
    write("team/project/nodeclass.yaml", "format: 1\n")
    assert blocked_in("team/project") == {"v20261201", "v20261208"}
    write("elsewhere/fleet.yaml", "format: 1\nblocked: [{release: v20261215}]\n")
    monkeypatch.setenv("NODECLASS_FLEET", "elsewhere/fleet.yaml")
    assert blocked_in("team/project") == {"v20261201", "v20261208", "v20261215"}


def test_blocks_hold_in_a_submodule_and_in_a_nested_clone(nodeclass):
    FILE.write_text(BLOCKING)
    write(".git/modules/module/HEAD", "")
    write("module/.git", "gitdir: ../.git/modules/module\n")
    write("clone/.git/HEAD", "")
    assert blocked_in("module") == blocked_in("clone") == {"v20261201"}


def test_a_linked_work_tree_has_its_own_blocks(nodeclass):
    FILE.write_text(BLOCKING)
    write(".git/worktrees/branch/commondir", "../..\n")
    write("branch/.git", f"gitdir: {Path.cwd()}/.git/worktrees/branch\n")
    assert blocked_in("branch") == set()


def test_a_file_outside_every_repository_is_not_read(tmp_path):
    write(tmp_path / FILE, BLOCKING)
    write(tmp_path / "clone/.git/HEAD", "")
    assert blocked_in(tmp_path / "clone") == set()


@pytest.mark.parametrize(
    "name",
    ["nodeclass.yml", "NodeClass.YML", ".nodeclass.yaml", "node-class.yaml", "nodeclasses.yaml", "nodeclass.yaml.txt"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_fleet_file_with_almost_the_right_name_stops_the_run(nodeclass, name, encoding):
    Path(name).write_text(BLOCKING, encoding=encoding)
    write("project/nodeclass.yaml", "format: 1\n")
    for command in (["status"], ["init"], ["block", "v20261208", "--reason", "Bad", "--cwd", "project"]):
        error = nodeclass(*command, code=1)
        assert error.codes == {"fleet-file-missing"}
        assert f"{name} looks like a fleet file" in error.stderr
    with pytest.raises(NodeClassError):
        blocked_in("project")


def test_another_name_is_fine_for_a_file_that_is_read(nodeclass, monkeypatch):
    write("linked/nodeclass.yml", BLOCKING)
    Path("linked/nodeclass.yaml").symlink_to("nodeclass.yml")
    assert blocked_in("linked") == {"v20261201"}
    write("named/nodeclass.yml", BLOCKING)
    monkeypatch.setenv("NODECLASS_FLEET", "named/nodeclass.yml")
    assert blocked_in("named") == {"v20261201"}
