"""What a program meets without pulumi-aws or pulumi-kubernetes."""

import tomllib

import pytest

from pulumi_nodeclass._extras import OLDEST
from tests.support.project import ROOT, selecting, stack_config

WITH_VERSION = """
import importlib.metadata, pulumi_nodeclass._extras

def version(package, installed={!r}):
    if not installed:
        raise importlib.metadata.PackageNotFoundError(package)
    return installed

pulumi_nodeclass._extras.version = version
classes = from_config()
"""
APPLIED = "NodeClass('b', spec={'amiSelectorTerms': [{'alias': 'al2023@latest'}]}, apply_to_cluster=True)"


@pytest.mark.parametrize(
    ("program", "installed", "extra"),
    [
        (APPLIED, None, "kubernetes"),
        (APPLIED, "4.9.1", "kubernetes"),
        ("NodeLaunchTemplate('b', images=classes['a'])", None, "aws"),
    ],
)
def test_the_error_names_the_extra_and_what_has_been_declared_is_not_delivered(mocked, program, installed, extra):
    source = f"try:\n    {program}\nexcept pulumi.RunError as error:\n    pulumi.log.error(str(error))"
    config = stack_config("dev", {"a": selecting("al2023@latest")}, **{"kubernetes:context": "prod"})
    result = mocked(WITH_VERSION.format(installed) + source, config)
    (said,) = (line for line in result.log if "[extra-missing]" in line)
    assert f"pulumi-nodeclass[{extra}]" in said and f"has {installed or 'none'}" in said
    assert {each.type for each in result.resources} == {"pulumi:pulumi:Stack", "nodeclass:index:NodeClass"}


def test_the_oldest_versions_are_those_of_the_extras():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    for extra, (major, minor) in OLDEST.items():
        assert extras[extra][0].startswith(f"pulumi-{extra}>={major}.{minor}".removesuffix(".0") + ",")
