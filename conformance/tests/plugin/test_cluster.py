"""`applyToCluster` through the plugin. An object that keeps its uid was never deleted."""

from pathlib import Path

import pytest
import yaml

from conformance.tests.engine.test_apply_to_cluster import APPLIED, EXPLICIT, images, named, uids
from tests.support.project import FROM_CONFIG
from tests.support.remote import ALL_CLASSES, REMOTE, with_plugin

WITH_A_PROVIDER = f"""{REMOTE}
import os, pathlib, pulumi_kubernetes
text = Output.secret(pathlib.Path(os.environ["KUBECONFIG"]).read_text())
cluster = pulumi_kubernetes.Provider("eks", kubeconfig=text, context="admin")
remote("NodeClasses", "all", opts=ResourceOptions(providers=[cluster]))
"""


@pytest.mark.parametrize(
    ("python", "plugin"), [(FROM_CONFIG, ALL_CLASSES), (EXPLICIT, WITH_A_PROVIDER)], ids=["link", "provider"]
)
def test_a_stack_moves_to_the_plugin_and_keeps_its_objects(applying_on, engines, live, sandbox, python, plugin):
    project = with_plugin(applying_on(engines.current))
    project.write("__main__.py", python)
    project.configure("dev", {"general": named("general"), "other": named("default")}, **APPLIED, kubeContext="admin")
    project.up("dev")
    created = live()

    project.write("__main__.py", plugin)
    project.up("dev")
    assert live() == created

    sandbox.publish_release("al2023")
    project.configure("dev", {"general": named("general"), "renamed": named("default")}, **APPLIED, kubeContext="admin")
    project.up("dev")
    assert uids(live()) == uids(created)
    assert images(live()["default"]).isdisjoint(images(created["default"]))
    project.destroy("dev")
    assert live() == {}


def test_a_provider_for_another_cluster_than_the_link_is_refused(applying_on, engines, live):
    project = with_plugin(applying_on(engines.current))
    file = Path(project.env["KUBECONFIG"])
    kubeconfig = yaml.safe_load(file.read_text())
    kubeconfig["clusters"].append({"name": "elsewhere", "cluster": {"server": "https://127.0.0.1:1"}})
    kubeconfig["contexts"].append({"name": "elsewhere", "context": {"cluster": "elsewhere", "user": "admin"}})
    file.write_text(yaml.safe_dump(kubeconfig))
    provider = 'pulumi_kubernetes.Provider("eks", context="admin")'
    program = f'import pulumi_kubernetes\nremote("NodeClasses", "all", opts=ResourceOptions(providers=[{provider}]))'
    project.write("__main__.py", REMOTE + program)
    project.configure("dev", {"general": named("general")}, **APPLIED, kubeContext="elsewhere")
    assert "cluster-mismatch" in project.up("dev", fails=True).codes
    assert live() == {}
