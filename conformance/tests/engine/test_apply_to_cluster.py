"""`applyToCluster`, through the real plugin. An object that keeps its uid was never deleted."""

import json

import pytest

from conformance.tests.engine.conftest import CLASSES
from tests.support.project import NETWORK, selecting

APPLIED = {"applyToCluster": True, "manifestDir": None}
ADMIN = {"kubernetes:context": "admin"}
FORCE = {"annotations": {"pulumi.com/patchForce": "true"}}
EXPLICIT = """
import os, pathlib, pulumi, pulumi_kubernetes, pulumi_nodeclass
text = pulumi.Output.secret(pathlib.Path(os.environ["KUBECONFIG"]).read_text())
cluster = pulumi_kubernetes.Provider("eks", kubeconfig=text, context="admin")
pulumi_nodeclass.from_config(pulumi.ResourceOptions(providers=[cluster]))
"""


def named(name, annotations=None):
    # The plugin's usual way of deleting waits for the garbage collector, and this cluster has no controllers.
    annotations = {"pulumi.com/deletionPropagationPolicy": "background", **(annotations or {})}
    return selecting("al2023@latest", metadata={"name": name, "annotations": annotations})


def uids(objects):
    return {name: item["metadata"]["uid"] for name, item in objects.items()}


def images(item):
    return {term.get("id") for term in item["spec"]["amiSelectorTerms"]}


def steps(project):
    """What a preview would do to Kubernetes objects."""
    found = project.pulumi("preview", "dev", "--json").json["steps"]
    return [step["op"] for step in found if ":EC2NodeClass::" in step["urn"] and step["op"] != "same"]


@pytest.mark.parametrize("engine", ["oldest", "current"])
def test_create_new_images_renames_and_destroy(applying_on, engines, engine, live, sandbox):
    project = applying_on(getattr(engines, engine))
    project.configure("dev", {"c00": named("c00"), "other": named("c01")}, **APPLIED, **ADMIN)
    project.up("dev")
    created = live()
    assert images(created["c00"]) == set(project.outputs("dev")["nodeClasses"]["c00"]["imageIds"].values())

    sandbox.publish_release("al2023")
    project.up("dev")
    moved = live()
    assert images(moved["c00"]).isdisjoint(images(created["c00"]))
    assert uids(moved) == uids(created)

    # From the object's name to another key, between two other keys, back again, and crosswise.
    for first, second in (("workers", "renamed"), ("c00", "workers"), ("c01", "crossed")):
        project.configure("dev", {first: named("c00"), second: named("c01")}, **APPLIED, **ADMIN)
        project.up("dev")
        assert live() == moved

    project.destroy("dev")
    assert live() == {}


def test_the_link_names_the_cluster_and_an_object_can_move_to_it_and_back(applying_on, engines, live):
    project, classes = applying_on(engines.oldest), {"general": named("general")}
    project.configure("dev", classes, **APPLIED, **ADMIN)
    project.up("dev")
    created = live()

    project.configure("dev", classes, **APPLIED, kubeContext="admin")
    assert "[engine-too-old]" in project.up("dev", fails=True).text
    project = applying_on(engines.current)
    for settings in ({}, ADMIN, {}):
        project.configure("dev", classes, **APPLIED, kubeContext="admin", **settings)
        project.up("dev")
        assert live() == created

    project.destroy("dev")
    assert live() == {}


@pytest.fixture
def helm_applies(apiserver):
    def apply(name, **spec):
        spec = NETWORK | {"amiSelectorTerms": [{"alias": "al2023@latest"}]} | spec
        body = {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": name}, "spec": spec}
        return apiserver.request("POST", f"{CLASSES}?fieldManager=helm", body)

    return apply


@pytest.mark.parametrize("engine", ["oldest", "current"])
def test_the_documented_hand_over(applying_on, engines, engine, live, helm_applies, apiserver):
    project = applying_on(getattr(engines, engine))
    theirs = helm_applies("default", tags={"team": "a", "old": "b"})
    project.write("default.yaml", json.dumps(theirs))
    project.configure("dev", {"default": {"fromFile": "default.yaml"}}, **APPLIED, **ADMIN)
    assert 'conflict with "helm"' in project.pulumi("up", "dev", "--yes", fails=True).text
    assert live() == {"default": theirs}

    apiserver.request("PATCH", f"{CLASSES}/default", {"metadata": {"managedFields": [{}]}})
    settings = {"fromFile": "default.yaml", "metadata": FORCE}
    project.configure("dev", {"default": settings}, **APPLIED, **ADMIN)
    project.pulumi("up", "dev", "--yes")
    ours = live()["default"]
    assert ours["metadata"]["uid"] == theirs["metadata"]["uid"]
    assert images(ours) == set(project.outputs("dev")["nodeClasses"]["default"]["imageIds"].values())
    assert ours["spec"] | {"amiSelectorTerms": 0} == theirs["spec"] | {"amiSelectorTerms": 0, "amiFamily": "AL2023"}

    # Helm has let go of every field, so Pulumi can change and remove them.
    settings["spec"] = {"tags": {"team": "c", "old": None}}
    project.configure("dev", {"default": settings}, **APPLIED, **ADMIN)
    project.pulumi("up", "dev", "--yes")
    assert live()["default"]["spec"]["tags"] == {"team": "c"}


@pytest.mark.parametrize("program", [None, EXPLICIT], ids=["link", "provider"])
def test_an_object_that_exists_is_imported_and_never_created(applying_on, engines, program, live, helm_applies):
    """From 4.29 the plugin fails to create what exists. The one here would overwrite it, so the steps are the proof."""
    project = applying_on(engines.current)
    theirs = helm_applies("default")
    if program:
        project.write("__main__.py", program)
    classes = {"workers": named("default", **FORCE), "new": named("new")}
    project.configure("dev", classes, **APPLIED, kubeContext="admin")
    assert sorted(steps(project)) == ["create", "import", "update"]

    project.up("dev")
    assert uids(live())["default"] == theirs["metadata"]["uid"]
    assert images(live()["default"]) == images(live()["new"])
    project.preview("dev", "--expect-no-changes")
