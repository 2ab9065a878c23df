"""Builds the Go programs that judge us, and puts questions to them."""

import atexit
import json
import os
import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

HERE = Path(__file__).parent
BUILD = HERE / ".build"
KARPENTER = "github.com/aws/karpenter-provider-aws"


def go(module, *arguments):
    """Runs the Go that the module's go.mod names. The go command fetches it like any module, if it must."""
    folder = HERE / module
    version = re.search(r"^go (\S+)$", (folder / "go.mod").read_text(), re.MULTILINE)[1]
    env = os.environ | {"GOTOOLCHAIN": f"go{version}"}
    done = subprocess.run(["go", *arguments], cwd=folder, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"go {' '.join(arguments)} failed in {folder}:\n{done.stderr}")
    return done.stdout


def build(module, package="."):
    binary = BUILD / (module if package == "." else Path(package).name)
    go(module, "build", "-o", str(binary), package)
    return binary


@cache
def dependency(module, name):
    """The version and folder of one of the module's pinned dependencies."""
    found = json.loads(go(module, "mod", "download", "-json", name))
    return found["Version"], Path(found["Dir"])


@dataclass(frozen=True)
class Judge:
    """One release of Karpenter."""

    process: subprocess.Popen
    version: str
    crds: Path

    def replies(self, question, cases):
        """For each case an `answer`, or Karpenter's `error`."""
        print(json.dumps({"question": question, "cases": cases}), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        assert line, f"Karpenter {self.version} ended with status {self.process.wait()}"
        return json.loads(line)

    def ask(self, question, cases):
        replies = self.replies(question, cases)
        for case, reply in zip(cases, replies, strict=True):
            assert "error" not in reply, f"{reply['error']}\n{json.dumps(case)}"
        return [reply["answer"] for reply in replies]


@cache
def karpenter(module="karpenter"):
    version, folder = dependency(module, KARPENTER)
    process = subprocess.Popen([build(module)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")
    atexit.register(process.communicate)
    return Judge(process, version, folder / "pkg" / "apis" / "crds")
