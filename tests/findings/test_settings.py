"""Mistakes in a class's settings. Each case ends with the code, and the words that the user must read."""

import json

import pytest

from nodeclass_provider.settings.layers import load_class
from tests.findings.asserts import assert_found, problems_of
from tests.support.memory_files import MemoryFiles
from tests.support.project import NETWORK, selecting

ALIAS = "al2023@latest"


def v1beta1(family):
    head = {"apiVersion": "karpenter.k8s.aws/v1beta1", "kind": "EC2NodeClass", "metadata": {"name": "general"}}
    return json.dumps(head | {"spec": {"amiFamily": family}})


FILES = MemoryFiles(
    {
        "map.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: general}\n",
        "cut.yaml": "spec:\n  role: [nodes\n",
        "ubuntu.yaml": v1beta1("Ubuntu"),
        "old.yaml": v1beta1("AL2023"),
    }
)


def load(settings):
    return load_class("general", settings, {"spec": NETWORK}, FILES)


@pytest.mark.parametrize(
    ("settings", "code", "words"),
    [
        (selecting({"name": "worker-*"}), "missing-setting", ["amiFamily is missing", "Set one of"]),
        (selecting(ALIAS, spec={"tags": {"team": 7}}), "needs-quotes", ["spec.tags.team", "7", "quote"]),
        (selecting(ALIAS, spec={"tags": "team"}), "wrong-type", ["spec.tags", "expected a map", "Correct"]),
        (selecting(ALIAS, spec={"role": "nodes-${CLUSTER}"}), "placeholder", ["spec.role", "${CLUSTER}"]),
        (
            selecting({"tags": {f"key-{number}": "a" for number in range(21)}}, family="AL2023"),
            "too-many-entries",
            ["spec.amiSelectorTerms[0].tags", "limit of 20", "Use fewer"],
        ),
        (
            selecting({"name": "worker-{regoin}"}, family="AL2023"),
            "unknown-placeholder",
            ["spec.amiSelectorTerms[0].name", "{regoin}", "Did you mean '{region}'?"],
        ),
        ({"fromFile": "map.yaml"}, "no-class-in-file", ["fromFile", "map.yaml"]),
        ({"fromFile": "cut.yaml"}, "yaml-invalid", ["fromFile", "cut.yaml", "line"]),
        ({"fromFile": "ubuntu.yaml"}, "v1beta1-ubuntu", ["fromFile", "Ubuntu", "Set spec.amiFamily: AL2"]),
    ],
)
def test_a_mistake_in_the_settings_is_refused(settings, code, words):
    problems = problems_of(load, settings)
    assert_found(problems, code, *words)
    assert all(problem.hint for problem in problems)


def test_a_v1beta1_file_gets_a_note_on_what_changed():
    assert_found(load({"fromFile": "old.yaml"}).notices, "v1beta1", "fromFile", "v1beta1")
