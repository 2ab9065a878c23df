import os
import random
import re
from pathlib import Path

import pytest

from nodeclass_provider.packages.difference import difference
from nodeclass_provider.packages.notes import read_changelog
from nodeclass_provider.packages.source import IN_EVERY_IMAGE, Contents
from tests.support.notes import DASH, TYPES, USUAL, entry, name_of, part
from tests.support.project import ROOT

A, B = "v20261001", "v20261020"
DRIVER = "kmod-nvidia-latest-dkms"


def inside(text, name):
    found = read_changelog(text).get(name[-9:])
    return found.contents(name) if found else Contents.unknown("no entry")


def test_merged_cells_and_both_kernel_rows():
    rows = {
        "kernel": [DASH, "6.1.1-1", "6.1.1-1"],
        "kernel6.12": ["6.12.1-1", DASH, DASH],
        DRIVER: ["580.1", DASH, DASH],
    }
    text = entry(A, rows | {"runc": ["1.3.1", "1.3.1", DASH]})
    nvidia, _, arm = (inside(text, name_of(A, kind)) for kind in TYPES)
    assert (nvidia.versions["kernel"], nvidia.versions[DRIVER]) == ("6.12.1-1", "580.1")
    assert arm.versions == {"kernel": "6.1.1-1", "containerd": USUAL["containerd"], "kubelet": "1.33.2"}
    assert (arm.lacks(DRIVER), arm.lacks("runc")) == (True, False)
    assert inside(text, name_of(A, "x86_64-neuron")).gap
    assert inside(text, name_of(A, minor="1.34")).gap
    assert inside(text.replace("\n", "\r\n"), name_of(A, "arm64-standard")) == arm


def test_the_single_column_of_the_early_notes_gives_a_driver_to_the_gpu_image_alone():
    names = "".join(f"<tr><td>amazon-eks-{kind}node-1.29-{A}</td><td>1.29.0-{A[1:]}</td></tr>" for kind in ("", "gpu-"))
    rows = "<tr><td>runc</td><td>1.1.11-1</td></tr><tr><td>cuda</td><td>12.2.2-1</td></tr>"
    body = (
        f"<table><tr><th>AMI names</th><th>Release version</th><tr>{names}</table>"
        f"<table><tr><th>Package</th><th>Version</th></tr>{rows}</table>"
    )
    plain, gpu = (inside(entry(A, body=f"<details>{body}"), f"amazon-eks-{k}node-1.29-{A}") for k in ("", "gpu-"))
    assert (plain.versions, plain.lacks("cuda")) == ({"runc": "1.1.11-1", "kubelet": "1.29.0"}, True)
    assert gpu.versions["cuda"] == "12.2.2-1"


@pytest.mark.parametrize(
    ("mark", "withdrawn", "is_doubted"),
    [("", False, False), ("[Recalled] ", True, False), ("[ABANDONED] ", True, False), ("[Do not use] ", False, True)],
)
def test_marks(mark, withdrawn, is_doubted):
    prose = f"This replaces the recalled AMI Release {A}.\n"
    entries = read_changelog(entry(B) + prose + entry(A, mark=mark) + entry(A))
    assert (entries[A].withdrawal.withdrawn, bool(entries[A].withdrawal.unknown_because)) == (withdrawn, is_doubted)
    assert not entries[B].withdrawal.withdrawn


@pytest.mark.parametrize(
    "value", ["1.3 @everyone", "1\x1b[2J", "1&lt;img src=x&gt;", "1.3<br>1.4", "N/A", "", "9" * 5000]
)
def test_what_is_no_version_goes_no_further(value):
    found = inside(entry(A, {"runc": value}), name_of(A))
    assert (found.versions.get("runc"), found.lacks("runc")) == (None, False)


def made_up(chance):
    """Notes whose every cell may differ, so that a value from a wrong row, column or table shows."""

    def row():
        pool = [f"{chance.randint(1, 3)}.{chance.randrange(900)}.{chance.randrange(900)}-1.amzn2023" for _ in range(3)]
        return chance.choices(pool, k=3)

    text, truth = "", {}
    for release in (B, A):
        body = ""
        for minor in ("1.33", "1.32"):
            rows = {name: row() for name in ("containerd", "ena", "kernel", "runc")} | {DRIVER: [row()[0], DASH, DASH]}
            patch = chance.randrange(20)
            body += part(release, rows, minor, patch)
            for index, kind in enumerate(TYPES):
                versions = {name: each[index] for name, each in rows.items() if each[index] != DASH}
                truth[release, kind, minor] = Contents(versions | {"kubelet": f"{minor}.{patch}"})
        text += entry(release, body=body)
    return text, truth


