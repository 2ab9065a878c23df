"""A class that is taken over keeps its GPU and Neuron nodes on an image that can drive them."""

import pytest
import yaml

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.settings.layers import load_class
from tests.support.memory_files import MemoryFiles
from tests.support.project import NETWORK, selecting

AWS = "karpenter.k8s.aws/instance-"
CPU = {"id": "ami-1", "requirements": [{"key": f"{AWS}gpu-count", "operator": "DoesNotExist"}]}
GPU = {"id": "ami-2", "requirements": [{"key": f"{AWS}gpu-count", "operator": "Exists"}]}


def pool(*requirement, user="default", labels=None, limits=None, **template):
    requirements = [dict(zip(("key", "operator", "values"), requirement, strict=False))] if requirement else []
    spec = {"nodeClassRef": {"name": user}, "requirements": requirements, **template}
    body = {"template": {"metadata": {"labels": labels}, "spec": spec}, "limits": limits}
    return {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "workers"}, "spec": body}


def file(*pools, name="default", alias="al2023@latest", amis=None):
    own = {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": name}}
    own |= selecting(alias, spec=NETWORK) | ({"status": {"amis": amis}} if amis else {})
    return name, yaml.safe_dump_all([*pools, own])


def load(named, defaults=None, **settings):
    name, text = named
    return load_class(name, {"fromFile": "class.yaml", **settings}, defaults or {}, MemoryFiles({"class.yaml": text}))


@pytest.mark.parametrize(
    ("named", "variant"),
    [
        (file(pool(f"{AWS}gpu-count", "Gt", ["0"])), "nvidia"),
        (file(pool(f"{AWS}gpu-manufacturer", "In", ["nvidia"]), alias="bottlerocket@latest"), "nvidia"),
        (file(pool(f"{AWS}gpu-name", "Exists"), alias="al2@latest"), "nvidia"),
        (file(pool(f"{AWS}category", "In", ["c", "m", "g"])), "nvidia"),
        (file(pool(f"{AWS}category", "In", ["c"]), pool(f"{AWS}family", "In", ["p4d"])), "nvidia"),
        (file(pool("node.kubernetes.io/instance-type", "In", ["gr6.4xlarge"])), "nvidia"),
        (file(pool(taints=[{"key": "nvidia.com/gpu", "effect": "NoSchedule"}])), "nvidia"),
        (file(pool(taints=[{"key": "dedicated", "value": "gpu"}])), "nvidia"),
        (file(pool(limits={"nvidia.com/gpu": 8})), "nvidia"),
        (file(pool(labels={"nvidia.com/gpu.present": "true"})), "nvidia"),
        (file(pool(f"{AWS}family", "In", ["inf2", "trn1n"])), "neuron"),
        (file(pool(f"{AWS}accelerator-count", "Exists"), alias="al2@latest"), "neuron"),
        (file(pool(taints=[{"key": "aws.amazon.com/neuron"}])), "neuron"),
        (file(name="gpu", amis=[CPU, GPU]), "nvidia"),
        (file(name="ml-g5-spot"), "nvidia"),
        *((file(name=name), "nvidia") for name in ("gpunodes", "gpu2", "gpunodeclass", "g6f", "train-v100")),
        (file(name="inferentia"), "neuron"),
        (file(name="neuronpool"), "neuron"),
        (file(amis=[GPU]), "nvidia"),
    ],
)
def test_the_run_stops_until_the_class_says_which_image_it_means(named, variant):
    with pytest.raises(NodeClassError) as raised:
        load(named)
    (problem,) = raised.value.problems
    assert (problem.code, problem.facts["variants"]) == ("accelerated-nodes", [variant])
    assert all(f"`{line}`" in problem.hint for line in (f"variant: {variant}", "emit: alias", "variant: standard"))
    for remedy in ({"variant": variant}, {"emit": "alias"}, {"variant": "standard"}):
        assert not load(named, **remedy).notices


@pytest.mark.parametrize(
    "named",
    [
        file(pool()),
        *(file(name=name) for name in ("nogpu", "gpuless", "no-gpunodes")),
        file(amis=[CPU, GPU]),
        file(pool(f"{AWS}family", "In", ["m7g", "c6gn", "d3", "i4i", "t4g"])),
        file(pool(f"{AWS}category", "NotIn", ["g", "p"])),
        file(pool(f"{AWS}gpu-count", "DoesNotExist")),
        file(pool(f"{AWS}gpu-count", "Lt", ["1"])),
        file(pool(limits={"nvidia.com/gpu": 0}, labels={"gpu": "false"})),
        file(pool(f"{AWS}gpu-count", "Exists", user="another")),
        file(pool(f"{AWS}family", "In", ["inf2"]), alias="bottlerocket@latest"),
        file(pool(f"{AWS}gpu-count", "Exists"), alias="windows2022@latest"),
        file(pool(f"{AWS}category", "In", ["c"], user="gpu-operator"), name="gpu-operator"),
        file(name="gpu", amis=[CPU]),
        *(file(name=name) for name in ("non-gpu", "nogpu", "infra", "gp3", "graviton", "p1")),
    ],
)
def test_a_class_that_loses_nothing_goes_through(named):
    assert not load(named).notices


def test_an_inherited_variant_is_no_choice_unless_it_is_the_one_needed():
    named = file(pool(f"{AWS}gpu-count", "Exists"), alias="bottlerocket@latest")
    with pytest.raises(NodeClassError, match="`variant: fips` keeps"):
        load(named, {"variant": "fips"})
    assert load(named, {"variant": "nvidia-fips"}).settings.variant == "nvidia-fips"


def test_spelling_out_the_standard_variant_gives_the_manifest_that_leaving_it_out_gave(plan):
    plain = plan(selecting("al2023@latest")).manifest
    assert plan(selecting("al2023@latest", variant="standard")).manifest == plain
