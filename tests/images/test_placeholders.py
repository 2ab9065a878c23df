import asyncio

import pytest

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.catalogue import EksCluster
from nodeclass_provider.images.selection import Scope, fill_placeholders
from nodeclass_provider.stored.pins import Pin
from tests.support.catalogue import BUILDER, NOW, MemoryCatalogue, image, names, refused, selected, settings_for

BY_NAME = {"name": "golden-{region}-k8s-{kubernetesVersion}-*"}
ARN = f"arn:aws:ssm:{{region}}:{BUILDER}:parameter/golden/{{kubernetesVersion}}:prod"


def golden(region="us-west-2"):
    catalogue = MemoryCatalogue(region=region)
    for version in ("1.33", "1.34"):
        made = catalogue.add(image(f"golden-{region}-k8s-{version}-7"), {"for": f"{region}/{version}"})
        catalogue.put(ARN.format(region=region, kubernetesVersion=version), made.id)
    return catalogue


@pytest.mark.parametrize("term", [BY_NAME, {"ssmParameter": ARN}, {"tags": {"for": "{region}/{kubernetesVersion}"}}])
@pytest.mark.parametrize(("region", "version"), [("us-west-2", "1.33"), ("eu-west-1", "1.34")])
def test_one_term_serves_every_region_and_version(term, region, version):
    selection = selected(golden(region), settings_for(term), version)
    assert names(selection) == {"amd64": f"golden-{region}-k8s-{version}-7"}
    assert "{" not in selection.settings.selectors


def test_the_version_may_come_from_the_cluster():
    catalogue = golden()
    catalogue.eks["prod"] = EksCluster("prod", "1.34")
    assert "1.34" in names(selected(catalogue, settings_for(BY_NAME), None, cluster_name="prod"))["amd64"]


def test_an_unset_version_is_an_error():
    (problem,) = refused(golden(), settings_for(BY_NAME), kubernetes=None)
    assert (problem.field, problem.code) == ("kubernetesVersion", "kubernetes-version-missing")


def test_a_pin_outlives_the_move_to_placeholders_but_not_a_new_version():
    spelt = settings_for({"name": "golden-us-west-2-k8s-1.33-*"})
    pin = Pin.of(selected(golden(), spelt).images, spelt.selectors).to_plain()
    assert selected(golden(), settings_for(BY_NAME), pin=pin).pinned
    assert [p.code for p in refused(golden(), settings_for(BY_NAME), kubernetes="1.34", pin=pin)] == ["pin-stale"]


def test_filling_in_twice_changes_nothing():
    scope = Scope(golden(), NOW, "1.33")
    once = asyncio.run(fill_placeholders(settings_for(BY_NAME), scope))
    assert asyncio.run(fill_placeholders(once, scope)) is once


@pytest.mark.parametrize(
    "slip", ["{Region}", "${region}", "{{ region }}", "{aws_region}", "{kubernetes_version}", "{k8s}"]
)
def test_a_near_miss_is_an_error_wherever_it_stands(slip):
    for term in ({"name": f"a-{slip}"}, {"ssmParameter": f"/a/{slip}"}, {"tags": {"a": slip}}):
        with pytest.raises(NodeClassError, match=r"Did you mean '\{(region|kubernetesVersion)\}'"):
            settings_for(term)


def test_other_braces_are_text_in_a_tag_and_an_error_in_a_name():
    assert settings_for({"tags": {"a": "{team}"}}).spec.ami_selector_terms[0].tags == {"a": "{team}"}
    with pytest.raises(NodeClassError):
        settings_for({"name": "a-{team}"})
