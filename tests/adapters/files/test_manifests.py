"""Whose a manifest is, as the provider and the commands meet it."""

import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pulumi.runtime.rpc import UNKNOWN

from nodeclass_provider.adapters.files import manifests
from nodeclass_provider.adapters.files.manifests import Manifest
from nodeclass_provider.adapters.files.owner_files import owned_by, owner_file, owner_text, parse_owner, read_owner
from nodeclass_provider.dynamic.manifest_file import ManifestFileProvider
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.manifest.header import HEADER

FILES = ManifestFileProvider()
FROZEN = Path(__file__).parent / "frozen"
PATH = Path("out/general.yaml")
PROD, DEV = "nodes/prod/1", "nodes/dev/2"
POOL = "kind: NodePool\nmetadata: {name: general}\n"


def text(role="a", name="general"):
    return f"{HEADER}kind: EC2NodeClass\nmetadata:\n  name: {name}\nspec:\n  role: {role}\n"


def props(role="a", owner=PROD, path=PATH, **more):
    return {"format": 1.0, "path": str(path), "content": text(role), "owner": owner, "private": False, **more}


def up(olds, news):
    """One resource's update as the engine runs it. Returns its new state."""
    FILES.inspect(olds, news)
    if not olds:
        return FILES.create(news).outs
    return FILES.update("id", olds, news).outs if FILES.diff("id", olds, news).changes else olds


def on_disk():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refusal(action, *arguments):
    before = on_disk()
    with pytest.raises(NodeClassError) as caught:
        action(*arguments)
    assert on_disk() == before
    (code,) = caught.value.codes
    return code


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.tracebacklimit", 1000, raising=False)


@pytest.fixture
def state():
    return up({}, props())


REPLACED = {
    "a ConfigMap": "kind: ConfigMap\nmetadata: {name: general}\n",
    "a ConfigMap under our header": f"{HEADER}kind: ConfigMap\nmetadata: {{name: general}}\n",
    "another class": text(name="tuned"),
    "the user's own class": text("mine").removeprefix(HEADER),
    "notes": "to do: move this\n",
}
EXTENDED = {
    "a pool after": f"{text()}---\n{POOL}",
    "a pool before": f"{POOL}---\n{text()}",
    "a pool with no separator": text() + POOL,
    "a second class": f"{text()}---\n{text(name='tuned')}",
    "a merge conflict": text() + "<<<<<<< HEAD\n  a: 1\n=======\n  a: 2\n>>>>>>> main\n",
}


@pytest.mark.parametrize("theirs", (REPLACED | EXTENDED).values(), ids=REPLACED | EXTENDED)
@pytest.mark.parametrize("role", ["a", "changed"])
def test_what_we_did_not_write_is_not_overwritten(state, theirs, role):
    PATH.write_text(theirs)
    assert refusal(up, state, props(role)) == "manifest-foreign"
    assert refusal(manifests.write, Manifest(PATH, text(role), PROD)) == "manifest-foreign"


@pytest.mark.parametrize("theirs", REPLACED.values(), ids=REPLACED)
def test_a_file_that_has_replaced_ours_outlives_the_resource(state, theirs, capfd):
    PATH.write_text(theirs)
    FILES.delete("id", state)
    assert on_disk() == {str(PATH): theirs.encode()}
    assert "manifest-kept" in capfd.readouterr().err


@pytest.mark.parametrize("theirs", EXTENDED.values(), ids=EXTENDED)
def test_our_object_beside_another_stops_a_deletion_and_a_move(state, theirs):
    PATH.write_text(theirs)
    before = on_disk()
    assert refusal(manifests.remove, PATH, PROD) == "manifest-foreign"
    with pytest.raises(RuntimeError, match="manifest-foreign"):
        FILES.delete("id", state)
    with pytest.raises(RuntimeError, match="manifest-foreign"):
        up(state, props(path="new/general.yaml"))
    assert on_disk() == before


@pytest.mark.parametrize("edited", [text("edited"), "---\n" + text(), text() + "# why\n---\n", ""])
def test_an_edit_of_our_own_object_is_drift(state, edited):
    PATH.write_text(edited)
    up(state, props())
    assert PATH.read_text() == text()
    PATH.write_text(edited)
    FILES.delete("id", state)
    assert on_disk() == {}


def test_a_checkouts_line_ends_and_an_editors_byte_order_mark_are_no_edit(state):
    for file in (PATH, owner_file(PATH)):
        file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert not FILES.diff("id", state, props()).changes


