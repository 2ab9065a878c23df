"""Whether an image has an advisory's fix, and what a change of images fixes and brings back."""

import gzip
import json
import random
import re

import pytest

from nodeclass_provider.adapters.feeds.release_notes import ReleaseNotes
from nodeclass_provider.adapters.feeds.source import Packages
from nodeclass_provider.packages.advisories import advisory_changes, inventory_of
from nodeclass_provider.stored.images import ImageRecord
from tests.lifecycle.stacks import A, B, C
from tests.support.advisories import add_bottlerocket, feed, image, source_with, update, variables
from tests.support.environment import run
from tests.support.notes import entry, part

CVE, OTHER = "CVE-2099-0001", "CVE-2099-0002"
ONE, TWO, THREE = (f"ALAS2023-2099-{number}" for number in (1, 2, 3))
DRIVER = "kmod-nvidia-latest-dkms"


def verdict(source, which, name=CVE):
    return run(inventory_of(which, source)).verdict_on(name)


def changes(source, old, new):
    found = run(advisory_changes(image(old), image(new), source))
    return [each.id for each in found.fixed], [each.id for each in found.returned], bool(found.conditions)


@pytest.mark.parametrize(
    ("package", "has", "fix", "state"),
    [
        ("runc", "1.3.1-1.amzn2023", "1.3.3-2.amzn2023", "exposed"),
        ("runc", "1.3.3-1.amzn2023", "1.3.3-2.amzn2023", "exposed"),
        ("runc", "1.3.3-2.amzn2023", "1.3.3-2.amzn2023", "fixed"),
        ("runc", "1.3.10-1.amzn2023", "1.3.3-2.amzn2023", "fixed"),
        ("runc", "1.2.8-1.amzn2023", "1.3.3-2.amzn2023", "unknown"),
        ("containerd", "2.1.4-1.eks.amzn2023.0.1", "2.1.4-1.amzn2023.0.1", "unknown"),
        ("containerd", "2.1.4-9.eks.amzn2023.0.1", "2.1.4-1.amzn2023.0.1", "unknown"),
        ("containerd", "2.1.4", "2.1.4-1.amzn2023", "unknown"),
        ("containerd", "2.1.3", "2.1.4-1.amzn2023", "exposed"),
        ("amazon-ssm-agent", "3.2.1-1.amzn2023", "3.3.0-1.amzn2023", "exposed"),
        (DRIVER, "580.9-1.amzn2023", "595.1-1.amzn2023", "unknown"),
        (DRIVER, "580.9-2.amzn2023", "580.9-1.amzn2023", "unknown"),
        (DRIVER, "580.8-1.amzn2023", "580.9-1.amzn2023", "exposed"),
        ("kernel", "6.1.99-1.amzn2023", "6.1.100-1.amzn2023", "exposed"),
        ("kernel", "6.1.100-1.amzn2023", "6.1.100-1.amzn2023", "fixed"),
    ],
)
def test_a_build_is_compared_with_the_fixed_one(tmp_path, package, has, fix, state):
    source = source_with(tmp_path, [entry(A, {package: has})], update(ONE, [CVE], {package: fix}))
    assert {verdict(source, image(A), name).state for name in (CVE, CVE.lower(), ONE)} == {state}


def test_an_older_branch_is_exposed_only_well_before_the_advisory(tmp_path):
    entries = [entry(release, {"runc": "1.2.6-1.amzn2023"}) for release in (A, C)]
    source = source_with(tmp_path, entries, update(ONE, [CVE], {"runc": "1.3.3-1.amzn2023"}, issued="2026-11-25"))
    early, late = (verdict(source, image(release)) for release in (A, C))
    assert (early.state, late.state) == ("exposed", "unknown") and "below Amazon's fix" in late.reason


