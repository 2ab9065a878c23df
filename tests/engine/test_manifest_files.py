"""Manifests in a folder that people and other stacks write to as well."""

import pytest

from tests.support.project import selecting

FILE = "pulumi-python:dynamic/nodeclass:ManifestFile"
GENERAL = {"general": selecting("al2023@latest")}
POOL = "---\napiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata: {name: general}\n"


def test_a_file_survives_a_replacement_a_namesake_and_a_destroy_that_would_take_a_users_object(project):
    project.configure("prod", GENERAL)
    project.up("prod")
    manifest, mark = "manifests/prod/general.yaml", "manifests/prod/.general.yaml.owner"
    written = project.read(manifest), project.read(mark)

    project.up("prod", "--replace", project.resources("prod", "ManifestFile")["general"]["urn"])
    assert (project.read(manifest), project.read(mark)) == written

    project.pulumi("stack rename", "prod", "old")
    project.run("pulumi", "stack", "init", "prod")
    project.configure("prod", GENERAL)
    assert "is written by the stack old" in project.up("prod", fails=True).text

    (project.path / mark).unlink()
    project.up("old")
    assert "nodes/old/" in project.read(mark)

    project.write(manifest, written[0] + POOL)
    assert "NodePool general" in project.destroy("old", fails=True).text
    assert project.read(manifest) == written[0] + POOL


@pytest.mark.parametrize("manifest", ["Output.secret('kind: A')", "{'kind': 'A', 'data': [Output.secret('hunter2')]}"])
def test_a_secret_goes_into_a_file_only_where_the_stack_allows_it(mocked, manifest):
    program = f"ManifestFile('a', path='~/a.yaml', manifest={manifest})"
    refused = mocked(program, {})
    assert "plaintext-secret" in refused.error + "".join(refused.log)
    assert FILE not in [resource.type for resource in refused.resources]

    allowed = mocked(program, {"nodeclass:allowPlaintextSecrets": "true"})
    assert (allowed.error, allowed.log) == ("", [])
    inputs = allowed.one(FILE).inputs
    assert (list(inputs["content"]), inputs["private"], inputs["path"]) == (["secret"], True, "~/a.yaml")


@pytest.mark.parametrize(("organisation", "stack"), [("acme", "acme/project/stack"), ("organization", "project/stack")])
def test_a_mark_names_the_organisation_where_the_backend_has_one(mocked, organisation, stack):
    program = (
        f"pulumi.runtime.settings.SETTINGS.organization = {organisation!r}\n"
        "ManifestFile('a', path='a.yaml', manifest='kind: A')"
    )
    assert mocked(program, {}).one(FILE).inputs["owner"].rpartition("/")[0] == stack
