import json

import pytest

from nodeclass_provider.adapters.files.writer import FileChange, FileWriter
from nodeclass_provider.adapters.terraform.pins_file import read_pins, text_with_pins
from nodeclass_provider.findings import NodeClassError


def edit_pins(path, changes, elsewhere, *, dry_run):
    writer = FileWriter()
    writer.watch([path])
    writer.write([FileChange(path, text_with_pins(path, changes, elsewhere).encode())], dry_run=dry_run)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "prod.pins.tfvars.json"


def test_a_new_file_takes_in_the_pins_that_it_would_hide(path):
    edit_pins(path, {"a": 1}, {"a": 0, "b": 2}, dry_run=True)
    assert read_pins(path) is None
    edit_pins(path, {"a": 1}, {"a": 0, "b": 2}, dry_run=False)
    edit_pins(path, {"a": None}, {"c": 3}, dry_run=False)
    assert path.read_text() == '{\n  "pins": {\n    "b": 2\n  }\n}\n'


def test_other_variables_and_the_layout_stay(path):
    def saved(pins):
        return (json.dumps({"zone": "é", "pins": pins}, indent="\t", ensure_ascii=False) + "\n").replace("\n", "\r\n")

    path.write_bytes(saved({"z": 1, "a": 2}).encode())
    edit_pins(path, {"z": 3}, {}, dry_run=False)
    assert path.read_bytes() == saved({"z": 3, "a": 2}).encode()


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"", "pins-file-invalid"),
        (b'{"pins": {"a": ', "pins-file-invalid"),
        (b'{"general": {"format": 1}}', "pins-file-invalid"),
        (b"pins = {}", "pins-file-invalid"),
        (b'{"pins": {"a": 1, "a": 2}}', "duplicate-key"),
        (b'{"pins": {\n<<<<<<< HEAD\n}}', "merge-conflict"),
        ('{"pins": {}}'.encode("utf-16"), "file-not-utf8"),
    ],
)
def test_a_damaged_file_is_neither_read_as_empty_nor_written_over(path, content, code):
    path.write_bytes(content)
    for use in (lambda: read_pins(path), lambda: edit_pins(path, {"a": 1}, {}, dry_run=False)):
        with pytest.raises(NodeClassError) as raised:
            use()
        assert raised.value.codes == [code]
    assert path.read_bytes() == content


def test_a_name_that_terraform_would_read_as_hcl_is_refused(tmp_path):
    with pytest.raises(NodeClassError, match=r"does not end in \.json"):
        edit_pins(tmp_path / "prod.tfvars", {"a": 1}, {}, dry_run=True)
