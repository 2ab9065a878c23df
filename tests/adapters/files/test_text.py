import os
import stat
import subprocess
import sys

import pytest

from nodeclass_provider.adapters.files.local import LocalFiles
from nodeclass_provider.adapters.files.text import MAX_FILE_BYTES, read_text, write_atomically
from nodeclass_provider.findings import NodeClassError

TEXT = "#!/bin/bash\necho 'größe 🚀'\n"


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_every_way_of_saving_utf_8_reads_the_same(tmp_path, encoding, line_end):
    (tmp_path / "f").write_bytes(TEXT.replace("\n", line_end).encode(encoding))
    assert read_text(tmp_path / "f", field="userDataFile") == TEXT


def test_a_tilde_is_the_home_folder_only_at_the_start_of_a_path(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("home/a", "project/~a.sh", "project/b/~/a"):
        write_atomically(tmp_path / name, name.encode())
    files = LocalFiles(tmp_path / "project")
    assert [files.text(path, field="") for path in ("~/a", "~a.sh", "b/~/a")] == [
        "home/a",
        "project/~a.sh",
        "project/b/~/a",
    ]


@pytest.mark.parametrize(
    ("prepare", "code"),
    [
        (lambda path: None, "file-missing"),
        (lambda path: path.mkdir(), "file-unreadable"),
        (lambda path: path.symlink_to(path), "file-unreadable"),
        (lambda path: path.write_bytes("a\ngröße".encode("cp1252")), "file-not-utf8"),
        (lambda path: path.write_bytes("a: b".encode("utf-16")), "file-not-utf8"),
        (lambda path: path.write_bytes("a: b".encode("utf-16-le")), "file-not-utf8"),
        (lambda path: path.write_bytes("a: b".encode("utf-32")), "file-not-utf8"),
        (lambda path: path.write_bytes(b"a" * (MAX_FILE_BYTES + 1)), "file-too-large"),
    ],
)
def test_an_unreadable_file_is_named_with_its_setting_and_a_next_step(tmp_path, prepare, code):
    prepare(tmp_path / "f")
    with pytest.raises(NodeClassError) as caught:
        read_text(tmp_path / "f", field="userDataFile")
    assert caught.value.codes == [code]
    (problem,) = caught.value.problems
    assert problem.field == "userDataFile"
    assert str(tmp_path / "f") in problem.message
    assert problem.hint


def test_a_new_file_gets_its_folders_and_the_usual_mode(tmp_path):
    path = tmp_path / "a" / "b" / f"{'n' * 250}.yaml"
    write_atomically(path, b"new")
    (tmp_path / "usual").touch()
    assert (path.read_bytes(), mode_of(path)) == (b"new", mode_of(tmp_path / "usual"))
    assert list(path.parent.iterdir()) == [path]


def test_a_file_keeps_its_mode_unless_one_is_given(tmp_path):
    path = tmp_path / "f"
    write_atomically(path, b"1", mode=0o640)
    write_atomically(path, b"2")
    assert mode_of(path) == 0o640
    write_atomically(path, b"3", mode=0o600)
    assert mode_of(path) == 0o600


def test_a_symlink_stays_and_its_target_changes(tmp_path):
    (tmp_path / "link").symlink_to("elsewhere/real")
    write_atomically(tmp_path / "link", b"new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "elsewhere" / "real").read_bytes() == b"new"


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(OSError(28, "No space left on device"), NodeClassError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch, fault, raised):
    def fail(_descriptor):
        raise fault

    (tmp_path / "f").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised):
        write_atomically(tmp_path / "f", b"new")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"f": b"old"}


def test_a_folder_in_the_way_is_an_error_that_leaves_nothing_behind(tmp_path):
    (tmp_path / "f").mkdir()
    with pytest.raises(NodeClassError, match="cannot write"):
        write_atomically(tmp_path / "f", b"new")
    assert [path.name for path in tmp_path.iterdir()] == ["f"]


def test_only_our_own_abandoned_temporary_files_are_swept(tmp_path):
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as ended:
        ended.wait()
    of_a_dead_writer = f".nodeclass-{ended.pid}-{'0' * 12}.tmp"
    ancient, in_use = (f".nodeclass-{os.getpid()}-{digit * 12}.tmp" for digit in "12")
    for name in (of_a_dead_writer, ancient, in_use, ".notes.tmp"):
        (tmp_path / name).touch()
    for name in (ancient, ".notes.tmp"):
        os.utime(tmp_path / name, (0, 0))
    write_atomically(tmp_path / "f", b"")
    assert {path.name for path in tmp_path.iterdir()} == {"f", in_use, ".notes.tmp"}