@pytest.mark.parametrize("role", ["a", "tuned"])
def test_a_file_with_our_header_and_no_owner_file_is_not_taken(state, role):
    owner_file(PATH).unlink()
    assert refusal(up, {}, props(role, DEV)) == "manifest-two-owners"
    assert refusal(up, {}, props(role, DEV, content=UNKNOWN)) == "manifest-two-owners"


@pytest.mark.parametrize("role", ["a", "changed"])
def test_an_update_restores_a_lost_owner_file(state, role):
    owner_file(PATH).unlink()
    up(state, props(role))
    assert (read_owner(PATH), PATH.read_text()) == (PROD, text(role))


def test_without_an_owner_file_only_the_delivered_text_is_ours(state):
    owner_file(PATH).unlink()
    PATH.write_text(text("of another stack"))
    assert refusal(up, state, props()) == "manifest-two-owners"
    FILES.delete("id", state)
    assert PATH.exists()
    PATH.write_text(text())
    FILES.delete("id", state)
    assert on_disk() == {}


def test_a_new_stack_does_not_inherit_the_files_of_one_that_had_its_name(state):
    assert refusal(up, {}, props("new")) == "manifest-two-owners"

    Path("Pulumi.yaml").write_text("name: nodes\n")
    Path("Pulumi.old.yaml").write_text("config:\n  nodeclass:manifestDir: ./out/\n  nodeclass:classes: {general: {}}\n")
    assert refusal(up, {}, props()) == "manifest-two-owners"
    Path("Pulumi.old.yaml").write_text("config:\n  nodeclass:manifestDir: out\n  nodeclass:classes: {other: {}}\n")
    assert up({}, props())


def test_a_renamed_stack_leaves_alone_what_its_successor_wrote(state):
    shutil.rmtree("out")
    up({}, props("new"))
    successors = on_disk()
    assert refusal(up, state, props(owner="nodes/old/3")) == "manifest-two-owners"
    up(state, props(owner="nodes/old/3", path="old/general.yaml"))
    assert successors.items() < on_disk().items()


def test_a_renamed_stack_marks_its_file_anew(state):
    up(state, props(owner="nodes/old/3"))
    assert read_owner(PATH) == "nodes/old/3"


def test_stacks_of_one_name_in_two_organisations_are_two_owners():
    up({}, props(owner=f"acme/{PROD}"))
    assert refusal(up, {}, props(owner=f"alice/{PROD}")) == "manifest-two-owners"
    assert manifests.remove(PATH, f"alice/{PROD}") == []
    assert (list(owned_by(PATH.parent, "acme/nodes/prod")), owned_by(PATH.parent, "alice/nodes/prod")) == ([PATH], {})


def test_a_mark_without_an_organisation_gains_one_with_the_next_change(state):
    assert refusal(up, {}, props(owner=f"alice/{PROD}")) == "manifest-two-owners"
    assert not FILES.diff("id", state, props(owner=f"acme/{PROD}")).changes
    assert manifests.write(Manifest(PATH, text(), f"acme/{PROD}")) == "current"
    assert read_owner(PATH) == PROD

    manifests.write(Manifest(PATH, text("rendered"), f"acme/{PROD}"))
    assert read_owner(PATH) == f"acme/{PROD}"
    FILES.delete("id", state)
    assert on_disk() == {}


@pytest.mark.parametrize(
    ("sample", "mark"), [("owner-1", "nodes/prod/e07c892d6561"), ("owner-2", "acme/nodes/prod/e07c892d6561")]
)
def test_owner_files_are_frozen(sample, mark):
    assert parse_owner((FROZEN / sample).read_text(), source=sample) == mark
    assert owner_text(mark) == (FROZEN / sample).read_text()


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        (f"pulumi-nodeclass-owner/4 {PROD}\n", "format-too-new"),
        (f"<<<<<<< HEAD\npulumi-nodeclass-owner/1 {PROD}\n=======\n", "merge-conflict"),
        (f"pulumi-nodeclass-owner/1 {PROD}\npulumi-nodeclass-owner/1 {DEV}\n", "owner-file-damaged"),
        ("mine\n", "owner-file-damaged"),
    ],
)
def test_an_owner_file_that_cannot_be_read_proves_nothing(state, damage, code):
    owner_file(PATH).write_text(damage)
    assert refusal(up, state, props("changed")) == refusal(manifests.remove, PATH, PROD) == code
    assert owned_by(PATH.parent, "nodes/prod") == {}


def test_state_of_a_newer_format_is_refused_by_every_call(state):
    newer, before = state | {"format": 3.0}, on_disk()
    assert refusal(up, newer, props()) == "format-too-new"
    for call in (FILES.read, FILES.delete, lambda *state: FILES.update(*state, props("changed"))):
        with pytest.raises(RuntimeError, match="format-too-new"):
            call("id", newer)
    assert on_disk() == before


