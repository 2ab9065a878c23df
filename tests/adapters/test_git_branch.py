"""Fetching a deploy branch from a remote that does not answer."""

import os
import subprocess
from contextlib import suppress
from datetime import UTC, datetime

import psutil

from nodeclass_provider.adapters import git_branch
from nodeclass_provider.adapters.git import Repository
from nodeclass_provider.adapters.pulumi.branch import DeployBranches


def test_a_fetch_that_times_out_gives_the_old_view_and_leaves_no_process(tmp_path, monkeypatch):
    def git(*arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@invalid", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    git("init", "--initial-branch=main")
    git("commit", "--allow-empty", "--message=first")
    git("clone", "--quiet", ".", "clone")
    seen = git("rev-parse", "HEAD")
    git("commit", "--allow-empty", "--message=second")
    git("-C", "clone", "config", "remote.origin.uploadpack", f"echo $$ >'{tmp_path}/pid'; exec sleep 20 #")
    monkeypatch.setattr(git_branch, "_FETCH_SECONDS", 2)

    branches = DeployBranches(fetches=True)
    assert branches.open(Repository(tmp_path / "clone", field=""), "main", datetime.now(UTC)).commit == seen
    (problem,) = branches.problems
    assert (problem.code, "could not be fetched (no answer in 2 seconds)" in problem.message) == ("git-failed", True)
    with suppress(psutil.NoSuchProcess):
        remote = psutil.Process(int((tmp_path / "pid").read_text()))
        psutil.wait_procs([remote], timeout=1)
        assert remote.status() == psutil.STATUS_ZOMBIE
