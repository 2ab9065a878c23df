"""`nodeclass review --base`, with git alone."""

import json
import shutil

import pytest
from click.testing import CliRunner

from nodeclass_provider.commands.main import main
from tests.support.pin_files import edit_pins


@pytest.fixture
def review(repository, monkeypatch):
    monkeypatch.setenv("PATH", repository.env["PATH"])

    def run(*arguments, code=0, base="main", cwd=repository.path):
        result = CliRunner().invoke(
            main, ["review", "--base", base, "--cwd", str(cwd), *arguments], catch_exceptions=False
        )
        assert result.exit_code == code, result.output
        return result

    return run


def changes(review, **options):
    return {f"{c['stack']}/{c['name']}": c for c in json.loads(review("--format", "json", **options).stdout)["classes"]}


def move_general(repository, release):
    repository.edit("v20260714", release)
    repository.edit("ami-04b5e8d5b3760b685", "ami-0123456789abcdef0")


def test_no_change_passes_every_gate(review):
    assert "0 of 4" in review("--fail-on", "change,replacement,downgrade,owner-change").stdout


def test_a_moved_pin(review, repository):
    move_general(repository, "v20261201")
    found = changes(review)
    assert (found["prod/general"]["change"], found["prod/general"]["replacesNodes"]) == ("upgrade", "yes")
    assert found["prod/system"]["change"] == "unchanged"
    review("--fail-on", "downgrade,owner-change")
    review("--fail-on", "replacement", code=3)


def test_a_pull_request_that_is_older_than_a_block(review, repository):
    (repository.path / "nodeclass.yaml").write_text("format: 1\nblocked: [{release: v20261201, reason: No DNS}]\n")
    review("--fail-on", "blocked")
    move_general(repository, "v20261201")
    assert changes(review)["prod/general"]["risks"] == ["blocked"]
    repository.commit()
    assert "v20261201 is blocked (No DNS)" in review("--fail-on", "blocked", code=3).stdout


def test_a_downgrade_to_a_strangers_image(review, repository):
    move_general(repository, "v20260101")
    repository.edit("602401143452", "012345678901")
    assert changes(review)["prod/general"]["risks"] == ["downgrade", "owner-change"]
    assert "602401143452 to 012345678901" in review("--fail-on", "owner-change", code=3).stdout


