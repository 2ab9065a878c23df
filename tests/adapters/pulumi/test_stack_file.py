"""The editor on the layouts that people and Pulumi produce."""

import json
import os
import re

import pytest

from nodeclass_provider.adapters.pulumi import stack_file
from nodeclass_provider.adapters.pulumi.stack_file import (
    CLASSES_KEY,
    MAX_CONFIG_BYTES,
    PINS_KEY,
    read_pins,
    with_entries,
)
from nodeclass_provider.findings import NodeClassError
from tests.adapters.pulumi.pins import TREACHEROUS, WRITTEN, pin
from tests.support.pin_files import edit_entries, edit_pins

pytestmark = pytest.mark.usefixtures("either_parser")

HEAD = "config:\n  nodeclass:pins:\n"
SMALL = {"a": {"format": 1}}


def edit(text, changes):
    return with_entries(text, {PINS_KEY: changes}, source="Pulumi.prod.yaml")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "Pulumi.prod.yaml"


def test_a_missing_file_is_created_in_the_documented_form_and_no_lock_is_left(path):
    edit_pins(path, {"general": pin()})
    assert path.read_text() == HEAD + WRITTEN
    assert read_pins(path.read_text(), source="") == {"general": pin()}
    assert list(path.parent.iterdir()) == [path]


NEW = "  nodeclass:pins:\n    a:\n      format: 1\n"
ADDING = {
    "only comments": ("# prod\n", f"# prod\nconfig:\n{NEW}"),
    "an empty document": ("---\n", f"---\nconfig:\n{NEW}"),
    "no config": ("encryptionsalt: v1:x\n", f"encryptionsalt: v1:x\nconfig:\n{NEW}"),
    "null config": ("config:  # none\nz: 1\n", f"config:  # none\n{NEW}z: 1\n"),
    "empty config": ("config: {}\n", f"config:\n{NEW}"),
    "no pins": ("config:\n  p:k: v\n\n# salt\nz: 1\n", f"config:\n  p:k: v\n{NEW}\n# salt\nz: 1\n"),
    "document markers": ("---\nconfig:\n  p:k: v\n...\n", f"---\nconfig:\n  p:k: v\n{NEW}...\n"),
    "beside a script": ("config:\n  p:k: |\n    # ls\n\nz: 1\n", f"config:\n{NEW}  p:k: |\n    # ls\n\nz: 1\n"),
    "beside kept blank lines": ("config:\n  p:k: |+\n    ls\n\nz: 1\n", f"config:\n{NEW}  p:k: |+\n    ls\n\nz: 1\n"),
    "after an unindented list": ("config:\n  p:k:\n  - 1\n  -\n", f"config:\n  p:k:\n  - 1\n  -\n{NEW}"),
    "no final newline": ("config:\n  p:k: v # c", f"config:\n  p:k: v # c\n{NEW[:-1]}"),
    "a script with no final newline": ("config:\n  p:k: |\n    ls", f"config:\n{NEW}  p:k: |\n    ls"),
    "empty pins": (
        "config:\n  nodeclass:pins: {}  # c\n",
        "config:\n  nodeclass:pins:  # c\n    a:\n      format: 1\n",
    ),
    "empty pins below": ("config:\n  nodeclass:pins:\n    {}\n", f"config:\n{NEW}"),
    "null pins": ("config:\n  nodeclass:pins: ~\n", f"config:\n{NEW}"),
    "a quoted key": ('config:\n  "nodeclass:pins":\n', 'config:\n  "nodeclass:pins":\n    a:\n      format: 1\n'),
    "four spaces": (
        "config:\n    p:k: v\n",
        "config:\n    p:k: v\n    nodeclass:pins:\n        a:\n            format: 1\n",
    ),
    "flow pins": (
        "config:\n  nodeclass:pins: {b: {}} # c\n",
        "config:\n  nodeclass:pins: {a: {format: 1}, b: {}} # c\n",
    ),
    "flow config": ("config: {p:k: v}\n", 'config: {"nodeclass:pins": {a: {format: 1}}, p:k: v}\n'),
    "json": (
        '{\n  "config": {\n    "p:k": "v"\n  }\n}\n',
        '{\n  "config": {\n    "nodeclass:pins": {a: {format: 1}},\n    "p:k": "v"\n  }\n}\n',
    ),
    "merged config": ("x: &x {p:k: v}\nconfig:\n  <<: *x\n", f"x: &x {{p:k: v}}\nconfig:\n  <<: *x\n{NEW}"),
}


