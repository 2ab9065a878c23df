"""Mistakes print a few clear lines and write nothing. `Project.run` fails any run that prints a traceback."""

import pytest

from tests.support.project import selecting

FINE = selecting("al2023@v20260714", variant="standard")


def diagnostics(project, **options):
    said = project.up("dev", fails=True, **options).text.rpartition("Diagnostics:")[2].partition("Resources:")[0]
    assert not (project.path / "manifests").exists()
    return said


def test_every_mistake_is_listed_at_once_under_its_own_class(project, sandbox):
    sandbox.put_parameter("/secret/ami", sandbox.add_image("denied"))
    sandbox.inject("deny", name="/secret/ami")
    classes = {
        "fine": FINE,
        "typo": selecting("al2023@latest", keyname="ops"),
        "absent": selecting({"ssmParameter": "/no/such"}, family="AL2023"),
        "denied": selecting({"ssmParameter": "/secret/ami"}, family="AL2023"),
        "../../outside": FINE,
    }
    project.configure("dev", classes)
    said = diagnostics(project)
    assert "typo: keyname: unknown key 'keyname' [unknown-key]\n      Did you mean 'keyName'?" in said
    assert "absent: spec.amiSelectorTerms[0]: SSM parameter /no/such does not exist in us-west-2" in said
    assert "denied: spec.amiSelectorTerms[0]: cannot read /secret/ami: access denied to ssm:GetParameters" in said
    assert "'../../outside' cannot name an EC2NodeClass" in said
    assert "fine" not in said
    assert not (project.path / "outside.yaml").exists()


@pytest.mark.parametrize(
    ("unset", "message"),
    [
        (("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "a, b: no AWS credentials were found"),
        (("AWS_REGION", "AWS_DEFAULT_REGION"), "a, b: no AWS region is set"),
    ],
)
def test_a_missing_setting_is_said_once_for_all_classes(project, unset, message):
    project.configure("dev", {"a": FINE, "b": selecting("al2023@latest", keyName="ops")}, region=None)
    for name in unset:
        del project.env[name]
    said = diagnostics(project)
    assert message in said
    assert len(said.strip().splitlines()) <= 4


def test_a_typo_in_a_stack_key(project):
    project.configure("dev", {"a": FINE}, requirePin=True)
    assert "Did you mean 'requirePins'?" in diagnostics(project)


def test_two_classes_cannot_write_one_file(project):
    project.configure("dev", {"a": FINE, "b": FINE | {"metadata": {"name": "a"}}})
    assert "the file manifests/dev/a.yaml is used twice" in diagnostics(project)


@pytest.mark.parametrize(
    "mistakes",
    [
        {
            "NodeClass('a', spec=SPEC | {'context': object()})": "a: spec.context: is a Python object",
            "NodeClass('b', spec=SPEC); AmiSelection('b', ami_selector_terms=TERMS)": "the name b is used twice",
            "AmiSelection('c', ami_selector_terms='al2023@latest')": "expected a list, got 'al2023@latest'",
            "ManifestFile('d', path='d.yaml', manifest={'e': {1}})": "d: manifest.e: is a Python set",
            "ManifestFile('f', path='.', manifest='')": "f: path: '.' does not name a file",
        },
        {"NodeClass('a', spec=SPEC, manifest_dir=7)": "a: manifest_dir: 7 is not a folder"},
        {"NodeClass('a', spec=SPEC, apply_to_cluster='yes')": "must be a plain True or False"},
    ],
)
def test_wrong_arguments_in_code(project, mistakes):
    names = ["TERMS = [{'alias': 'al2023@latest'}]", "SPEC = {'amiSelectorTerms': TERMS}"]
    project.write("__main__.py", "\n".join(["from pulumi_nodeclass import *", *names, *mistakes]))
    project.configure("dev")
    said = diagnostics(project)
    assert [message for message in mistakes.values() if message not in said] == []
