"""Our verdict on node settings against Karpenter's own hash, under each of the three ways it has had of hashing."""

import json
from random import Random

import pytest
import yaml

from conformance.go import KARPENTER, dependency, karpenter
from conformance.tests.karpenter.specs import Specs
from nodeclass_provider.manifest.drift import node_settings, settings_changes
from tests.manifest.drift_cases import CASES, manifest
from tests.support.comparing import certainty

PAIRS = 10_200
RELEASES = ["karpenter-1.0", "karpenter-1.14", "karpenter"]
CRD = "karpenter.k8s.aws_ec2nodeclasses.yaml"
TERMS = ("subnetSelectorTerms", "securityGroupSelectorTerms", "capacityReservationSelectorTerms")
# What the newest Karpenter passes on to the kubelet unread.
OTHER_KUBELET_SETTINGS = {
    "registryPullQPS": {"type": "integer"},
    "allowedUnsafeSysctls": {"type": "array", "items": {"type": "string"}},
    "featureGates": {"type": "object", "additionalProperties": {"type": "boolean"}},
}


def spec_schema(module):
    crd = yaml.safe_load((dependency(module, KARPENTER)[1] / "pkg/apis/crds" / CRD).read_text())
    (version,) = (version for version in crd["spec"]["versions"] if version["name"] == "v1")
    schema = version["schema"]["openAPIV3Schema"]["properties"]["spec"]
    if "properties" not in schema["properties"]["kubelet"]:
        schema["properties"]["kubelet"] = spec_schema("karpenter-1.14")["properties"]["kubelet"]
        schema["properties"]["kubelet"]["properties"] |= OTHER_KUBELET_SETTINGS
    return schema


def admissions(judge, objects):
    return karpenter().ask("admit", [{"crd": str(judge.crds / CRD), "object": each} for each in objects])


def admitted_specs(judge, specs, names, random, count):
    """The CRD's rules refuse nearly every spec that is drawn whole, so each is put together from fields that pass."""
    drawn = [(name, specs.draw(name)) for name in names for _ in range(150)]
    passing = {name: [] for name in names}
    for (name, value), verdict in zip(drawn, admissions(judge, [manifest({n: v}) for n, v in drawn]), strict=True):
        if not verdict["refusals"]:
            passing[name].append(value)
    whole = [
        manifest({name: random.choice(values) for name, values in passing.items() if values and random.random() < 0.5})
        for _ in range(count)
    ]
    return [each for each, verdict in zip(whole, admissions(judge, whole), strict=True) if not verdict["refusals"]]


def admitted_pairs(judge, schema):
    random = Random(judge.version)
    specs = Specs(schema, random)
    olds = admitted_specs(judge, specs, schema["properties"], random, 1500)
    # A class with a role refuses an instance profile, so those start from a class of their own.
    olds += [old | {"spec": old["spec"] | {"role": None, "instanceProfile": "nodes"}} for old in olds[:100]]
    stored = [verdict["stored"] for verdict in admissions(judge, olds)]
    pairs, touched = {}, set()
    while len(pairs) < PAIRS:
        changes = [(index, *specs.changed(olds[index]["spec"])) for index in random.choices(range(len(olds)), k=2000)]
        news = [olds[index] | {"spec": spec} for index, spec, _ in changes]
        for (index, _, path), new, verdict in zip(changes, news, admissions(judge, news), strict=True):
            if not verdict["refusals"] and json.dumps(new) != json.dumps(olds[index]):
                pairs[index, json.dumps(new)] = (olds[index], stored[index], new, verdict["stored"], path)
                touched.add(path)
    assert specs.fields() - touched == set(), "no admitted pair differs in these fields"
    return list(pairs.values())


def causes(old, new, hash_version=None):
    """Karpenter judges selector terms by what they find, not by its hash."""
    return [cause for cause in settings_changes(old, new, hash_version) if cause.field not in TERMS]


@pytest.mark.parametrize("module", RELEASES)
def test_we_say_that_nodes_go_exactly_when_the_hash_changes(module, judged):
    judge = karpenter(module)
    pairs = admitted_pairs(judge, spec_schema(module))
    before, after = (judge.replies("hash", [pair[side] for pair in pairs]) for side in (1, 3))
    wrong, verdicts = [], []
    for (old, _, new, live, path), was, now in zip(pairs, before, after, strict=True):
        if "error" in now:
            # The CRD admits any text as a duration. Karpenter cannot read such a class at all.
            assert "duration" in now["error"]
            continue
        drifts, hash_version = was["answer"] != now["answer"], now["answer"][0]
        verdicts.append(drifts)
        sides = node_settings(old), node_settings(new)
        exact = {certainty(cause) for cause in causes(*sides, hash_version)}
        unlike_live = list(settings_changes(sides[1], node_settings(live), hash_version))
        # Where the release is not known, we may only be silent or sure if that is right here, or name the releases.
        blind = causes(*sides)
        blind_is_right = bool(blind) == drifts or (blind and all("on Karpenter" in cause.message for cause in blind))
        if exact != ({"yes"} if drifts else set()) or not blind_is_right or unlike_live:
            wrong.append(f"{path}, drifts={drifts}: {old['spec'].get(path[0])} -> {new['spec'].get(path[0])}")
    assert not wrong, f"{len(wrong)} wrong, such as:\n" + "\n".join(sorted(wrong, key=len)[:15])
    assert len(verdicts) >= 10_000
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8
    judged("Karpenter: drift", judge.version, len(verdicts))


@pytest.mark.parametrize("module", RELEASES)
def test_the_quick_tests_expect_what_karpenter_does(module, judged):
    judge = karpenter(module)
    checked = 0
    for old, new, drifts_under in CASES:
        verdicts = admissions(judge, [manifest(old), manifest(new)])
        refusals = [refusal for verdict in verdicts for refusal in verdict["refusals"] or ()]
        if refusals and module != "karpenter":
            continue
        assert not refusals
        was, now = judge.ask("hash", [verdict["stored"] for verdict in verdicts])
        assert (was != now) == (now[0] in drifts_under), (old, new)
        checked += 1
    assert checked > len(CASES) * 0.8
    judged("Karpenter: drift", judge.version, checked)


@pytest.mark.parametrize("change", [{"role": "other"}, {"role": None, "instanceProfile": "nodes"}])
@pytest.mark.parametrize("module", RELEASES)
def test_only_an_old_karpenter_refuses_a_new_role(module, change):
    case = {"crd": str(karpenter(module).crds / CRD), "old": manifest({}), "object": manifest(change)}
    (verdict,) = karpenter().ask("admit", [case])
    assert bool(verdict["refusals"]) == (module == "karpenter-1.0")
    assert any(
        "refuses" in cause.message for cause in causes(node_settings(case["old"]), node_settings(case["object"]))
    )
