"""A command reads and writes the files that it was asked to, and no others."""

import json
import shutil

import yaml

from tests.support.project import ROOT, selecting

LATEST = selecting("al2023@latest")
PIN = yaml.safe_load((ROOT / "Pulumi.prod.yaml").read_text())["config"]["nodeclass:pins"]["general"]


def test_every_stack_that_is_named_moves_or_none(project, sandbox):
    *_, old, new = sandbox.releases("al2023")
    for stack in ("a", "b", "staging"):
        project.configure(stack, {"general": LATEST})
    project.up("staging")
    project.nodeclass("pin", "-s", "a", "-s", "b", "--release", old)
    assert "no-such-stack" in project.nodeclass("promote", "--from", "staging", "--to", "a", "--to", "c", code=1).codes
    assert project.pinned("a") == project.pinned("b") == {"general": old}
    ran = project.nodeclass("promote", "--from", "staging", "--to", "a", "--to", "b", "--format", "json")
    assert ran.json["environments"] == ["a", "b"]
    assert project.pinned("a") == project.pinned("b") == {"general": new}
    assert "given 2 times" in project.nodeclass("promote", "--from", "a", "--from", "b", "--to", "c", code=2).stderr


def test_unpin_never_touches_another_projects_pins(project):
    project.configure("prod", {"general": LATEST}, pins={"general": PIN})
    before = project.read("Pulumi.prod.yaml")
    project.write("inner/Pulumi.json", json.dumps({"name": "inner", "runtime": "python"}))
    project.write("inner/Pulumi.prod.json", json.dumps({"config": {"nodeclass:pins": {"general": PIN}}}))
    project.nodeclass("unpin", "--stack", "prod", "--cwd", "inner")
    assert json.loads(project.read("inner/Pulumi.prod.json"))["config"]["nodeclass:pins"] == {}
    assert project.nodeclass("unpin", "--stack", "org/other/prod", code=1).codes == {"other-project"}
    assert project.read("Pulumi.prod.yaml") == before


def test_pins_from_the_projects_file_are_not_lost(project, sandbox):
    shared = {"name": "nodes", "runtime": "python", "config": {"nodeclass:pins": {"value": {"a": PIN, "b": PIN}}}}
    project.write("Pulumi.yaml", json.dumps(shared))
    project.configure("prod", {"a": LATEST, "b": LATEST})
    newest = sandbox.publish_release("al2023")
    project.nodeclass("pin", "--stack", "prod", "a")
    assert project.pinned("prod") == {"a": newest, "b": PIN["release"]}

    project.configure("dev", {"a": LATEST, "b": LATEST})
    project.nodeclass("unpin", "--stack", "dev")
    assert [found["pinned"] for found in project.report("status", "-s", "dev").values()] == [None, None]


def test_a_command_that_only_reads_adds_no_salt(project):
    project.configure("prod", {"general": LATEST})
    bare = "".join(line for line in project.read("Pulumi.prod.yaml").splitlines(True) if "salt" not in line)
    project.write("Pulumi.prod.yaml", f"# mine\n{bare}")
    for command in (["status"], ["pin", "-s", "prod", "--dry-run"]):
        project.nodeclass(*command)
        assert project.read("Pulumi.prod.yaml") == f"# mine\n{bare}"


def test_no_pin_is_written_that_the_stack_would_not_read(project, tmp_path):
    """Pulumi is made to read another file, as it ignores this one for a stack with remote config."""
    project.configure("prod", {"general": LATEST})
    shutil.copy(project.path / "Pulumi.prod.yaml", remote := tmp_path / "remote.yaml")
    project.configure("prod", {"general": LATEST}, pins={"general": PIN | {"release": "v20200101"}})
    before, real = project.read("Pulumi.prod.yaml"), shutil.which("pulumi", path=project.env["PATH"])
    project.write(
        "bin/pulumi",
        "#!/bin/sh\nPULUMI_BACKEND_URL=${REAL_BACKEND:-$PULUMI_BACKEND_URL}\n"
        f'case $1 in config|preview) set -- "$@" --config-file={remote};; esac\nexec {real} "$@"\n',
    )
    (project.path / "bin/pulumi").chmod(0o755)
    env = {"PATH": f"{project.path / 'bin'}:{project.env['PATH']}"}
    assert project.nodeclass("status", env=env, code=1).codes == {"pin-damaged"}, (
        "a self-managed backend has only the file"
    )
    in_the_cloud = env | {"PULUMI_BACKEND_URL": "http://127.0.0.1:1", "REAL_BACKEND": project.env["PULUMI_BACKEND_URL"]}
    assert project.report("status", env=in_the_cloud)["general"]["pinned"] is None
    assert project.nodeclass("pin", "--stack", "prod", code=1, env=env).codes == {"pins-not-read"}
    assert project.read("Pulumi.prod.yaml") == before


def test_a_source_with_secrets_is_read_without_its_key(project, sandbox):
    project.configure("prod", {"general": LATEST})
    theirs = {"PULUMI_CONFIG_PASSPHRASE": "only staging's role has this"}
    project.run("pulumi", "stack", "init", "staging", env=theirs)
    project._stacks.add("staging")
    project.configure("staging", {"general": LATEST, "plain": LATEST}, allowPlaintextSecrets=True)
    path = "nodeclass:classes.general.spec.userData"
    project.pulumi("config set", "staging", "--secret", "--path", path, "#!/bin/sh\ntrue\n", env=theirs)
    project.up("staging", env=theirs)

    project.nodeclass("promote", "--from", "staging", "--to", "prod")
    assert project.pinned("prod") == {"general": sandbox.releases("al2023")[-1]}
    # Whether the secret has changed since the update cannot be known without the key.
    states = {name: found["state"] for name, found in project.report("status", "-s", "staging").items()}
    assert states == {"general": ["unknown"], "plain": ["current"]}
    files = project.resources("staging", "ManifestFile")
    assert {name: "ciphertext" in json.dumps(file) for name, file in files.items()} == {"general": True, "plain": False}
