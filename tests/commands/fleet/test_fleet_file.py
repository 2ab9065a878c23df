"""`nodeclass.yaml` as people write and save it, and as `init`, `block` and `unblock` leave it."""

import json
import os
import random
import re
from datetime import timedelta
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator
from markdown_it import MarkdownIt

from nodeclass_provider.adapters.files.fleet_file import read_fleet
from tests.support.project import ROOT
from tools.fleet_schema import fleet_schema

FROZEN = Path(__file__).parent / "frozen/fleet-1.yaml"
FILE = Path("nodeclass.yaml")
SCHEMA = json.loads((ROOT / "docs/fleet.schema.json").read_text())
SAVED = {
    "bom": lambda text: f"\ufeff{text}",
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "cr and no last line end": lambda text: text.replace("\n", "\r").rstrip(),
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "spaces at line ends": lambda text: text.replace("\n", "  \n"),
    "blank lines": lambda text: text.replace("\n", "\n \n"),
    "no last line end": str.rstrip,
    "indented": lambda text: re.sub(r"(?m)^(?=.)", "  ", text),
    "document marks": lambda text: f"---\n{text}...\n",
    "spaces in values": lambda text: re.sub(r"(release|pulumi|soak): (\w+)", r'\1 :  " \2 "', text),
}
LAYOUTS = [
    "format: 1\n",
    "# top\nformat: 1  # beside\n# last\n",
    "format: 1\nblocked:  # none yet\n# below\nwaves: []\n",
    "format: 1\nblocked: []  # none yet\n",
    "format: 1\nblocked: [{release: v20250101}]\n",
    "blocked:\n- release: v20250101  # ticket 1\n  reason: |\n    - a dash\n    and more\n# about format\nformat: 1\n",
    "format: 1\nblocked:\n    # why\n    -   release: v20250101\n\n    # and\n    -\n      image: golden-1\n",
    '{"format": 1, "blocked": [{"release": "v20250101"}]}\n',
]


def test_the_first_format_opens_whole():
    fleet = read_fleet(FROZEN).fleet
    written = yaml.safe_load(FROZEN.read_text())
    assert {name: {k: v for k, v in e.to_plain().items() if v} for name, e in fleet.environments.items()} == written[
        "environments"
    ]
    assert [{k: v for k, v in block.to_plain().items() if v} for block in fleet.blocked] == written["blocked"]
    assert [(wave.environments, wave.soak, wave.allow, wave.hold) for wave in fleet.waves] == [
        (("staging",), timedelta(days=2), (), None),
        (("pay-*", "legacy"), timedelta(0), ("no-ready-node",), "Year-end freeze"),
    ]
    assert fleet.package_lists == ("images/packages",)


def test_the_published_schema_is_the_generated_one_and_tells_a_typo():
    assert fleet_schema() == SCHEMA, "run `make schema`"
    Draft202012Validator.check_schema(SCHEMA)
    validator = Draft202012Validator(SCHEMA)
    for file in (FROZEN, ROOT / "examples/fleet/nodeclass.yaml"):
        validator.validate(yaml.safe_load(file.read_text()))
    assert not validator.is_valid(yaml.safe_load(FROZEN.read_text().replace("soak", "sook")))


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_editors_save_it_is_read_and_edited_like_a_clean_one(nodeclass, how):
    FILE.write_bytes(saved := SAVED[how](FROZEN.read_text()).encode())
    assert read_fleet(FILE).fleet == read_fleet(FROZEN).fleet
    nodeclass("block", "v20261201", "--reason", "Bad", code=1)  # None of its environments is here.
    assert [block.subject for block in read_fleet(FILE).fleet.blocked][2:] == ["ami-0123456789abcdef0", "v20261201"]
    assert FILE.read_bytes().count(b"\r\n") in (0, FILE.read_bytes().count(b"\n"))
    nodeclass("unblock", "v20261201")
    assert FILE.read_bytes().rstrip() == saved.rstrip()


@pytest.mark.parametrize("ends", [("\r", "\n", "\r"), ("\n", "\r", "\r\n"), ("\x85", "\u2028", "\n")])
def test_mixed_line_ends_are_edited_or_refused(nodeclass, ends):
    FILE.write_bytes("format: 1{}blocked:{}  - release: v20250101{}".format(*ends).encode())
    if "\x85" in ends:
        assert nodeclass("block", "v20261201", "--reason", "Bad", code=1).codes == {"fleet-file-uneditable"}
    else:
        nodeclass("block", "v20261201", "--reason", "Bad")
        assert [block.subject for block in read_fleet(FILE).fleet.blocked] == ["v20250101", "v20261201"]


@pytest.mark.parametrize("text", LAYOUTS)
def test_edits_keep_comments_and_other_blocks(nodeclass, text):
    FILE.write_text(text)
    before = read_fleet(FILE).fleet
    for subject in ("v20261201", "ami-0123456789abcdef0", "v20261201"):
        nodeclass("block", subject, "--reason", "Bad")
    assert len(read_fleet(FILE).fleet.blocked) == len(before.blocked) + 2
    nodeclass("unblock", "v20261201")
    nodeclass("unblock", "ami-0123456789abcdef0")
    assert read_fleet(FILE).fleet == before
    assert re.findall("#.*", FILE.read_text()) == re.findall("#.*", text)
    for block in before.blocked:
        nodeclass("unblock", block.subject)
    assert read_fleet(FILE).fleet.blocked == ()


