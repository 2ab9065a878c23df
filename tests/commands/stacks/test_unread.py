"""What a command could not read is never taken for unchanged."""

import json
import shutil
import sys

from tests.support.project import NETWORK, selecting

LATEST = selecting("al2023@latest")


def with_stand_in(project, script):
    """Return variables that put a `pulumi` first on PATH which runs `script`, and else the real one."""
    real = shutil.which("pulumi", path=project.env["PATH"])
    file = project.path.parent / "stand-in/pulumi"
    file.parent.mkdir(exist_ok=True)
    start = f"#!{sys.executable} -I\nimport json, os, subprocess, sys\nreal, arguments = {real!r}, sys.argv[1:]\n"
    file.write_text(f"{start}{script}\nos.execv(real, [real, *arguments])\n")
    file.chmod(0o755)
    return {"PATH": f"{file.parent}:{project.env['PATH']}"}


def state_of(project, stack="prod", **options):
    return {name: found["state"] for name, found in project.report("status", "-s", stack, **options).items()}


def test_a_class_with_a_secret_is_compared_or_unknown(project):
    project.configure("prod", {"general": LATEST, "plain": LATEST}, allowPlaintextSecrets=True)
    path = "nodeclass:classes.general.spec.userData"
    project.pulumi("config set", "prod", "--secret", "--path", path, "#!/bin/bash\necho hunter2\n")
    project.up("prod")
    assert state_of(project) == {"general": ["current"], "plain": ["current"]}
    project.write("Pulumi.prod.yaml", project.read("Pulumi.prod.yaml").replace("KarpenterNodeRole", "Other"))
    assert state_of(project) == {"general": ["pending"], "plain": ["pending"]}
    assert state_of(project, env={"PULUMI_CONFIG_PASSPHRASE": "wrong"})["general"] == ["unknown"]


def test_a_promotion_stops_where_the_source_may_exclude_the_images(project, sandbox):
    newest = sandbox.releases("al2023")[-1]
    for stack in ("staging", "prod"):
        project.configure(stack, {"general": LATEST})
    project.up("staging")
    promote = ("promote", "--from", "staging", "--to", "prod")
    project.configure("staging", {"general": LATEST | {"exclude": [newest]}}, requirePin=True)
    assert project.nodeclass(*promote, code=1).codes == {"unknown-key"}
    project.configure("staging", {"general": LATEST | {"excludes": [newest]}})
    assert project.nodeclass(*promote, code=1).codes == {"unknown-key"}
    project.configure("staging", {"general": LATEST})
    project.pulumi("config set", "staging", "--secret", "--path", "nodeclass:classes.general.exclude[0]", newest)
    assert project.nodeclass(*promote, code=1).codes == {"source-excluded"}
    assert not project.pins("prod")

    project.configure("staging", {"general": LATEST}, deployBranh="main")
    assert "deployBranch" in project.nodeclass("rollout", "-s", "staging", "--context", "x", code=1).stderr


def test_a_moved_manifest_folder_is_compared_with_the_deploy_branch(project, sandbox):
    *_, older, newer = sandbox.releases("al2023")
    project.configure("prod", {"general": LATEST}, deployBranch="main")
    project.git("init")
    project.commit()
    project.nodeclass("pin", "-s", "prod", "--release", newer, "--render")
    project.commit()
    project.git("switch", "--create", "move")
    moved = {"manifestDir": "clusters/prod", "defaults": {"spec": NETWORK | {"role": "Other"}}}
    project.configure("prod", {"general": LATEST}, deployBranch="main", **moved)
    project.nodeclass("pin", "-s", "prod", "--release", older, "--render")
    change = project.report("review", "-s", "prod", "--fail-on", "replacement", code=3)["general"]
    assert (change["change"], change["replacesNodes"]) == ("downgrade", "yes")

    # The old manifest is still deployed from its folder, also once the move is merged.
    project.commit()
    project.git("switch", "main")
    project.git("merge", "move")
    project.write("nodeclass.yaml", f"format: 1\nblocked: [{{release: {newer}}}]\n")
    project.nodeclass("status", "-s", "prod", "--fail-on", "blocked", code=3)
    project.nodeclass("render", "-s", "prod")
    assert list((project.path / "manifests/prod").iterdir()) == []
    project.nodeclass("status", "-s", "prod", "--fail-on", "blocked")