def test_a_kernel_is_judged_by_its_own_series_alone(tmp_path):
    source = source_with(
        tmp_path,
        [entry(A, body=part(A, {"kernel6.12": "6.12.5-1.amzn2023"})), entry(B), entry(C, {"kernel": "6.18.1-1"})],
        update(
            ONE, [CVE], {"kernel": "6.1.100-1.amzn2023", "kernel-livepatch-6.1.100-1": "1.0-0", "perf": "6.1.100-1"}
        ),
        update(TWO, [CVE], {"kernel6.12": "6.12.6-1.amzn2023"}),
        update("ALAS2023LIVEPATCH-2099-1", [CVE], {"runc": "9.0-1"}),
        update("ALAS2KERNEL-5.10-2099-1", [CVE], {"runc": "9.0-1"}),
    )
    assert [verdict(source, image(release)).state for release in (A, B, C)] == ["exposed", "fixed", "unknown"]
    assert "no advisory" in verdict(source, image(A), ONE).reason
    assert "no advisory" in verdict(source, image(B), OTHER).reason
    assert changes(source, B, A) == ([], [TWO], True), "the newer series lacks a fix that the older one had"


def test_an_unlisted_package_leaves_a_doubt_that_a_builders_list_removes(tmp_path):
    fixes = [{"runc": "1.2.0-1.amzn2023"}, {"cni-plugins": "1.7.1-1.amzn2023"}]
    source = source_with(tmp_path, [entry(A)], update(ONE, [CVE], fixes[0]), update(TWO, [CVE], fixes[1]))
    assert verdict(source, image(A)).reason == "the notes do not list cni-plugins"
    usual = {"kernel": "6.1.1-1.amzn2023", "runc": "1.2.6-1.amzn2023"}
    lists = {"bare": {}, "old": {"cni-plugins": "1.7.0-1.amzn2023"}, "other-al2023": {"kernel": "5.10.1-1.amzn2"}}
    for name, more in lists.items():
        (tmp_path / f"{name}-version-info.json").write_text(json.dumps({"packages": usual | more}))
    assert [verdict(source, ImageRecord(id="", name=name)).state for name in lists] == ["fixed", "exposed", "unknown"]


def test_a_change_fixes_and_brings_back_the_worst_first(tmp_path):
    runc = {A: "1.2.6", B: "1.3.3", C: "1.2.8"}
    source = source_with(
        tmp_path,
        [entry(r, {"runc": f"{v}-1.amzn2023", "kernel": f"6.1.{1 if r == A else 2}-1"}) for r, v in runc.items()],
        update(ONE, [], {"kernel": "6.1.2-1"}, severity="low"),
        update(TWO, [CVE], {"runc": "1.3.3-1.amzn2023"}, severity="CRITICAL"),
        update(THREE, [OTHER], {"kernel": "6.1.3-1"}),
    )
    assert changes(source, A, B) == ([TWO, ONE], [], False)
    assert changes(source, B, A) == ([], [TWO, ONE], True)
    assert changes(source, B, C) == ([], [], False), "a newer release that takes an older branch"
    assert changes(source, B, "v20261201") == ([], [], True), "nothing can be ruled out without notes"


def test_bottlerocket_goes_by_its_kits(tmp_path):
    kernels = dict.fromkeys(["kernel-6.1", "kernel-6.12", "bottlerocket-kernel-6.12"], "6.12.7-1.br1")
    source = source_with(
        tmp_path,
        [],
        update("BRSA-kernel", [CVE], kernels, kit=("kernel", "5.10.0")),
        update("BRSA-stream", [CVE, OTHER], {"kernel-6.1": "6.1.9-1"}, kit=("kernel", "9.0.0")),
        update("BRSA-glibc", [], {"bottlerocket-glibc": "2.4-1"}, kit=("core", "13.2.0")),
        update("BRSA-maybe", [], {"libexpat": "2.4-1"}, kit=("core", "13.2.0")),
        update("BRSA-nolink", [], {"glibc": "1.0-1"}),
    )
    add_bottlerocket(tmp_path, "v1.28.0", ["kernel-6.1"], core="3.0.0")
    add_bottlerocket(tmp_path, "v1.50.0", ["kernel-6.12"], core="13.1.0", kernel="5.9.0")
    add_bottlerocket(tmp_path, "v1.50.1", None, core="13.1.0", kernel="5.10.0")
    add_bottlerocket(tmp_path, "v1.52.0", ["kernel-6.12"], core="13.3.0", kernel="5.10.0")

    def states(name):
        releases = ("v1.28.0", "v1.50.0", "v1.50.1", "v1.52.0", "v1.53.0")
        return " ".join(verdict(source, image(release), name).state for release in releases)

    assert states(CVE) == "exposed exposed unknown fixed unknown"
    assert states(OTHER) == "exposed unknown unknown unknown unknown"
    assert states("BRSA-glibc") == "exposed exposed exposed fixed unknown"
    assert states("BRSA-maybe") == "unknown unknown unknown fixed unknown"
    assert states("BRSA-nolink") == " ".join(["unknown"] * 5)
    assert sorted(changes(source, "v1.52.0", "v1.50.0")[1]) == ["BRSA-glibc", "BRSA-kernel"]
    later = [run(source.next_release(image(release))) for release in ("v1.50.0", "v1.50.1", "v1.52.0")]
    assert later == ["v1.50.1", "v1.52.0", None]
    assert run(source.next_release(image("v1.52.0"), earlier=True)) == "v1.50.1"