@pytest.mark.parametrize(("before", "after"), ADDING.values(), ids=ADDING)
def test_adding_a_pin(before, after):
    assert edit(before, SMALL) == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (" # c\n    a:\n      format: 1\n  p:k: v\n", " {} # c\n  p:k: v\n"),
        ("\n    a: {format: 1}\n    # about b\n    b: {}\n", "\n    # about b\n    b: {}\n"),
        (" {a: {format: 1}}\n", " {}\n"),
        (" {a: {format: 1}, b: {}}\n", " {b: {}}\n"),
        (" {\n    b: {}, # c\n    a: {format: 1}\n    }\n", " {\n    b: {}, # c\n    }\n"),
        (" &pins\n    a: &unused\n      format: 1\n", " &pins {}\n"),
    ],
)
def test_removing_a_pin(before, after):
    assert edit("config:\n  nodeclass:pins:" + before, {"a": None}) == "config:\n  nodeclass:pins:" + after


def test_moving_a_pin_changes_only_the_values_that_differ_and_keeps_its_comments():
    before = HEAD + WRITTEN.replace("general:", "general:  # held\n      # ask ops").replace("01\n", "01 # why\n")
    assert edit(before, {"general": pin("v20261201")}) == before.replace("v20261101", "v20261201")


def test_a_key_that_a_pin_gains_goes_to_its_usual_place():
    assert edit(HEAD + WRITTEN.replace("      release: v20261101\n", ""), {"general": pin()}) == HEAD + WRITTEN


@pytest.mark.parametrize("damage", [" oops\n", "\n", "\n    - 1\n    - 2\n", " {format: true}\n", " |\n      text\n"])
def test_a_damaged_pin_can_be_replaced(damage):
    assert edit(f"{HEAD}    general:{damage}z: 1\n", {"general": pin()}) == f"{HEAD}{WRITTEN}z: 1\n"


@pytest.mark.parametrize("shared", [" *base\n", "\n      <<: *base\n"])
def test_a_pin_that_borrows_from_another_is_written_out(shared):
    base = f"{HEAD}    base: &base\n      format: 1\n      old: 1\n"
    assert edit(f"{base}    general:{shared}", {"general": pin()}) == base + WRITTEN


@pytest.mark.parametrize(
    ("text", "change", "words"),
    [
        (f"{HEAD}    a: &p\n      format: 0\n    b: *p\n", SMALL, "line 3: the value to change carries the anchor &p"),
        (f"{HEAD}    a:\n      images: &i {{}}\n    b: {{images: *i}}\n", {"a": None}, "&i, which line 5 uses"),
        (f"x: &x {{a: {{}}}}\n{HEAD}    <<: *x\n", {"a": None}, "line 4: a value to remove comes in through `<<`"),
        ("x: &x {p:k: v}\nconfig: *x\n", SMALL, "`config` is an alias"),
        ("config:\n  ? nodeclass:pins\n  : {}\n", SMALL, "a key stands apart from its colon"),
        (f"{HEAD}    a: 1\n    a: 2\n", SMALL, "already on line 3"),
        (f"{HEAD}<<<<<<< HEAD\n    a: 1\n=======\n", SMALL, "line 3: a merge conflict marker"),
        (f"{HEAD}    - a\n", SMALL, "has a list where a mapping belongs"),
        (f"{HEAD}    secure: v1:abc\n", SMALL, "as a secret"),
        ("a: 1\n---\nconfig: {}\n", SMALL, "line 3: a second YAML document"),
    ],
)
def test_what_cannot_be_edited_safely_is_refused_and_left_alone(path, text, change, words):
    path.write_text(text)
    with pytest.raises(NodeClassError, match=re.escape(words)):
        edit_pins(path, change)
    assert path.read_text() == text


def test_a_wrong_splice_is_caught_before_it_is_written(path, monkeypatch):
    path.write_text("config:\n  p:k: v\n")
    monkeypatch.setattr(stack_file, "splice", lambda *_, **__: f"config:\n{NEW}")
    with pytest.raises(NodeClassError, match="without changing something else"):
        edit_pins(path, SMALL)
    assert path.read_text() == "config:\n  p:k: v\n"


def test_names_and_values_that_look_like_something_else_read_back():
    pins = {word: {"release": word, "images": {"amd64": {"name": word}}} for word in TREACHEROUS}
    assert read_pins(edit("", pins), source="") == pins