ESC = """
if arguments[0] == "config":
    if "--open" in arguments and os.environ.get("ESC_IS_DOWN"):
        sys.exit("error: the environment cannot be opened")
    told = json.loads(subprocess.check_output([real, *(word for word in arguments if word != "--open")]))
    if "--open" not in arguments:
        key, old = json.loads(os.environ["FROM_ESC"])
        told[key]["value"] = told[key]["value"].replace(old, "[unknown]")
    print(json.dumps(told))
    sys.exit()
if arguments[0] == "whoami":
    print(json.dumps({"url": "https://app.example.invalid"}))
    sys.exit()
os.environ["PULUMI_BACKEND_URL"] = BACKEND
"""


def on_a_service(project, script):
    """Return variables under which the stack seems to be on Pulumi Cloud."""
    backend = project.env["PULUMI_BACKEND_URL"]
    start = f"BACKEND = os.environ['PULUMI_BACKEND_URL'] = {backend!r}\n"
    return with_stand_in(project, start + script) | {"PULUMI_BACKEND_URL": ""}


def test_values_that_esc_gives_only_when_opened(project, sandbox):
    for release in sandbox.releases("al2023")[-2:]:
        project.configure("prod", {"general": selecting(f"al2023@{release}")})
        project.up("prod")
    for key, value in (("nodeclass:kubernetesVersion", "1.33"), ("nodeclass:defaults", "KarpenterNodeRole")):
        env = on_a_service(project, ESC) | {"FROM_ESC": json.dumps([key, value])}
        assert state_of(project, env=env) == {"general": ["current"]}
        project.nodeclass("rollback", "-s", "prod", "--dry-run", env=env)
        assert state_of(project, env=env | {"ESC_IS_DOWN": "1"}) == {"general": ["unknown"]}


REMOTE_CONFIG = """
if arguments[0] == "whoami":
    print(json.dumps({"url": "https://app.example.invalid"}))
    sys.exit()
if arguments[0] in ("config", "preview") and not any(word.startswith("--config-file") for word in arguments):
    arguments.append("--config-file=../remote.yaml")
"""


def test_a_passphrase_in_the_shell_does_not_hide_remote_config(project):
    project.configure("prod", {"general": LATEST})
    project.up("prod")
    (project.path / "Pulumi.prod.yaml").rename(project.path.parent / "remote.yaml")
    env = on_a_service(project, REMOTE_CONFIG)
    assert state_of(project, env=env) == {"general": ["current"]}
    assert "pins-not-read" in project.nodeclass("pin", "-s", "prod", code=1, env=env).codes
    assert not (project.path / "Pulumi.prod.yaml").exists()


def test_tags_that_are_named_like_the_parts_of_a_secret(project):
    tags = {"plaintext": "not json", "ciphertext": "x"}
    project.configure("prod", {"general": LATEST})
    project.up("prod")
    state = project.state("prod")
    resources = state["deployment"]["resources"]
    manifest = project.manifest("prod", "general")
    manifest["metadata"]["labels"] = {"plaintext": "not json"}
    manifest["spec"]["tags"] = tags
    parent = next(each["urn"] for each in resources if each["type"] == "nodeclass:index:NodeClass")
    applied = {"type": "kubernetes:karpenter.k8s.aws/v1:EC2NodeClass", "parent": parent, "inputs": manifest}
    resources.append(applied | {"urn": f"{parent}-object", "modified": "2100-01-01T00:00:00Z"})
    env = with_stand_in(project, f"if 'export' in arguments:\n    print({json.dumps(state)!r})\n    sys.exit()")
    project.configure("prod", {"general": selecting("al2023@latest", spec={"tags": tags})}, applyToCluster=True)
    assert "pending" not in state_of(project, env=env)["general"]
