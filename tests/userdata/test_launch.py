"""User data for a launch template, where the bootstrap is ours to write."""

import shlex
import tomllib
from dataclasses import replace

import pytest
import yaml

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.userdata import UserData, build_launch_user_data
from tests.userdata.samples import (
    CLUSTER,
    LABELS,
    NODE_CONFIG,
    NOTHING,
    OWN_TEXT,
    POWERSHELL,
    SCRIPT,
    content,
    leaves,
)

IPV6_CLUSTER = replace(CLUSTER, service_cidr="fd12:3456:789a::/108")


def test_al2023_ends_with_a_node_config_whose_values_stay_strings():
    cluster = replace(IPV6_CLUSTER, name="007")
    labels, theirs, ours = leaves(build_launch_user_data("AL2023", NODE_CONFIG, LABELS, cluster=cluster).text)
    assert (labels.get_filename(), content(theirs)) == ("00-nodeclass-labels", NODE_CONFIG)
    assert ours.get_content_type() == "application/node.eks.aws"
    assert yaml.safe_load(content(ours))["spec"]["cluster"] == {
        "name": "007",
        "apiServerEndpoint": cluster.endpoint,
        "certificateAuthority": cluster.certificate_authority,
        "cidr": cluster.service_cidr,
    }


@pytest.mark.parametrize(
    ("cluster", "ip_family", "dns"), [(CLUSTER, "ipv4", "10.100.0.10"), (IPV6_CLUSTER, "ipv6", "fd12:3456:789a::a")]
)
def test_al2_ends_with_a_call_of_its_bootstrap_script(cluster, ip_family, dns):
    theirs, ours = leaves(build_launch_user_data("AL2", SCRIPT, NOTHING, cluster=cluster).text)
    program, name, *options = shlex.split(content(ours).replace("\\\n", ""), comments=True)
    assert (content(theirs), program, name) == (SCRIPT, "/etc/eks/bootstrap.sh", "prod")
    assert dict(zip(options[::2], options[1::2], strict=True)) == {
        "--apiserver-endpoint": cluster.endpoint,
        "--b64-cluster-ca": cluster.certificate_authority,
        "--ip-family": ip_family,
        f"--service-{ip_family}-cidr": cluster.service_cidr,
        "--dns-cluster-ip": dns,
    }


def test_bottlerocket_takes_the_cluster_from_us_and_the_rest_from_the_user():
    text = '[settings.kubernetes]\ncluster-name = "old"\ncluster-dns-ip = ["10.0.0.2"]\nmax-pods = 58\n'
    merged = build_launch_user_data("Bottlerocket", text, NOTHING, cluster=CLUSTER).text
    assert tomllib.loads(merged)["settings"]["kubernetes"] == {
        "cluster-name": "prod",
        "cluster-dns-ip": ["10.0.0.2"],
        "max-pods": 58,
        "api-server": CLUSTER.endpoint,
        "cluster-certificate": CLUSTER.certificate_authority,
    }


def test_windows_text_may_come_with_or_without_its_tags():
    texts = (POWERSHELL, f"<powershell>\n{POWERSHELL}</powershell>\n")
    bare, tagged = (build_launch_user_data("Windows2022", text, LABELS, cluster=CLUSTER).text for text in texts)
    assert bare == tagged
    assert bare.startswith(f"<powershell>\n{POWERSHELL}")


@pytest.mark.parametrize("family", OWN_TEXT)
def test_a_second_merge_leaves_one_bootstrap(family):
    once = build_launch_user_data(family, OWN_TEXT[family], LABELS, cluster=CLUSTER)
    assert build_launch_user_data(family, once.text, LABELS, cluster=CLUSTER) == once


def test_without_a_cluster_or_labels_the_text_is_untouched():
    assert build_launch_user_data("AL2023", NODE_CONFIG, NOTHING, cluster=None) == UserData(NODE_CONFIG, ())


@pytest.mark.parametrize(("family", "text"), [("AL2023", None), ("Windows2022", POWERSHELL)])
def test_text_that_cannot_join_stops_the_run_unless_waived(family, text):
    with pytest.raises(NodeClassError) as caught:
        build_launch_user_data(family, text, NOTHING, cluster=None)
    assert caught.value.codes == ["user-data-family"]
    assert build_launch_user_data(family, text, NOTHING, cluster=None, waive=caught.value.codes) == UserData(text, ())


def test_joining_twice_is_warned_about():
    text = "#!/bin/bash\n/etc/eks/bootstrap.sh prod\n"
    (notice,) = build_launch_user_data("AL2", text, NOTHING, cluster=CLUSTER).notices
    assert notice.facts == {"reason": "second-bootstrap", "line": 2}


def test_a_custom_image_needs_its_format_to_be_joined():
    with pytest.raises(NodeClassError, match="userDataFormat: is needed"):
        build_launch_user_data("Custom", None, NOTHING, cluster=CLUSTER)
    custom = build_launch_user_data("Custom", None, NOTHING, cluster=CLUSTER, custom_format="al2023")
    assert custom == build_launch_user_data("AL2023", None, NOTHING, cluster=CLUSTER)


@pytest.mark.parametrize("family", OWN_TEXT)
@pytest.mark.parametrize("setting", ["name", "endpoint", "certificate_authority", "service_cidr"])
def test_a_cluster_value_that_could_leave_its_quotes_is_refused(family, setting):
    for extra in ("'", '"', "\n", "$(id)", "\u2019", "</powershell>"):
        cluster = replace(CLUSTER, **{setting: getattr(CLUSTER, setting) + extra})
        with pytest.raises(NodeClassError) as caught:
            build_launch_user_data(family, None, NOTHING, cluster=cluster)
        assert [problem.field.lower() for problem in caught.value.problems] == [f"cluster.{setting.replace('_', '')}"]