def test_stacks_and_pins_that_come_and_go_in_a_config_folder(review, repository):
    (folder := repository.path / "infra/stacks").mkdir(parents=True)
    (folder.parent / "Pulumi.yaml").write_text("name: a\nruntime: python\nstackConfigDir: stacks\n")
    text = (repository.path / "Pulumi.prod.yaml").read_text()
    (folder / "Pulumi.old.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    shutil.copytree(repository.path / "userdata", folder.parent / "userdata")
    repository.commit()
    (folder / "Pulumi.old.yaml").rename(folder / "Pulumi.eu.prod.yaml")
    edit_pins(folder / "Pulumi.eu.prod.yaml", {"system": None})
    found = {name: change["change"] for name, change in changes(review, cwd=folder).items()}
    assert found == {"eu.prod/general": "unchanged", "eu.prod/system": "unpinned"}


def test_a_damaged_pin_is_an_error_but_its_repair_can_be_reviewed(review, repository):
    repository.edit("id: ami-04b5", "di: ami-04b5")
    assert "Pulumi.prod.yaml/general: pin" in review(code=1).stderr
    repository.commit()
    repository.edit("di: ami-04b5", "id: ami-04b5")
    assert changes(review)["prod/general"]["change"] == "pinned"


@pytest.mark.parametrize("base", ["origin/main", "--output=x", ""])
def test_a_ref_that_git_does_not_have(review, base):
    assert "fetch it first" in review(base=base, code=1).stderr


@pytest.mark.parametrize(
    ("old", "new", "name", "replaces"),
    [
        ("KarpenterNodeRole-prod", "Other", "Pulumi.prod.yaml", "yes"),
        ("keyName: ops", "keyName: dev", "Pulumi.prod.yaml", "yes"),
        ("identityLabels: true", "identityLabels: false", "Pulumi.prod.yaml", "yes"),
        ("#!", "#! ", "userdata/general.sh", "yes"),
        ('nodeclass:kubernetesVersion: "1.33"', 'nodeclass:kubernetesVersion: "1.34"', "Pulumi.prod.yaml", "unknown"),
        ("aws:region: us-west-2", "aws:region: us-east-1", "Pulumi.prod.yaml", "unknown"),
        ("  nodeclass:manifestDir: manifests/prod\n", "", "Pulumi.prod.yaml", "maybe"),
        ("keyName: ops", "keyName: {secure: abc}", "Pulumi.prod.yaml", "yes"),
        ("keyName: ops", "keyName: ops\n      minimumAge: 3d", "Pulumi.prod.yaml", "no"),
        ("keyName: ops", "keyName: ops\n      metadata: {labels: {a: b}}", "Pulumi.prod.yaml", "no"),
    ],
)
def test_the_settings_and_files_that_git_holds_are_compared(review, repository, old, new, name, replaces):
    repository.edit(old, new, name)
    assert changes(review)["prod/general"]["replacesNodes"] == replaces
    review("--fail-on", "replacement", code=0 if replaces == "no" else 3)


def test_a_floating_class_whose_selection_changes_has_unknown_images(review, repository):
    repository.edit("minimumAge: 7d", "minimumAge: 30d", "Pulumi.staging.yaml")
    assert changes(review)["staging/system"]["change"] == "unknown"
    review("--fail-on", "downgrade", code=3)


def test_what_only_the_program_knows_is_unknown(review, repository):
    (repository.path / "unrelated.py").write_text("print()")
    review("--fail-on", "replacement")
    (repository.path / "__main__.py").write_text("from pulumi_nodeclass import *\nNodeClass('a', spec={})\n")
    review("--fail-on", "replacement", code=3)
    repository.commit()
    review("--fail-on", "replacement")
    repository.edit("KarpenterNodeRole-prod", "Other")
    assert changes(review)["prod/(classes in code)"]["replacesNodes"] == "unknown"


@pytest.mark.parametrize("how", ["renamed", "config folder", "project folder", "symlink"])
def test_a_downgrade_is_found_wherever_its_file_has_gone(review, repository, how):
    path, cwd = repository.path, repository.path
    move_general(repository, "v20260101")
    (folder := path / "elsewhere").mkdir()
    if how == "renamed":
        (path / "Pulumi.prod.yaml").rename(path / "Pulumi.production.yaml")
    elif how == "config folder":
        repository.edit("runtime: python", "runtime: python\nstackConfigDir: elsewhere", "Pulumi.yaml")
        for file in path.glob("Pulumi.*.yaml"):
            file.rename(folder / file.name)
    elif how == "project folder":
        for file in (*path.glob("Pulumi.*"), path / "userdata"):
            file.rename((cwd := folder) / file.name)
    else:
        (path / "Pulumi.prod.yaml").rename(folder / "prod.yaml")
        (path / "Pulumi.prod.yaml").symlink_to("elsewhere/prod.yaml")
    assert sorted(change["change"] for change in changes(review, cwd=cwd).values()) == ["downgrade", *["unchanged"] * 3]
    repository.commit()
    review("--fail-on", "change", cwd=cwd)


def test_a_direction_that_cannot_be_told_holds_the_gate(review, repository):
    repository.edit("      release: v20260714\n", "")
    repository.edit("amazon-eks-node-al2023-x86_64-standard-1.33-v20260714", "golden-9")
    repository.commit()
    repository.edit("ami-04b5e8d5b3760b685, name: golden-9", "ami-0123456789abcdef0, name: golden-8")
    review("--fail-on", "downgrade", code=3)


@pytest.mark.parametrize(
    ("old", "new", "name", "code"),
    [
        (
            "  nodeclass:requirePins: true\n",
            "<<<<<<< HEAD\n  a:b: c\n=======\n>>>>>>> other\n",
            "Pulumi.prod.yaml",
            "merge-conflict",
        ),
        ("nodeclass:manifestDir", "nodeClass:manifestDir", "Pulumi.prod.yaml", "namespace-typo"),
        ("runtime: python", "runtime: python\nstackConfigDir: absent", "Pulumi.yaml", "no-such-stack"),
    ],
)
def test_a_file_that_cannot_be_compared_names_the_cause(review, repository, old, new, name, code):
    repository.edit(old, new, name)
    assert f"[{code}]" in review(code=1).stderr


@pytest.mark.parametrize("path", ["../private.yaml", ".git/config", "link.yaml"])
def test_a_pull_request_cannot_make_the_review_read_the_machines_files(review, repository, path):
    (repository.path.parent / "private.yaml").write_text("kind: EC2NodeClass\napiVersion: hunter2\nspec: {}\n")
    (repository.path / "link.yaml").symlink_to("../private.yaml")
    repository.edit("      keyName: ops\n", f"      keyName: ops\n      fromFile: {path}\n")
    assert "hunter2" not in review("--fail-on", "replacement", code=3).output


def into_subfolder(repository, name):
    (folder := repository.path / name).mkdir()
    for path in (*repository.path.glob("Pulumi.*"), repository.path / "userdata"):
        path.rename(folder / path.name)
    return folder


@pytest.mark.parametrize(
    ("fleet", "prod"),
    [(None, "nodes:prod"), ("format: 1\nenvironments: {live: {pulumi: nodes, stack: prod}}\n", "live")],
)
def test_outside_a_project_it_covers_every_project_that_uses_us(review, repository, fleet, prod):
    into_subfolder(repository, "nodes")
    (repository.path / "network").mkdir()
    (repository.path / "network/Pulumi.yaml").write_text("name: network\nruntime: python\n")
    (repository.path / "network/Pulumi.dev.yaml").write_text("config: {}\n")
    if fleet:
        (repository.path / "nodeclass.yaml").write_text(fleet)
    assert {each["stack"] for each in changes(review).values()} == {prod, "nodes:staging"}, "it has only moved"
    repository.commit()
    review("--fail-on", "change")

    repository.edit("ami-04b5e8d5b3760b685", "ami-0123456789abcdef0", "nodes/Pulumi.prod.yaml")
    assert [name for name, each in changes(review).items() if each["replacesNodes"] != "no"] == [f"{prod}/general"]
    shutil.rmtree(repository.path / "nodes")
    assert "the project is deleted" in review("--fail-on", "removal", code=3).stdout
    repository.commit()
    assert "[no-project]" in review(code=1).stderr


def test_outside_a_project_a_terraform_workspace_is_unknown_once_a_file_of_its_may_have_changed(review, repository):
    into_subfolder(repository, "nodes")
    (repository.path / "nodeclass.yaml").write_text("format: 1\nenvironments: {edge: {terraform: edge}}\n")
    repository.commit()
    (repository.path / "README.md").write_text("Nodes")
    repository.edit("config:", "config: # of prod", "nodes/Pulumi.prod.yaml")
    review("--fail-on", "change")
    (repository.path / "startup.sh").write_text("echo")
    found = changes(review)["edge/(classes in code)"]
    assert found["replacesNodes"] == "unknown"
    assert "startup.sh has changed" in found["doubts"]


def test_listing_a_patched_field_replaces_no_node(review, repository):
    repository.edit(
        "nodeclass:defaults:\n", "nodeclass:defaults:\n    patchedFields: [role]\n    escapeForFlux: true\n"
    )
    review("--fail-on", "change")


ROLE = "      role: KarpenterNodeRole-prod\n"
TERMS = "      spec:\n        amiSelectorTerms: [{alias: bottlerocket@latest}]\n"


def let_code_add_settings(repository, left_out):
    program = (
        "from pulumi_nodeclass import from_config\nfrom shared import DEFAULTS\n\nfrom_config(defaults=DEFAULTS)\n"
    )
    (repository.path / "__main__.py").write_text(program)
    repository.edit("  nodeclass:configOnly: true\n", "")
    repository.edit(left_out, "")
    repository.commit()


@pytest.mark.parametrize("left_out", [ROLE, TERMS, ""], ids=["no role", "no terms", "whole"])
@pytest.mark.parametrize("added", ["keyName: dev", "keyName: null", "identityLabels: false"])
def test_a_changed_class_holds_the_gates_where_code_may_add_to_it(review, repository, left_out, added):
    """`null` and `false` seem to change nothing, but remove a key or labels that the program's defaults give."""
    let_code_add_settings(repository, left_out)
    review("--fail-on", "change,replacement,downgrade,removal")
    repository.edit("      minimumAge: 7d\n", f"      minimumAge: 7d\n      {added}\n")
    found = changes(review)
    assert found["prod/system"]["replacesNodes"] in ("yes", "unknown")
    assert found["prod/general"]["conditions"] == []
    review("--fail-on", "replacement", code=3)
