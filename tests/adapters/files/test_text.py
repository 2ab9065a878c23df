import codecs
import os
import stat
import subprocess
import sys

import pytest

from nodeclass_provider.adapters.files.text import MAX_FILE_BYTES, read_text, write_atomically
from nodeclass_provider.model.findings import NodeClassError

TEXT = "#!/bin/bash\necho 'größe 🚀'\n"


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("bom", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
def test_every_way_of_saving_reads_the_same(tmp_path, bom, encoding, line_end):
    (tmp_path / "f").write_bytes(bom + TEXT.replace("\n", line_end).encode(encoding))
    assert read_text(tmp_path / "f", field="userDataFile") == TEXT


@pytest.mark.parametrize(
    ("prepare", "words"),
    [
        (lambda path: None, "does not exist"),
        (lambda path: path.mkdir(), "is a directory"),
        (lambda path: path.symlink_to(path), "cannot read"),
        (lambda path: path.write_bytes("a\ngröße".encode("cp1252")), "line 2: not valid UTF-8"),
        (lambda path: path.write_bytes("a".encode("utf-16") + b"b"), "not valid UTF-16"),
        (lambda path: path.write_bytes("a: b".encode("utf-16-le")), "UTF-16 without a byte order mark"),
        (lambda path: path.write_bytes("a: b".encode("utf-32")), "UTF-32"),
        (lambda path: path.write_bytes(b"a" * (MAX_FILE_BYTES + 1)), "limit of 4 MiB"),
    ],
)
def test_an_unreadable_file_is_named_with_its_setting_and_a_next_step(tmp_path, prepare, words):
    prepare(tmp_path / "f")
    with pytest.raises(NodeClassError, match=words) as caught:
        read_text(tmp_path / "f", field="userDataFile")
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
