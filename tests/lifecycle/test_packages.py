"""Packages in a review, in the refusals of pin and promote, and in `status --package`."""

import json

import pytest

from nodeclass_provider.commands.status_package import exposure_report
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.lifecycle.changes import Change, Review
from nodeclass_provider.lifecycle.exposure import exposures
from nodeclass_provider.lifecycle.gates import gates_held
from nodeclass_provider.lifecycle.package_changes import CONDITIONS
from nodeclass_provider.lifecycle.pin import plan_pin
from nodeclass_provider.lifecycle.review import with_packages
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.output import render
from nodeclass_provider.packages.queries import Query
from tests.commands.reports.fleet import change, eks, private, review_of
from tests.lifecycle.stacks import LATEST, A, B, C, refused, two_stacks
from tests.support.environment import run
from tests.support.karpenter_objects import cluster_with, machine, node_class
from tests.support.notes import DASH, entry, source_of
from tests.support.project import selecting

DRIVER = "kmod-nvidia-latest-dkms"
DOWN, MAJOR, WITHDRAWN = CONDITIONS
UNLISTED = "v20261125"


@pytest.fixture
def source(tmp_path):
    first = {DRIVER: ["575.1", DASH, DASH], "amazon-ssm-agent": "3.1"}
    later = {DRIVER: ["570.9", DASH, DASH], "amazon-ssm-agent": "3.2", "runc": ["1.3.3", "1.3.3", "1.3.1"]}
    entries = [entry(C, later, mark="[Recalled] "), entry(B, later), entry(A, first)]
    return source_of(tmp_path, *entries, lists=[tmp_path])


def looked_into(source, *changes):
    return run(with_packages(Review(changes, []), source)).changes


def gpu(release):
    return eks(release, architectures=["amd64"], variant="nvidia")


@pytest.mark.parametrize(
    ("found", "gates", "risks"),
    [
        (change("a", eks(C), eks(C)), set(), []),
        (change("a", eks(A), eks(B)), set(), []),
        (change("a", eks(UNLISTED), eks(UNLISTED, region="us-east-1")), {WITHDRAWN}, []),
        (change("a", eks(A, architectures=["amd64"]), eks(B)), set(), []),
        (change("a", gpu(A), gpu(B)), {DOWN, MAJOR}, [DOWN, MAJOR]),
        (change("a", eks(B), eks(C)), {WITHDRAWN}, [WITHDRAWN]),
        (change("a", eks(B), eks(UNLISTED)), set(CONDITIONS), []),
        (change("a", eks(B), None), set(CONDITIONS), []),
        (change("a", eks(B), eks(B), doubts=["the cluster was not read"]), set(CONDITIONS), []),
        (change("a", private("a", 9), private("b", 2)), {DOWN, MAJOR}, []),
        (
            change("a", eks(A), eks(A), others=[(ClassState(eks(B), place="its file"), ClassState(eks(A)))]),
            {DOWN},
            [DOWN],
        ),
        (Change("prod", "a", None, ClassState(eks("v20260128"))), {WITHDRAWN}, [WITHDRAWN]),
        (Change("prod", "a", None, ClassState(None)), {WITHDRAWN}, []),
        (Change("prod", "a", ClassState(eks(C)), None), set(), []),
    ],
)
def test_gates(source, found, gates, risks):
    (found,) = looked_into(source, found)
    assert (gates_held(found) & set(CONDITIONS), [risk for risk in found.risks if risk in CONDITIONS]) == (gates, risks)


def test_a_review_shows_each_change_once_and_what_matters_first(source):
    alike = [change(f"web{number}", eks(A), eks(B)) for number in range(2)]
    report = review_of(looked_into(source, *alike, change("gpu", gpu(A), gpu(B))))
    lines = [" ".join(line.split()) for line in render(report, "table", width=200).splitlines()]
    assert lines[2].startswith("warning: Nodes will be replaced")
    start = lines.index("Package Old New Change In")
    assert lines[start + 1 : start + 6] == [
        "runc 1.2.6 1.3.3 upgrade amd64",
        "runc 1.2.6 1.3.1 upgrade web0, web1 (arm64)",
        f"{DRIVER} 575.1 570.9 downgrade gpu",
        "",
        "Other packages: amazon-ssm-agent. `nodeclass diff` has them.",
    ]
    shown, folded = render(report, "markdown").split("<details><summary>Other packages (1)")
    assert "| runc |" in shown and "ssm" not in shown and "| 3.1 | 3.2 | upgrade |" in folded
    first = json.loads(render(report, "json"))["classes"][0]["packages"][0]
    assert first == {
        "name": "runc",
        "old": "1.2.6-1.amzn2023",
        "new": "1.3.3",
        "change": "upgrade",
        "images": ["amd64"],
    }