def test_an_unquoted_class_name_is_found_under_the_name_that_was_typed():
    assert edit(f"{HEAD}    on: 1\n    123: 2\n    b: 3\n", {"on": None, "123": None}) == f"{HEAD}    b: 3\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_byte_order_mark_and_line_ends_stay(path, encoding):
    def saved(text):
        return ("# größe 🚀\n" + text).replace("\n", "\r\n").encode(encoding)

    path.write_bytes(saved(HEAD))
    edit_pins(path, {"general": pin()})
    assert path.read_bytes() == saved(HEAD + WRITTEN)


def test_nothing_is_written_when_nothing_changes(path):
    edit_pins(path, {"absent": None})
    assert not path.exists()
    path.write_text(json.dumps({"config": {"nodeclass:pins": {"general": pin()}}}, sort_keys=True))
    inode = path.stat().st_ino
    edit_pins(path, {"general": pin(), "absent": None})
    assert path.stat().st_ino == inode


def test_an_oversized_config_may_shrink_but_not_grow():
    text = f"{HEAD}{WRITTEN}  p:k: {'x' * MAX_CONFIG_BYTES}\n"
    with pytest.raises(NodeClassError, match=r"128 KiB.*\n.*userDataFile"):
        edit(text, SMALL)
    assert read_pins(edit(text, {"general": None}), source="") == {}


def test_classes_and_pins_change_in_one_edit_or_not_at_all(path):
    classes = "config:\n  nodeclass:classes:\n    # ours\n    kept: {keyName: {secure: v1:x}}\n"
    path.write_text(f"{classes}    old:\n      variant: nvidia\n  p:k: v\n")
    changes = {CLASSES_KEY: {"old": None, "007": {"fromFile": "classes/007.yaml"}}, PINS_KEY: {"general": pin()}}
    edit_entries(path, changes)
    added = '    "007":\n      fromFile: classes/007.yaml\n'
    assert path.read_text() == f"{classes}{added}  p:k: v\n  nodeclass:pins:\n{WRITTEN}"

    path.write_text(damaged := f"{classes}  nodeclass:pins: []\n")
    with pytest.raises(NodeClassError) as caught:
        edit_entries(path, changes)
    assert (caught.value.codes, path.read_text()) == (["stack-file-invalid"], damaged)


@pytest.mark.parametrize(("indent", "line_end", "end"), [(4, "\n", ""), ("\t", "\r\n", "\n")])
def test_a_json_file_stays_json_in_its_own_layout(tmp_path, indent, line_end, end):
    def saved(config):
        text = json.dumps({"z": "größe 🚀", "config": config}, indent=indent, ensure_ascii=False) + end
        return text.replace("\n", line_end).encode()

    (path := tmp_path / "Pulumi.prod.json").write_bytes(saved({"p:k": 1}))
    edit_pins(path, {"general": pin()})
    assert path.read_bytes() == saved({"p:k": 1, PINS_KEY: {"general": pin()}})
    assert read_pins(path.read_text(), source=path.name) == {"general": pin()}


@pytest.mark.parametrize(
    ("text", "code"),
    [('{"a": 1,}', "stack-file-invalid"), ('{"a": 1, "a": 2}', "duplicate-key"), ("{\n=======\n}", "merge-conflict")],
)
def test_a_damaged_json_file_is_refused(text, code):
    with pytest.raises(NodeClassError) as caught:
        with_entries(text, {PINS_KEY: SMALL}, source="Pulumi.prod.json")
    assert caught.value.codes == [code]


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_read_only_file_is_refused(path, dry_run):
    path.write_text(HEAD)
    path.chmod(0o444)
    with pytest.raises(NodeClassError) as caught:
        edit_entries(path, {PINS_KEY: SMALL}, dry_run=dry_run)
    assert (caught.value.codes, path.read_text()) == (["file-read-only"], HEAD)


def test_a_dry_run_writes_nothing(path):
    edit_entries(path, {PINS_KEY: SMALL}, dry_run=True)
    assert not path.exists()


def test_the_file_keeps_its_owner_and_group(path):
    path.write_text(HEAD)
    # Only root can make a file of another user. Anybody else can at most choose among their groups.
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), max(os.getgroups(), default=os.getegid()))
    os.chown(path, *owner)
    edit_pins(path, SMALL)
    assert (path.stat().st_uid, path.stat().st_gid) == owner
