"""`nodeclass review --base`, with git alone."""

import json

import pytest
from click.testing import CliRunner

from nodeclass_provider.adapters.pulumi.stack_file import edit_pins
from nodeclass_provider.cli.main import main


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
    assert "0 of 2" in review("--fail-on", "change,replacement,downgrade,owner-change").stdout


def test_a_moved_pin(review, repository):
    move_general(repository, "v20261201")
    found = changes(review)
    assert (found["prod/general"]["change"], found["prod/general"]["replacesNodes"]) == ("upgrade", "yes")
    assert found["prod/system"]["change"] == "unchanged"
    review("--fail-on", "downgrade,owner-change")
    review("--fail-on", "replacement", code=3)


def test_a_downgrade_to_a_strangers_image(review, repository):
    move_general(repository, "v20260101")
    repository.edit("602401143452", "012345678901")
    assert changes(review)["prod/general"]["risks"] == ["downgrade", "owner-change"]
    assert "602401143452 to 012345678901" in review("--fail-on", "owner-change", code=3).stdout


def test_stacks_and_pins_that_come_and_go_in_a_config_folder(review, repository):
    (folder := repository.path / "infra/stacks").mkdir(parents=True)
    (folder.parent / "Pulumi.yaml").write_text("name: a\nruntime: python\nstackConfigDir: stacks\n")
    text = (repository.path / "Pulumi.prod.yaml").read_text()
    (folder / "Pulumi.old.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    repository.commit()
    (folder / "Pulumi.old.yaml").rename(folder / "Pulumi.eu.prod.yaml")
    edit_pins(folder / "Pulumi.eu.prod.yaml", {"system": None})
    found = {name: change["change"] for name, change in changes(review, cwd=folder).items()}
    assert found == {"eu.prod/general": "pinned", "old/general": "unpinned", "old/system": "unpinned"}


def test_a_damaged_pin_is_an_error_but_its_repair_can_be_reviewed(review, repository):
    repository.edit("id: ami-04b5", "di: ami-04b5")
    assert "Pulumi.prod.yaml: general" in review(code=1).stderr
    repository.commit()
    repository.edit("di: ami-04b5", "id: ami-04b5")
    assert changes(review)["prod/general"]["change"] == "pinned"


@pytest.mark.parametrize("base", ["origin/main", "--output=x", ""])
def test_a_ref_that_git_does_not_have(review, base):
    assert "fetch it first" in review(base=base, code=1).stderr
