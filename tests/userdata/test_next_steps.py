"""Each error about user data names its next step."""

import pytest

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.userdata import Additions, build_user_data
from nodeclass_provider.userdata.cluster import ClusterBootstrap, cluster_problems
from tests.userdata.samples import BOTH, NODE_CONFIG_TYPE, NOTHING, multipart


@pytest.mark.parametrize(
    ("family", "text", "additions", "code", "step"),
    [
        ("AL2023", None, Additions("---- BEGIN SSH2 PUBLIC KEY ----"), "invalid-public-key", "ssh-keygen -i"),
        ("AL2023", None, Additions(None, "kubernetes.io/ami"), "invalid-label-key", "your own domain"),
        ("AL2023", None, Additions(None, "a.com/id", "a.com/id"), "invalid-label-key", "a key of its own"),
        ("AL2023", "#!/bin/sh\n\udce9", NOTHING, "user-data-not-utf8", "Save the text as UTF-8"),
        ("Bottlerocket", "[[settings.kubernetes]]\n", NOTHING, "malformed-toml", "Write [settings.kubernetes] once"),
        ("AL2023", multipart((NODE_CONFIG_TYPE, "a: [")), NOTHING, "malformed-node-config", "Check the indentation"),
        ("Custom", "<powershell>\ndir\n", BOTH, "powershell-tags", "Add </powershell>"),
    ],
)
def test_an_error_in_a_class(family, text, additions, code, step):
    with pytest.raises(NodeClassError) as caught:
        build_user_data(family, text, additions, custom_format="windows" if family == "Custom" else None)
    (problem,) = caught.value.problems
    assert problem.code == code
    assert step in problem.hint


def test_an_error_in_a_cluster():
    problems = list(cluster_problems(ClusterBootstrap("arn:aws:eks", "example.com", "-----BEGIN", "10.0.0.1")))
    assert [problem.hint.split()[0] for problem in problems] == ["Give"] * 4
