"""Our manifests go the way that Flux takes them: through `kustomize build`, and then its substitution of variables."""

import json
import subprocess

import pytest
import yaml

from conformance.go import build, dependency
from nodeclass_provider.manifest.compare import compare
from nodeclass_provider.manifest.drift import node_settings, settings_changes, without_patches
from nodeclass_provider.manifest.reading import state_of_manifest
from nodeclass_provider.manifest.render import render_yaml
from tests.conftest import _planner, plan  # noqa: F401
from tests.support.project import selecting

ADDITIONS = {"identityLabels": True, "keyName": "ops"}
UBUNTU = "ubuntu-eks/k8s_1.32/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20261101"
WITH_BASH = {
    "al2023": selecting("al2023@latest", **ADDITIONS),
    "al2": selecting("al2@latest", waive=["al2-end-of-life"], **ADDITIONS),
    "ubuntu": selecting({"name": UBUNTU}, family="AL2", userDataFormat="ubuntu", **ADDITIONS),
}
OTHERS = {
    "bottlerocket": selecting("bottlerocket@latest", **ADDITIONS),
    "windows": selecting("windows2022@latest", **ADDITIONS),
    "key alone": selecting("al2023@latest", keyName="ops"),
}


@pytest.fixture(scope="module")
def envsubst():
    return build("flux")


@pytest.fixture
def through_flux(envsubst, tool, tmp_path, judged):
    """Gives the object that Flux applies, or its error as text."""

    def apply(manifest):
        (tmp_path / "class.yaml").write_text(render_yaml(manifest))
        (tmp_path / "kustomization.yaml").write_text("resources: [class.yaml]\n")
        built = subprocess.check_output([tool("kustomize") / "kustomize", "build", tmp_path], text=True)
        case = {"text": built, "variables": {"cluster": "prod"}}
        question = json.dumps({"question": "substitute", "cases": [case]})
        (reply,) = json.loads(subprocess.check_output([envsubst], input=question, text=True))
        judged("Flux: substitution", dependency("flux", "github.com/fluxcd/pkg/envsubst")[0], 1)
        return reply.get("error") or yaml.safe_load(reply["answer"])

    return apply


@pytest.fixture
def manifest(plan, sandbox):  # noqa: F811
    sandbox.add_image(UBUNTU)
    return lambda raw: plan(raw, kubernetes="1.32").manifest


@pytest.mark.parametrize("name", WITH_BASH)
def test_without_the_escapes_flux_fails_on_our_script(manifest, through_flux, name):
    assert through_flux(manifest(WITH_BASH[name])) in ("missing closing brace", "unable to parse variable name")


@pytest.mark.parametrize("name", OTHERS)
def test_other_user_data_needs_no_escapes(manifest, through_flux, name):
    assert through_flux(plain := manifest(OTHERS[name])) == plain


@pytest.mark.parametrize("name", WITH_BASH | OTHERS)
def test_with_the_escapes_the_cluster_gets_the_same_spec_as_without_flux(manifest, through_flux, name):
    raw = (WITH_BASH | OTHERS)[name]
    plain, escaped = manifest(raw), manifest(raw | {"escapeForFlux": True})
    assert through_flux(escaped)["spec"] == plain["spec"]
    assert compare(state_of_manifest(plain), state_of_manifest(escaped)).replaces == "no"


@pytest.mark.parametrize("name", WITH_BASH)
@pytest.mark.parametrize(
    ("line", "arrives_as", "patched"),
    [
        ('echo "${cluster}"', 'echo "prod"', ["role", "userData"]),
        ('echo "$${HOME}" $PATH', 'echo "${HOME}" $PATH', ["role"]),
        ("echo $$ >/run/pid", "echo $ >/run/pid", ["role"]),
        ('echo "$$${cluster}"', 'echo "$prod"', ["role", "userData"]),
    ],
)
def test_the_users_own_variables_are_filled_in_beside_our_script(
    manifest, through_flux, name, line, arrives_as, patched
):
    def having(role, script, **more):
        raw = WITH_BASH[name]
        spec = raw["spec"] | {"role": role, "userData": f"#!/bin/bash\n{script}\n"}
        return manifest(raw | {"spec": spec, "waive": [*raw.get("waive", ()), "placeholder"]} | more)

    ours = having("nodes-${cluster}", line, escapeForFlux=True)
    live = through_flux(ours)
    assert live["spec"] == having("nodes-prod", arrives_as)["spec"]

    live["metadata"]["generation"] = 1
    digests, left_out = without_patches(node_settings(live), node_settings(ours))
    assert (list(settings_changes(digests, node_settings(ours))), left_out) == ([], patched)
