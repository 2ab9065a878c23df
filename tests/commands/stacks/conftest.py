import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.project import ROOT


class Repository:
    """The root project under git, with no AWS or Pulumi settings in the environment."""

    def __init__(self, path):
        self.path = path
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "GIT_"))}
        self.env |= {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
            "AWS_EC2_METADATA_DISABLED": "true",
            "GIT_CONFIG_GLOBAL": os.devnull,
        }
        path.mkdir()
        (path / "userdata").mkdir()
        for file in (*ROOT.glob("Pulumi.*"), *ROOT.glob("userdata/*")):
            (path / file.relative_to(ROOT)).write_bytes(file.read_bytes())
        self.git("init", "--initial-branch", "main")
        self.commit()

    def git(self, *arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@invalid", *arguments]
        return subprocess.check_output(command, cwd=self.path, env=self.env, text=True).strip()

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--message", "test")

    def edit(self, old, new, name="Pulumi.prod.yaml"):
        text = (self.path / name).read_text()
        assert old in text
        (self.path / name).write_text(text.replace(old, new))


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "repository")
