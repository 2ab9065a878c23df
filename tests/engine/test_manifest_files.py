"""Manifests in a folder that people and other stacks write to as well."""

import pytest

from tests.support.mocked import UNKNOWN
from tests.support.project import selecting, stack_config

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


CLASS = "NodeClass('a', spec={'amiSelectorTerms': [{'alias': 'al2023@latest'}]}, manifest_dir=%s)\n"


@pytest.mark.parametrize(
    ("folder", "path"),
    [
        ("Output.from_input('out')", "out/a.yaml"),
        ("Output.secret('out')", {"secret": "out/a.yaml"}),
        ("unknown", UNKNOWN),
    ],
)
def test_a_classs_path_is_as_known_and_as_secret_as_its_folder(mocked, folder, path):
    inputs = mocked(CLASS % folder, stack_config("dev")).one(FILE).inputs
    assert inputs["path"] == path
    assert "kind: EC2NodeClass" in inputs["content"]


def test_a_class_and_a_file_with_one_path_deliver_nothing(mocked):
    result = mocked(CLASS % "'out'" + "ManifestFile('b', path='out/a.yaml', manifest='kind: A')", stack_config("dev"))
    assert "used-twice" in result.error + "".join(result.log)
    assert FILE not in [resource.type for resource in result.resources]
