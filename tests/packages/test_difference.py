import json

import pytest

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.packages.difference import difference
from nodeclass_provider.packages.lists import read_package_list
from nodeclass_provider.packages.queries import Query, unlisted
from nodeclass_provider.packages.source import Contents
from nodeclass_provider.packages.versions import compare_versions

BASE = {"kernel": "6.1.1-1", "containerd": "1.7.27-1", "runc": "1.2.6-1", "kubelet": "1.33.2"}
DOWN, MAJOR = "package-downgrade", "package-major"


def listed(packages, **more):
    return read_package_list(json.dumps({"packages": packages, **more}), source="a list")


def moves(old, new):
    return {package.name: package.change for package in difference(old, new).packages}


def test_rpms_order():
    rising = ["1.0~rc1", "1.0~rc2", "1.0", "1.0^git1", "1.0A", "1.0a", "1.0b", "1.0.0", "1.0.1", "1.9", "1.10", "10"]
    for left, one in enumerate(rising):
        assert [compare_versions(one, other) for other in rising] == [
            (left > at) - (left < at) for at in range(len(rising))
        ]
    assert compare_versions("570.172.08", "570_172+8") == 0


@pytest.mark.parametrize(
    ("name", "old", "new", "change", "gates"),
    [
        ("runc", "1.2.9-1", "1.2.10-1", "upgrade", set()),
        ("containerd", "1.7.27", "2.1.4-1.eks", "major", {MAJOR}),
        ("containerd", "1.7.27-1.eks.amzn2023", "1.7.27", None, set()),
        ("containerd", "2.1.4-1.eks.amzn2023", "2.1.4-1.amzn2023", "rebuild", set()),
        ("kernel", "6.1.141-1", "6.12.37-1", "major", {MAJOR}),
        ("kubelet", "1.32.9", "1.33.0", "upgrade", set()),
        ("ena", "2.15.0g", "2.14.1g", "downgrade", {DOWN}),
        ("kmod-nvidia-latest-dkms", "575.57.08-1", "570.172.08", "downgrade", {DOWN, MAJOR}),
        ("tzdata", "2025c-1", "2026a-1", "upgrade", set()),
        ("runc", "1.2.6-1", None, "unknown", {DOWN, MAJOR}),
    ],
)
def test_a_change_and_its_gates(name, old, new, change, gates):
    found = difference(Contents(BASE | {name: old}), Contents(BASE | {name: new}))
    assert ([package.change for package in found.packages], found.conditions) == ([change] if change else [], gates)


def test_only_a_list_of_every_rpm_shows_a_removal():
    assert moves(listed(BASE | {"jq": "1.7-1"}), listed(BASE | {"yq": "4-1"})) == {"jq": "removed", "yq": "added"}
    with_driver, without = Contents(BASE | {"efa": "2-1"}), Contents(BASE, absent=frozenset({"efa"}))
    assert (moves(with_driver, without), moves(without, with_driver)) == ({"efa": "unknown"}, {"efa": "added"})
    assert moves(Contents(BASE), listed(BASE | {"jq": "1.7-1"})) == {}


def test_a_list_is_read_as_the_builder_writes_it():
    rpms = {"kernel6.12": "6.12.1-1", "runc": "1.3.1-1", "gpg-pubkey": "d832c631-6515c85e", "odd": 1.10}
    found = listed(rpms, binaries={"kubelet": "v1.33.5-eks-113cf36"}, kernel_modules={"ena": "2.15.0g", "fat": "1"})
    assert found.versions == {
        "kernel": "6.12.1-1",
        "runc": "1.3.1-1",
        "kubelet": "1.33.5-eks-113cf36",
        "ena": "2.15.0g",
        "odd": None,
    }
    assert moves(listed(BASE), found)["containerd"] == "unknown", "it may be installed without RPM"
    assert listed({"kernel": "6.1.1-1", "kernel6.12": "6.12.1-1"}).versions == {"kernel": None}


@pytest.mark.parametrize("text", ["", "[]", '{"packages": {}}', '{"packages": {"a b": "1"}}', "[" * 100_000])
def test_what_is_no_list(text):
    with pytest.raises(NodeClassError, match="package-list-invalid"):
        read_package_list(text, source="a list")


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("runc<1.3.3", "yes"),
        ("RunC < v1.2.10", "yes"),
        ("runc>=1.3,<1.3.3", "no"),
        ("runc<1.2.6", "no"),
        ("runc<1.2.6-2", "yes"),
        ("runc", "yes"),
        ("containerd=1.7", "yes"),
        ("containerd==1.7.*", "yes"),
        ("containerd<=1.7", "yes"),
        ("containerd>1.7", "no"),
        ("containerd=1.70", "no"),
        ("kubelet<1.33.2-5", "unknown"),
        ("kernel6.1", "yes"),
        ("kernel6.12<6.12.40", "no"),
        ("efa<9", "no"),
        ("openssl<9", "unknown"),
    ],
)
def test_a_query(query, answer):
    assert Query.parse(query).answer(Contents(BASE, absent=frozenset({"efa"})))[0] == answer


@pytest.mark.parametrize("text", ["", "<1", "runc<", "runc 1.3", "runc=<1", "runc<1.3,", "runc~=1.3", "runc<latest"])
def test_what_is_no_query(text):
    with pytest.raises(NodeClassError, match="invalid-value"):
        Query.parse(text)


def test_a_misspelt_package_does_not_pass_for_a_clean_bill():
    assert "'runc'" in unlisted(Query.parse("runcc<2"), [listed(BASE)]).message
    assert unlisted(Query.parse("runc<1"), [listed(BASE)]) is None
