"""A block and a rollback hold, whatever else is going on."""

import json

from tests.support.project import selecting

LATEST = selecting("al2023@latest")
FLEET = "format: 1\nenvironments:\n  prod: {pulumi: .}\n"


def test_a_block_rewrites_manifests_that_are_not_merged_yet(project, sandbox):
    *_, good, bad = sandbox.releases("al2023")
    project.configure("prod", {"general": LATEST}, deployBranch="main")
    project.write("nodeclass.yaml", FLEET)
    project.git("init")
    project.commit()
    project.nodeclass("pin", "-s", "prod", "--release", good, "--render")
    project.commit()
    merged = project.read("manifests/prod/general.yaml")
    project.git("switch", "--create", "promotion")
    project.configure("prod", {"general": LATEST, "new": LATEST}, deployBranch="main")
    project.nodeclass("pin", "-s", "prod", "general", "--release", bad)
    project.nodeclass("render")

    assert "still holds" in project.nodeclass("block", bad, "--reason", "No DNS").stderr
    project.nodeclass("status", "--fail-on", "blocked", code=3)
    project.nodeclass("block", bad, "--reason", "No DNS", "--render")
    assert project.read("manifests/prod/general.yaml") == merged
    assert bad not in project.read("manifests/prod/new.yaml")
    project.nodeclass("status", "--fail-on", "blocked")


def test_an_alias_goes_back_a_release_on_the_new_kubernetes_version(project, sandbox):
    *_, a, b = sandbox.releases("al2023")
    classes = {"general": LATEST, "shared": LATEST | {"emit": "alias"}}
    project.write("nodeclass.yaml", FLEET)
    for version, release in (("1.33", a), ("1.34", b)):
        project.configure("prod", classes, kubernetesVersion=version)
        project.nodeclass("pin", "-s", "prod", "--release", release)
        project.up("prod")
    on_b = project.read("Pulumi.prod.yaml")

    project.nodeclass("rollback", "-s", "prod")
    assert project.pinned("prod") == {"general": a, "shared": a}
    assert "1.33" not in json.dumps(project.pins("prod")["shared"])

    project.write("Pulumi.prod.yaml", on_b)
    project.nodeclass("block", b, "--reason", "No DNS")
    assert project.pinned("prod") == {"general": a, "shared": a}

    # A class that cannot go back stops no other.
    project.write("Pulumi.prod.yaml", on_b)
    project.write("nodeclass.yaml", FLEET)
    project.configure("prod", classes | {"shared": classes["shared"] | {"exclude": [a]}}, kubernetesVersion="1.34")
    assert "Not changed: shared" in project.nodeclass("rollback", "-s", "prod", code=1).stdout
    assert project.pinned("prod") == {"general": a, "shared": b}