def test_hundreds_of_packages_leave_the_review_short(source, tmp_path):
    for name, version in (("old", "1.0-1"), ("new", "1.1-1")):
        rpms = dict.fromkeys(["kernel", "containerd", "runc", "kubelet", *(f"lib{n}" for n in range(3000))], version)
        (tmp_path / f"{name}-version-info.json").write_text(json.dumps({"packages": rpms}))
    report = review_of(looked_into(source, change("golden", private("old", 9), private("new", 2))))
    assert len(render(report, "table").splitlines()) < 35
    assert "Left out" not in render(report, "markdown")


def test_a_withdrawn_release_is_refused_until_it_is_allowed(source):
    classes = {"general": LATEST, "held": selecting(f"al2023@{B}"), "waived": LATEST | {"waive": ["withdrawn-release"]}}
    stack, _ = two_stacks(classes)

    def checked(*allow):
        plan = run(plan_pin(stack.data("program"), [], None, source, allow))
        return list(plan.pins), [(notice.place, notice.code) for notice in plan.all_notices]

    with pytest.raises(NodeClassError) as caught:
        checked()
    assert [(problem.place, problem.code) for problem in caught.value.problems] == [("general", "withdrawn-release")]
    warned = [("general", "withdrawn-release")]
    assert checked("withdrawn-release") == (list(classes), warned)
    stack.up()
    assert checked() == (list(classes), warned), "what already runs can be pinned"
    stack.aws.publish("al2023", UNLISTED, 1)
    assert checked() == (list(classes), [("", "withdrawal-unknown")])


def test_a_promotion_refuses_a_withdrawn_release_or_leaves_its_class(source):
    classes = {"general": LATEST, "held": selecting(f"al2023@{B}"), "waived": LATEST | {"waive": ["withdrawn-release"]}}
    staging, prod = two_stacks(classes)
    staging.up()
    prod.packages = source

    def promoted(**options):
        plan = prod.promote_from(staging, **options)
        return list(plan.pins), [(each.place, each.code) for each in plan.all_notices if each.severity == "warning"]

    assert refused(prod.promote_from, staging) == ["withdrawn-release"]
    warned = [("general", "withdrawn-release")]
    assert promoted(only_soaked=True) == (["held", "waived"], warned)
    assert promoted(allow=["withdrawn-release"]) == (["general"], warned)


def test_who_runs_a_package(source):
    classes = {"general": selecting("al2023@latest", architectures=["amd64"]), "old": selecting(f"al2023@{A}")}
    stack, _ = two_stacks(classes | {"rocket": selecting("bottlerocket@latest")})
    stack.aws.publish("bottlerocket", "v1.50.0", 9)
    for release in (A, B):
        stack.pin("general", release=release)
        stack.up()
    deployed = run(stack.deployed())
    now, before = (each.ids["amd64"] for each in deployed["general"].history)

    def asked(cluster):
        found = run(exposures("prod", deployed, cluster, [Query.parse("runc<1.3.3")], source))
        text = render(exposure_report("", [found]), "table", width=200)
        return [each.answer for each in found.classes], " ".join(text.split())

    answers, text = asked(None)
    assert answers == ["no", "yes", "unknown"]
    assert f"Run it Stack Class Image Package prod old {A} runc 1.2.6-1.amzn2023 Unknown" in text
    assert "nodes were not read" in text

    answers, text = asked(cluster_with(node_class([now]), machine(1, now), machine(2, before), machine(3, before)))
    assert answers[0] == "yes" and f"general {A} (not deployed) runc 1.2.6-1.amzn2023 2" in text
    assert asked(cluster_with(node_class([now]), machine(1, now)))[0][0] == "no"
    assert asked(cluster_with(node_class([now]), machine(1, "ami-0123456789abcdef0")))[0][0] == "unknown"
    assert asked(NodeClassError.of("", "it is down", code="cluster-unreachable"))[0] == ["unknown", "yes", "unknown"]
