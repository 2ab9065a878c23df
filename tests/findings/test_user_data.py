"""User data with which a node would not join, or to which nothing can be added."""

from dataclasses import replace

import pytest

from nodeclass_provider.userdata import Additions, build_launch_user_data, build_user_data
from tests.findings.asserts import assert_found, problems_of
from tests.support.project import selecting
from tests.userdata.samples import CLUSTER, KEY, LABELS, MIME_HEAD, NODE_CONFIG_TYPE, NOTHING, SCRIPT, multipart

ADMIN = "[settings.host-containers.admin]\n"


@pytest.mark.parametrize(
    ("family", "text", "additions", "code", "words"),
    [
        ("Bottlerocket", f"{ADMIN}enabled = false\n", KEY, "admin-container-off", ["keyName", "Remove either"]),
        ("Bottlerocket", f'{ADMIN}user-data = "W10="\n', KEY, "admin-data-unreadable", ["admin.user-data", "base64"]),
        ("Bottlerocket", "[settings]\nmotd = hello\n", NOTHING, "malformed-toml", ["userData", "line 2", "Look for"]),
        ("AL2023", f"{MIME_HEAD}--B\n\n{SCRIPT}", NOTHING, "malformed-mime", ["userData", "line 4"]),
        (
            "AL2023",
            multipart((NODE_CONFIG_TYPE, "spec: {}")),
            NOTHING,
            "malformed-node-config",
            ["userData", "line 7", "kind: NodeConfig"],
        ),
        ("AL2023", "#cloud-config\npackages: [jq]\n", NOTHING, "taken-for-node-config", ["userData", "multipart MIME"]),
        ("AL2", f"{SCRIPT}--//\n", NOTHING, "karpenter-boundary", ["userData", "line 3", "Indent the line"]),
        ("AL2", f"{SCRIPT}\udcff\n", NOTHING, "user-data-not-utf8", ["userData", "line 3"]),
        ("Windows2022", "<powershell>ls</powershell>", NOTHING, "powershell-tags", ["line 1", "commands alone"]),
        ("Custom", SCRIPT, LABELS, "user-data-format", ["userDataFormat", "Custom", "Set it to"]),
        ("AL2023", None, Additions(public_key="---- BEGIN SSH2"), "invalid-public-key", ["keyName", "OpenSSH"]),
        (
            "AL2023",
            None,
            Additions(ami_id_label="kubernetes.io/ami"),
            "invalid-label-key",
            ["identityLabels", "kubernetes.io/ami"],
        ),
    ],
)
def test_bad_user_data_is_refused(family, text, additions, code, words):
    assert_found(problems_of(build_user_data, family, text, additions), code, *words)


def test_text_of_no_known_kind_cannot_be_merged():
    problems = problems_of(build_user_data, "Custom", "echo hello\n", KEY, custom_format="al2")
    assert_found(problems, "user-data-not-mergeable", "userData", "line 1", "Start a script with #!")


def test_cluster_details_that_cannot_go_into_a_bootstrap_are_refused():
    cluster = replace(CLUSTER, endpoint="api.example.test")
    problems = problems_of(build_launch_user_data, "AL2023", None, NOTHING, cluster=cluster)
    assert_found(problems, "invalid-cluster-details", "cluster.endpoint", "'api.example.test'", "https://")


def test_a_class_whose_nodes_could_not_read_their_user_data_is_refused(plan):
    settings = selecting("al2023@latest", spec={"metadataOptions": {"httpEndpoint": "disabled"}})
    assert_found(problems_of(plan, settings), "metadata-endpoint-off", "httpEndpoint", "disabled", "Enable it")