def _damaged(text, chance):
    """Damage a feed in a way that leaves a trace. One that is well formed and wrong cannot be told from a true one."""
    packed = gzip.compress(text.encode())
    at = chance.randrange(len(packed))
    spots = {
        "attribute": r' (?:name|version|release|id|type|date)="[^"]*"',
        "value": r'(?<=name=")[^"]*|(?<=version=")[^"]*|(?<=release=")[^"]*|(?<= id=")[^"]*|(?<=<id>)[^<]*',
        "tag": r"</?(?:update|id|references|pkglist|collection)\b[^>]*>",
        "element": r"<(id|pkglist|severity)>.*?</\1>",
    }
    match chance.choice(["cut", "packed cut", "packed flip", "packed hole", *spots]):
        case "cut":
            return text[: chance.randrange(len(text))].encode()
        case "packed cut":
            return packed[:at]
        case "packed flip":
            return packed[:at] + bytes([packed[at] ^ 1 << chance.randrange(8)]) + packed[at + 1 :]
        case "packed hole":
            return packed[:at] + packed[at + chance.randint(1, 40) :]
        case kind:
            spot = chance.choice(list(re.finditer(spots[kind], text)))
            junk = chance.choice(["", " ", "?", "&", "\x00", "x y"]) if kind == "value" else ""
            return (text[: spot.start()] + junk + text[spot.end() :]).encode()


def test_a_damaged_feed_gives_the_right_answer_or_unknown(tmp_path):
    runc = {A: "1.3.1", B: "1.3.3", C: "1.3.4"}
    entries = [entry(r, {"runc": f"{v}-1.amzn2023", "kernel": f"6.1.{v[-1]}-1.amzn2023"}) for r, v in runc.items()]
    updates = [
        update(ONE, [CVE], {"runc": "1.3.3-1.amzn2023", "runc-debuginfo": "1.3.3-1.amzn2023"}),
        update(TWO, [CVE, OTHER], {"kernel": "6.1.4-1.amzn2023", "perf": "6.1.4-1.amzn2023"}),
        update(THREE, [OTHER], {"containerd": "1.7.0-1.amzn2023"}),
        update("BRSA-kernel", [CVE], {"kernel-6.12": "6.12.1-1"}, kit=("kernel", "2.0.0")),
        update("BRSA-glibc", [CVE], {"glibc": "2.1-1"}, kit=("core", "1.0.0")),
    ]
    environ = variables(tmp_path, entries, *updates)
    add_bottlerocket(tmp_path, "v1.50.0", ["kernel-6.12"], core="1.0.0", kernel="1.0.0")
    notes = ReleaseNotes(environ)

    async def answers():
        source = Packages((), notes)
        found = [await inventory_of(image(release), source) for release in (A, B, C, "v1.50.0")]
        return [each.verdict_on(name).state for each in found for name in (CVE, OTHER, ONE)]

    truth, chance, outcomes = run(answers()), random.Random(29), set()
    assert set(truth) == {"exposed", "fixed", "unknown"}
    for _ in range(150):
        (tmp_path / "feeds/all.xml").write_bytes(data := _damaged(feed(*updates), chance))
        told = run(answers())
        assert all(state in (right, "unknown") for state, right in zip(told, truth, strict=True)), data
        outcomes.add("right" if told == truth else "none" if set(told) == {"unknown"} else "some")
    assert outcomes == {"right", "some", "none"}
