"""Commands that are killed, and commands that run at once."""

import subprocess
import sys

import pytest

from nodeclass_provider.adapters.files import editing
from nodeclass_provider.adapters.files.editing import locked
from nodeclass_provider.adapters.pulumi.stack_file import read_pins
from nodeclass_provider.findings import NodeClassError
from tests.support.pin_files import edit_pins
from tests.support.project import ROOT

OLD = "# prod\nconfig:\n  aws:region: us-west-2\n"
NEW = OLD + "  nodeclass:pins:\n    a:\n      format: 1\n"

# One child for each line that the write executes, which kills itself on reaching that line.
KILLED_AT_EVERY_LINE = """
import itertools, os, pathlib, signal, sys
import filelock
from nodeclass_provider.adapters.files import text
from tests.support.pin_files import edit_pins

for step in itertools.count():
    path = pathlib.Path(sys.argv[1], str(step), "Pulumi.prod.yaml")
    path.parent.mkdir()
    path.write_text(sys.argv[2])
    if os.fork() == 0:
        lines = itertools.count()
        def trace(frame, event, _):
            if frame.f_code.co_filename == text.__file__:
                if event == "line" and next(lines) == step:
                    os.kill(os.getpid(), signal.SIGKILL)
                return trace
        sys.settrace(trace)
        edit_pins(path, {"a": {"format": 1}})
        os._exit(0)
    if (status := os.waitstatus_to_exitcode(os.wait()[1])) != -signal.SIGKILL:
        sys.exit(status)
"""

PIN_MANY = """
import pathlib, sys
import filelock
from nodeclass_provider.findings import NodeClassError
from tests.support.pin_files import edit_pins

print(flush=True)
sys.stdin.read()
for number in range(25):
    while True:
        try:
            edit_pins(pathlib.Path(sys.argv[1]), {f"{sys.argv[2]}-{number}": {"format": 1}})
            break
        except NodeClassError as error:
            assert error.codes == ["file-changed"]
"""


@pytest.fixture(autouse=True)
def _own_lock_folder(tmp_path_factory, monkeypatch):
    folder = str(tmp_path_factory.mktemp("locks"))
    monkeypatch.setenv("TMPDIR", folder)
    monkeypatch.setattr("tempfile.tempdir", folder)


def test_a_kill_at_any_line_leaves_the_old_file_or_the_new_and_the_next_edit_cleans_up(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED_AT_EVERY_LINE, tmp_path, OLD], cwd=ROOT, check=True)
    paths = list(tmp_path.glob("*/Pulumi.prod.yaml"))
    assert {path.read_text() for path in paths} == {OLD, NEW}
    assert list(tmp_path.glob("*/.*.tmp")), "no kill fell between the write and the rename"
    assert list(tmp_path.glob("*/*.yaml")) == paths
    for path in paths:
        edit_pins(path, {"a": {"format": 1}})
        assert [each.read_text() for each in path.parent.iterdir()] == [NEW]


def test_commands_at_once_lose_no_pin_even_through_a_symlink(tmp_path):
    path, link = tmp_path / "Pulumi.prod.yaml", tmp_path / "link.yaml"
    path.write_text(OLD)
    link.symlink_to(path)
    pipes = {"cwd": ROOT, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", PIN_MANY, path, "a"], **pipes) as first,
        subprocess.Popen([sys.executable, "-c", PIN_MANY, link, "b"], **pipes) as second,
    ):
        for writer in (first, second):
            writer.stdout.readline()
        for writer in (first, second):
            writer.stdin.close()
    assert (first.returncode, second.returncode) == (0, 0)
    assert len(read_pins(path.read_text(), source="")) == 50


def test_a_lock_that_is_never_released_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(editing, "LOCK_TIMEOUT_SECONDS", 0.05)
    (tmp_path / "f").write_text(OLD)
    with locked(tmp_path / "f"), pytest.raises(NodeClassError, match="another nodeclass command"):
        edit_pins(tmp_path / "f", {"a": {}})