def damaged(text, chance):
    lines = text.split("\n")
    at, spot = chance.randrange(len(lines)), chance.randrange(len(text))
    cell = chance.choice([index for index, line in enumerate(lines) if "colspan" in line])

    # A cut from one cell to a like cell elsewhere leaves flawless notes that say something else, which nobody can tell.
    ends = [end for end in range(at + 2, min(at + 60, len(lines))) if lines[end][:4] != lines[at][:4]]
    row = chance.choice([index for index, line in enumerate(lines) if line == "<tr>"])

    def with_lines(start, end, *new):
        return "\n".join([*lines[:start], *new, *lines[end:]])

    return chance.choice(
        [
            text[:spot],
            text[spot:],
            text[:spot]
            + chance.choice(["<td>", "</tr>", "<tr>", "</table>", "<!--", "<![", "<br>", "\0"])
            + text[spot:],
            with_lines(at, at + 1),
            with_lines(at, chance.choice(ends or [at])),
            with_lines(row, lines.index("</tr>", row) + 1),
            with_lines(at, at, lines[at]),
            with_lines(cell, cell + 1, re.sub(r'"\d"', f'"{chance.choice([0, 1, 2, 3, 99, "x", -1])}"', lines[cell])),
            with_lines(cell, cell + 1, re.sub(r">.*<", f">{chance.choice([DASH, '', 'TBD'])}<", lines[cell])),
            with_lines(cell, cell + 1, lines[cell][: chance.randrange(len(lines[cell]))]),
        ]
    )


def test_damaged_notes_give_the_right_difference_or_unknown():
    outcomes = []
    for seed in range(400):
        chance = random.Random(seed)
        text, truth = made_up(chance)
        text = damaged(text, chance)
        for minor in ("1.33", "1.32"):
            kind = chance.choice(list(TYPES))
            right = {each.name: each for each in difference(*(truth[r, kind, minor] for r in (A, B))).packages}
            found = difference(*(inside(text, name_of(release, kind, minor)) for release in (A, B)))
            told = {each.name: each for each in found.packages}
            assert all(each.change == "unknown" or each == right.get(name) for name, each in told.items()), seed
            assert found.gaps or right.keys() <= told.keys(), seed
            outcomes.append(told == right)
    assert 0.1 < outcomes.count(False) / len(outcomes) < 0.9, "the damage must tell, and not everywhere"


@pytest.fixture(scope="module")
def published():
    file = Path(os.environ.get("EKS_AMI_CHANGELOG") or ROOT.parent / "shared/eks-ami-notes/CHANGELOG.md")
    if not file.is_file():
        pytest.skip("AWS's changelog is missing: set EKS_AMI_CHANGELOG (see docs/development.md)")
    return file.read_text(encoding="utf-8")


def test_every_image_in_entries_that_aws_published_is_read(published):
    entries = read_changelog(published)
    for release in ("v20260714", "v20260129", "v20260128", "v20251016", "v20251007", "v20250807", "v20250715"):
        names = re.findall(r"<td>(amazon-eks-[^<]+)</td>", entries[release].body)
        assert len(names) >= 30
        for name in names:
            versions = entries[release].contents(name).versions
            assert all(versions.values()) and versions.keys() >= set(IN_EVERY_IMAGE), name
    assert [entries[each].withdrawal.withdrawn for each in ("v20260129", "v20260128", "v20230211")] == [
        False,
        True,
        True,
    ]
    assert entries["v20230211"].contents("amazon-eks-node-1.25-v20230211").gap


@pytest.mark.parametrize(
    ("minor", "variant", "releases", "expected"),
    [
        ("1.33", "standard", "v20251007 v20251016", "containerd 1.7.27 2.1.4 major, runc 1.2.6 1.3.1 upgrade"),
        (
            "1.32",
            "standard",
            "v20251007 v20251016",
            "kernel 6.1.153 6.1.155 upgrade, runc 1.2.6 1.3.1 upgrade, ena 2.14.1g 2.15.0g upgrade",
        ),
        (
            "1.32",
            "nvidia",
            "v20250715 v20250807",
            "kernel 6.1.141 6.1.144 upgrade, kubelet 1.32.3 1.32.7 upgrade, efa 2.15.3 2.17.2 upgrade, "
            f"{DRIVER} 575.57.08 570.172.08 downgrade",
        ),
        ("1.33", "standard", "v20250715 v20250807", "kernel 6.1.141 6.12.37 major, kubelet 1.33.0 1.33.3 upgrade"),
        ("1.33", "nvidia", "v20260128 v20260129", ""),
    ],
)
def test_differences_between_releases_that_aws_published(published, minor, variant, releases, expected):
    found = difference(*(inside(published, name_of(each, f"x86_64-{variant}", minor)) for each in releases.split()))
    told = [f"{p.name} {p.old.split('-')[0]} {p.new.split('-')[0]} {p.change}" for p in found.packages]
    assert ", ".join(told) == expected