def test_any_reason_stays_text_in_every_format(nodeclass):
    dice = random.Random(1)
    pieces = [*"\"'|\n\\#:{}[],`*_&<>", " ", "é", "\r\n", "<b>", "$(x)", "- ", "null", "\x1b[31m", "\n# ", "[a](b)"]
    for _ in range(25):
        reason = f"a{''.join(dice.choices(pieces, k=6))}z"
        FILE.write_text("format: 1\n")
        assert nodeclass("block", "v20261201", "--reason", reason, "--format", "json").json["block"]["reason"] == reason
        assert yaml.safe_load(FILE.read_text())["blocked"] == [{"release": "v20261201", "reason": reason}]
        assert "\x1b" not in nodeclass("unblock", "v20261201", "--dry-run").stdout
        page = nodeclass("unblock", "v20261201", "--format", "markdown").stdout
        tokens = MarkdownIt().enable("table").parse(page)
        _, cell = [tokens[index + 1] for index, token in enumerate(tokens) if token.type == "td_open"]
        shown = "".join(each.content for each in cell.children if each.type in ("text", "code_inline"))
        assert "\x1b" in reason or "".join(shown.split()) == "".join(reason.split())


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("soak: 2d", "sook: 2d", 13, "Did you mean 'soak'?"),
        ("soak: 2d", "soak: soon", 13, "'soon'"),
        ("hold: Year-end freeze", "hold: ", 14, "Give the reason"),
        ("format: 1", "format: 2", 2, "Upgrade"),
        ("release: v20261108", "release: golden-3", 17, "write `image:`"),
        ("[staging], soak", "[stagin], soak", 13, "Did you mean 'staging'?"),
        ('["pay-*", legacy]', '["*"]', 14, "staging is in wave 1 too"),
        ("    command: tofu", "\tcommand: tofu", 11, "tab"),
    ],
)
def test_a_mistake_is_named_with_its_line(nodeclass, old, new, line, said):
    FILE.write_text(FROZEN.read_text().replace(old, new))
    error = nodeclass("promote", "--waves", code=1).stderr
    assert re.search(rf"nodeclass\.yaml.* line {line}\b", error)
    assert said in error


def test_a_dry_run_and_a_refused_edit_write_nothing(nodeclass):
    FILE.write_text(text := "format: 1\nblocked:\n  - &first {release: v20250101}\n  - {<<: *first, variants: fips}\n")
    nodeclass("block", "v20261201", "--reason", "Bad", "--dry-run")
    nodeclass("unblock", "v20250101", "--dry-run")
    assert nodeclass("unblock", "v20250102", code=1).codes == {"not-blocked"}
    nodeclass("block", "golden-*", "--reason", "Bad", code=2)
    nodeclass("block", "v20261201", "--reason", " ", code=2)
    assert FILE.read_text() == text


def test_a_block_of_any_owner_widens_one_of_one_owner(nodeclass):
    FILE.write_text("format: 1\n")
    for owner in (["--owner", "111122223333"], [], ["--owner", "444455556666"]):
        nodeclass("block", "golden-3", "--reason", "Bad", *owner)
    assert [block.owner for block in read_fleet(FILE).fleet.blocked] == ["111122223333", None]


def test_a_wave_on_hold_or_behind_an_unread_one_says_so(nodeclass):
    FILE.write_text(FROZEN.read_text())
    assert "Year-end freeze" in nodeclass("promote", "--waves").stdout
    FILE.write_text(FROZEN.read_text().replace(", hold: Year-end freeze", ""))
    found = nodeclass("promote", "--waves", "--format", "json", code=1).json
    assert (found["failed"], found["waves"][0]["held"]) == (["staging"], "staging could not be read")


def test_init_lists_the_stacks_that_use_us_and_overwrites_nothing(nodeclass):
    assert nodeclass("init", code=1).codes == {"no-project"}
    for folder, program in (("a", "import pulumi_nodeclass"), ("deep/b c", "import pulumi_nodeclass"), ("dns", "")):
        Path(folder).mkdir(parents=True)
        Path(folder, "Pulumi.yaml").write_text(f"name: {folder[-1]}\nruntime: python\n")
        Path(folder, "__main__.py").write_text(program)
        for stack in ("prod", f"only-{folder[-1]}"):
            Path(folder, f"Pulumi.{stack}.yaml").write_text("config: {}\n")
    nodeclass("init", "--dry-run")
    assert not FILE.exists()
    assert "dns" in nodeclass("init").stderr
    assert {name: (each.pulumi, each.stack) for name, each in read_fleet(FILE).fleet.environments.items()} == {
        "only-a": ("a", "only-a"),
        "a-prod": ("a", "prod"),
        "only-c": ("deep/b c", "only-c"),
        "c-prod": ("deep/b c", "prod"),
    }
    assert nodeclass("init", "--cwd", "a", code=1).codes == {"fleet-file-exists"}


def test_init_names_a_folder_that_it_cannot_search(nodeclass, monkeypatch):
    Path("locked").mkdir()
    Path("Pulumi.yaml").write_text("name: app\nruntime: python\n")
    Path("Pulumi.prod.yaml").write_text("config: {nodeclass:requirePins: true}\n")
    scandir = os.scandir

    def refuse(path):  # Root may list any folder, whatever its mode.
        if Path(path).name == "locked":
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    assert "cannot be read, and were left out: locked" in nodeclass("init").stderr
