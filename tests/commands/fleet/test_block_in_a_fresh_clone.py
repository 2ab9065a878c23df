"""`block` where no root module has had `init`."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.terraform.module import FROZEN

A, B, C, D = (f"v2026050{day}" for day in range(1, 5))
PINS = Path("prod/nodeclass.auto.tfvars.json")


def pin(release):
    return json.loads((FROZEN / "0.2.0/prod.pins.tfvars.json").read_text().replace(A[1:], release[1:]))["pins"][
        "general"
    ]


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def clone_with(releases, error="Backend initialization required"):
    """Commits each release as the pin of `general` in turn. `gpu` has only ever had the last one."""
    git("init")
    Path("tofu").write_text(f"#!/bin/sh\necho '{error}' >&2; exit 1\n")
    Path("tofu").chmod(0o755)
    entries = {name: {"terraform": name, "command": "./tofu"} for name in ("staging", "prod")}
    for name in entries:
        Path(name).mkdir()
    Path("nodeclass.yaml").write_text(json.dumps({"format": 1, "environments": entries}))
    for release in releases:
        PINS.write_text(json.dumps({"pins": {"general": pin(release), "gpu": pin(releases[-1])}}))
        git("add", ".")
        git("commit", "--message", release)


@pytest.mark.parametrize(
    ("releases", "withdrawals", "expected"),
    [([A, B, C], [], B), ([A, B, C], [B], A), ([A, D, C], [], A), ([B, A, C], [A], C), ([C], [], C)],
)
def test_a_pin_goes_back_by_git_and_the_rest_is_named(nodeclass, withdrawn, releases, withdrawals, expected):
    clone_with(releases)
    withdrawn += withdrawals
    said = nodeclass("block", C, "--reason", "Bad", "--format", "json", code=1)
    assert json.loads(PINS.read_text())["pins"] == {"general": pin(expected), "gpu": pin(C)}
    assert sorted(said.json["failed"]) == ["prod", "staging"]
    assert said.codes == {"init-needed", "no-earlier-images"} | ({"history-unknown"} if expected != C else set())
    assert "prod/gpu" in said.stderr


def test_an_earlier_block_holds(nodeclass, withdrawn):
    clone_with([A, B, C])
    for release in (B, C):
        nodeclass("block", release, "--reason", "Bad", code=1)
    assert json.loads(PINS.read_text())["pins"]["general"] == pin(A)


@pytest.mark.parametrize(
    ("error", "options"),
    [("Module not installed", ["--dry-run"]), ("Module not installed", ["--no-rollback"]), ("Backend is down", [])],
)
def test_no_pin_moves_unasked_or_for_another_failure(nodeclass, withdrawn, error, options):
    clone_with([A, C], error)
    nodeclass("block", C, "--reason", "Bad", *options, code=1)
    assert json.loads(PINS.read_text())["pins"]["general"] == pin(C)
