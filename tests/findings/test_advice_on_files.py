"""Doing what an error about a file says lets the file be read or written."""

import re
import shlex
from dataclasses import replace

import pytest

from nodeclass_provider.adapters.files import manifests
from nodeclass_provider.adapters.files.local import LocalFiles
from nodeclass_provider.adapters.files.owner_files import owner_file
from nodeclass_provider.lifecycle.rollback import plan_rollback
from nodeclass_provider.manifest.header import HEADER
from nodeclass_provider.settings.layers import load_class
from tests.commands.stacks.conftest import repository  # noqa: F401
from tests.findings.asserts import problems_of
from tests.lifecycle.stacks import A, two_stacks
from tests.support.environment import run
from tests.support.project import NETWORK, selecting

CLASS = """\
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: web}
spec:
  amiSelectorTerms: [{alias: al2023@latest}]
"""
NO_BREAK = "\N{NO-BREAK SPACE}"


def load(folder, path="web.yaml"):
    return load_class("web", {"fromFile": path}, {"spec": NETWORK}, LocalFiles(folder)).settings


@pytest.mark.parametrize(
    ("text", "advice", "edit"),
    [
        (f"```yaml\n{CLASS}```\n", "Remove the lines with ```", (r"```.*\n", "")),
        (CLASS.replace("  ami", "\tami"), "Indent with spaces", ("\t", "  ")),
        (CLASS.replace("  ami", f"{NO_BREAK * 2}ami"), "plain space", (NO_BREAK, " ")),
        (f"{CLASS}kind: EC2NodeClass\n", "Keep one of the two", (r"kind.*\n\Z", "")),
        (f"{CLASS}tags: {{team: web}}\n", "Indent it under spec", ("tags", "  tags")),
        (f"{CLASS}  tags: {{team: *}}\n", "quotes", (r"\*", "'*'")),
        (f"{CLASS}  context: !web\n", "quote a value that starts with !", ("!web", "'!web'")),
        (f"<<<<<<< ours\n{CLASS}=======\n>>>>>>> theirs\n", "remove git's markers", (r"[<=>]{7}.*\n", "")),
    ],
)
def test_a_class_file_that_cannot_be_read(tmp_path, text, advice, edit):
    (file := tmp_path / "web.yaml").write_text(text)
    assert advice in problems_of(load, tmp_path)[0].hint
    file.write_text(re.sub(*edit, text))
    assert str(load(tmp_path).spec.alias) == "al2023@latest"


@pytest.fixture
def wanted(tmp_path):
    (tmp_path / "out").mkdir()
    return manifests.Manifest(tmp_path / "out/web.yaml", HEADER + CLASS, "app/prod/0123456789ab")


def test_a_handwritten_manifest_becomes_the_source_of_its_class(tmp_path, wanted):
    wanted.path.write_text(CLASS)
    assert "move it out of this folder, and name it in fromFile" in problems_of(manifests.write, wanted)[0].hint
    wanted.path.rename(tmp_path / "web.yaml")
    assert str(load(tmp_path).spec.alias) == "al2023@latest"
    assert manifests.write(wanted) == "missing"


@pytest.mark.parametrize(
    ("damage", "advice"),
    [
        (lambda path: owner_file(path).unlink(), "or delete the file"),
        (lambda path: owner_file(path).write_text("junk"), "delete both files"),
        (
            lambda path: owner_file(path).write_text(owner_file(path).read_text().replace("prod", "old")),
            "delete the file and",
        ),
    ],
)
def test_a_manifest_that_is_to_be_deleted_is_written_again_before_the_commit(wanted, damage, advice):
    manifests.write(wanted)
    damage(wanted.path)
    (problem,) = problems_of(manifests.write, wanted)
    assert advice in problem.hint
    assert "this again before you commit" in problem.hint
    wanted.path.unlink()
    owner_file(wanted.path).unlink(missing_ok=True)
    manifests.write(wanted)
    assert manifests.check(wanted) == "current"


@pytest.mark.parametrize("merge", ["--no-ff", "--ff-only"])
def test_the_commit_that_changed_the_family_can_be_reverted_as_printed(repository, merge):  # noqa: F811
    repository.git("switch", "--create", "family")
    repository.edit("al2023@", "bottlerocket@")
    repository.commit()
    repository.git("switch", "main")
    before = repository.git("rev-parse", "HEAD^{tree}")
    repository.git("merge", merge, "--no-edit", "family")

    _, prod = two_stacks()
    prod.deploy(A)
    prod.aws.publish("bottlerocket", "v1.52.0", 9)
    prod.config["classes"]["general"] = selecting("bottlerocket@latest")
    prod.deploy("v1.52.0")
    data = prod.data("config")
    state = data.deployed["general"]
    merged = state.current.model_copy(update={"deployed_in": repository.git("rev-parse", "HEAD")})
    state = replace(state.with_history([merged, *state.history[1:]]), is_merged=True)
    (problem,) = problems_of(run, plan_rollback(replace(data, deployed={"general": state}), ["general"], None))

    repository.git(*shlex.split(re.search(r"`git (.*)`", problem.hint)[1]), "--no-edit")
    assert repository.git("rev-parse", "HEAD^{tree}") == before