def test_a_read_only_manifest_stops_only_a_change(state):
    PATH.chmod(0o444)
    assert up(state, props()) == state
    assert refusal(up, state, props("changed")) == "file-read-only"


def test_a_file_that_comes_to_hold_a_secret_becomes_private_and_the_reverse_is_no_change(state):
    state = up(state, props(private=True))
    assert PATH.stat().st_mode & 0o777 == 0o600
    assert not FILES.diff("id", state, props()).changes


def test_a_tilde_is_the_home_folder_and_a_folder_of_that_name_is_cleared(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    state = props(path="~/out/general.yaml")
    manifests.write(Manifest(Path(state["path"]), text(), PROD))
    assert up(state, state) == state
    assert sorted(on_disk()) == ["home/out/.general.yaml.owner", "home/out/general.yaml"]
    FILES.delete("id", state)
    assert on_disk() == {}


def test_any_text_can_be_written_changed_and_deleted():
    state = up({}, props(content="{{ a template }}\n"))
    state = up(state, props(content=f"{POOL}---\nkind: ConfigMap\n"))
    state = up(state, props(content=POOL))
    PATH.write_text(POOL + "spec: {}\n")
    FILES.delete("id", state)
    assert on_disk() == {}
    assert refusal(up, {}, props(content="\0")) == "manifest-invalid"


def test_a_manifest_reads_back_as_its_class(state):
    assert manifests.read_manifest(PATH)["spec"] == {"role": "a"}
    assert manifests.read_manifest(Path("out/absent.yaml")) is None
    PATH.write_text(EXTENDED["a pool after"])
    assert refusal(manifests.read_manifest, PATH) == "manifest-foreign"


def test_only_a_file_that_neither_the_program_nor_state_has_is_left_behind():
    paths = {name: Path(f"out/{name}.yaml") for name in ("written", "removed", "stray", "theirs", "deleted")}
    for name, path in paths.items():
        manifests.write(Manifest(path, text(name=name), DEV if name == "theirs" else f"nodes/prod/{name}"))
    paths["deleted"].unlink()
    folders = [Path("out"), Path("out").resolve(), Path("absent")]

    (notice,) = manifests.left_behind(folders, "nodes/prod", [paths["written"]], lambda: [paths["removed"].resolve()])
    assert (notice.code, notice.facts["path"]) == ("manifest-left-behind", "out/stray.yaml")
    assert manifests.left_behind(folders, "nodes/prod", paths.values(), lambda: pytest.fail("state was read")) == []

    for path, mark in manifests.unwritten(folders, "nodes/prod", [paths["written"]]).items():
        assert manifests.remove(path, mark) == []
    assert {Path(name).name.strip(".").split(".")[0] for name in on_disk()} == {"written", "theirs"}


STEPS = st.tuples(
    st.sampled_from(["up", "render", "destroy", "remove", "lose the mark", "revert"]),
    st.sampled_from([PROD, DEV]),
    st.sampled_from("ab"),
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(STEPS, max_size=10))
def test_of_two_stacks_in_one_folder_neither_ever_changes_the_others_file(steps):
    shutil.rmtree("out", ignore_errors=True)
    states, commits = {PROD: {}, DEV: {}}, [{}]
    for step, owner, role in steps:
        before, wanted = on_disk(), props(f"{role} {owner}", owner)
        is_theirs = str(PATH) in before and owner.encode() not in before[str(PATH)]
        try:
            if step == "up":
                states[owner] = up(states[owner], wanted)
            elif step == "render":
                manifests.write(Manifest(PATH, wanted["content"], owner))
            elif step == "destroy" and states[owner]:
                FILES.delete("id", states[owner])
                states[owner] = {}
            elif step == "remove":
                manifests.remove(PATH, owner)
        except NodeClassError as error:
            assert (error.codes, on_disk()) == (["manifest-two-owners"], before)
            assert is_theirs or read_owner(PATH) is None or (step == "up" and not states[owner])
            continue
        assert not is_theirs or on_disk() == before
        if step in ("up", "render"):
            assert (PATH.read_text(), read_owner(PATH)) == (wanted["content"], owner)
        if step == "render":
            written = [path.stat().st_ino for path in (PATH, owner_file(PATH))]
            up(states[owner], wanted)
            assert [path.stat().st_ino for path in (PATH, owner_file(PATH))] == written
        elif step == "lose the mark":
            owner_file(PATH).unlink(missing_ok=True)
        elif step == "revert":
            for name in on_disk():
                Path(name).unlink()
            for name, data in commits[max(len(commits) - 2, 0)].items():
                Path(name).write_bytes(data)
        commits.append(on_disk())
