"""Each preview check, with an input that fails it and a near miss that passes."""

import pytest

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.settings.classes import ClassSettings
from nodeclass_provider.settings.validation import validate
from nodeclass_provider.stored.images import Volume
from nodeclass_provider.stored.pins import Pin
from tests.support.catalogue import BUILDER, MemoryCatalogue, image, refusal, selected, settings_for

AMAZON = {"owner": "602401143452", "owner_alias": "amazon"}
AL2 = image("amazon-eks-node-1.32-v20251209")
BOTTLEROCKET = image("bottlerocket-aws-k8s-1.32-x86_64-v1.51.0-0a1b2c3d")
UBUNTU = image("ubuntu-eks/k8s_1.32/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20261101")
WINDOWS = image("Windows_Server-2022-English-Core-EKS_Optimized-1.32-2026.11.10", windows=True, **AMAZON)
AGED_WINDOWS = image(WINDOWS.name, 90, windows=True, **AMAZON)
PRIVATE, PRIVATE_WINDOWS = image("worker-7"), image("worker-7", windows=True)
LOCKED = (Volume("/dev/xvda", 20, encrypted=True),)
PASSES = ("passes", "")


def al2023(kubernetes="1.32"):
    return image(f"amazon-eks-node-al2023-x86_64-standard-{kubernetes}-v20261101")


def disks(**sizes):
    volumes = tuple(Volume(f"/dev/{device}", size) for device, size in sizes.items())
    return image("worker-7", volumes=volumes, windows="sda1" in sizes)


def xvda(**ebs):
    return {"mappings": [{"deviceName": "/dev/xvda", "ebs": ebs}]}


def class_for(subject, family, mappings=None, **settings):
    spec = {"amiFamily": family, "amiSelectorTerms": [{"id": subject.id}], "blockDeviceMappings": mappings}
    return validate(ClassSettings, {"spec": spec, **settings})


def verdict(check, subject, family, kubernetes="1.32", **settings):
    """What this one check makes of an image: a level and a text."""
    try:
        selection = selected(MemoryCatalogue(subject), class_for(subject, family, **settings), kubernetes)
        findings = [(notice.code, notice.severity, str(notice)) for notice in selection.notices]
        findings += [(notice.facts["check"], "unchecked", str(notice)) for notice in selection.unchecked]
    except NodeClassError as error:
        findings = [(problem.code, "error", str(problem)) for problem in error.problems]
        assert check in error.codes, "another check failed, and hides this one's notices"
    (found,) = [finding[1:] for finding in findings if finding[0] == check] or [PASSES]
    return found


CASES = {
    "family": {
        "Bottlerocket as AL2023": (BOTTLEROCKET, "AL2023", {}, ("error", "runs Bottlerocket")),
        "AL2 as AL2023": (AL2, "AL2023", {}, ("error", "runs AL2,")),
        "AL2023 as AL2": (al2023(), "AL2", {}, ("error", "runs AL2023")),
        "AL2023 as itself": (al2023(), "AL2023", {}, PASSES),
        "a private name that tells another family": (image("golden-al2-7"), "AL2023", {}, ("error", "runs AL2,")),
        "a private name that tells nothing": (PRIVATE, "AL2023", {}, ("unchecked", "not checked")),
        "Windows of another year": (WINDOWS, "Windows2019", {}, ("error", "runs Windows2022")),
        "Windows of its year": (WINDOWS, "Windows2022", {}, PASSES),
        "a private Windows image as Linux": (PRIVATE_WINDOWS, "AL2023", {}, ("error", "runs Windows")),
        "a private Linux image as Windows": (PRIVATE, "Windows2022", {}, ("error", "runs Linux")),
        "any Linux as Custom": (BOTTLEROCKET, "Custom", {}, PASSES),
        "Ubuntu as AL2": (UBUNTU, "AL2", {}, PASSES),
        "Ubuntu as AL2023": (UBUNTU, "AL2023", {}, ("error", "runs Ubuntu")),
    },
    "kubernetes-skew": {
        "one version newer": (al2023("1.33"), "AL2023", {}, ("error", "must not be newer")),
        "the same version": (al2023("1.32"), "AL2023", {}, PASSES),
        "one older": (al2023("1.31"), "AL2023", {}, ("warning", "is for Kubernetes 1.31, and the cluster runs 1.32")),
        "three older": (al2023("1.29"), "AL2023", {}, ("warning", "1.29")),
        "four older": (al2023("1.28"), "AL2023", {}, ("error", "3 versions older at most")),
        "three older before 1.25": (al2023("1.24"), "AL2023", {"kubernetes": "1.27"}, ("error", "2 versions older")),
        "three older from 1.25": (al2023("1.25"), "AL2023", {"kubernetes": "1.28"}, ("warning", "1.25")),
        "a private node image that is newer": (image("golden-eks-1.33-7"), "AL2023", {}, ("error", "1.33")),
        "somebody's own version number": (image("worker-1.33"), "AL2023", {}, ("unchecked", "not checked")),
        "no cluster version": (al2023(), "AL2023", {"kubernetes": None}, ("unchecked", "not checked")),
    },
    "volume-size": {
        "a volume below its snapshot": (disks(xvda=30), "AL2023", xvda(volumeSize="29Gi"), ("error", "30Gi or more")),
        "a volume as large": (disks(xvda=30), "AL2023", xvda(volumeSize="30Gi"), PASSES),
        "decimal gigabytes are smaller": (disks(xvda=30), "AL2023", xvda(volumeSize="31G"), ("error", "gets 29Gi")),
        "but are rounded up": (disks(xvda=30), "AL2023", xvda(volumeSize="32G"), PASSES),
        "a terabyte": (disks(xvda=1024), "AL2023", xvda(volumeSize="1T"), ("error", "gets 932Gi")),
        "a tebibyte": (disks(xvda=1024), "AL2023", xvda(volumeSize="1Ti"), PASSES),
        "a unit that Karpenter refuses": (disks(xvda=30), "AL2023", xvda(volumeSize="40GB"), ("error", "not a size")),
        "no size takes the snapshot's": (disks(xvda=30), "AL2023", xvda(volumeType="gp3"), PASSES),
        "a snapshot of its own": (
            disks(xvda=30),
            "AL2023",
            xvda(volumeSize="9Gi", snapshotID="snap-1"),
            ("unchecked", "own"),
        ),
        "no snapshot size": (disks(xvda=None), "AL2023", {}, ("unchecked", "not checked")),
        "an empty list gets the default": (disks(xvda=21), "AL2023", {"mappings": []}, ("error", "default")),
        "mappings replace every default": (disks(xvda=2, xvdb=99), "Bottlerocket", xvda(volumeSize="4Gi"), PASSES),
        "Custom has no default": (disks(xvda=500), "Custom", {}, PASSES),
        **{
            f"{family} {device} at {size + excess}Gi": (
                disks(**{device: size + excess}),
                family,
                {},
                ("error", f"/dev/{device} gets {size}Gi by Karpenter's default") if excess else PASSES,
            )
            for family, device, size in [
                ("AL2023", "xvda", 20),
                ("AL2", "xvda", 20),
                ("Bottlerocket", "xvda", 4),
                ("Bottlerocket", "xvdb", 20),
                ("Windows2022", "sda1", 50),
            ]
            for excess in (0, 1)
        },
    },
    "al2-end-of-life": {
        "AL2 after 1.32": (AL2, "AL2", {"kubernetes": "1.33"}, ("error", "AL2 ends with Kubernetes 1.32")),
        "AL2 on 1.32": (AL2, "AL2", {}, PASSES),
        "an unknown image booted as AL2": (PRIVATE, "AL2", {"kubernetes": "1.33"}, ("warning", "if these images")),
        "Ubuntu booted as AL2": (UBUNTU, "AL2", {"kubernetes": "1.33"}, PASSES),
        "no cluster version": (AL2, "AL2", {"kubernetes": None}, ("unchecked", "not checked")),
    },
    "foreign-encryption": {
        "foreign and encrypted": (image("x", owner=BUILDER, volumes=LOCKED), "AL2023", {}, ("warning", "not checked")),
        "own and encrypted": (image("x", volumes=LOCKED), "AL2023", {}, PASSES),
        "foreign and plain": (image("x", owner=BUILDER, volumes=(Volume("/dev/xvda", 20),)), "AL2023", {}, PASSES),
    },
    "windows-expiry": {
        "Amazon's Windows": (WINDOWS, "Windows2022", {}, PASSES),
        "a month before its end": (AGED_WINDOWS, "Windows2022", {}, ("warning", "about 2026-12-31")),
        "one's own Windows": (PRIVATE_WINDOWS, "Windows2022", {}, PASSES),
        "Amazon's Linux": (image("x", **AMAZON), "AL2023", {}, PASSES),
    },
}
ROWS = [
    pytest.param(check, *row, id=f"{check}: {title}") for check, rows in CASES.items() for title, row in rows.items()
]


@pytest.mark.parametrize(("check", "subject", "family", "more", "expected"), ROWS)
def test_check(check, subject, family, more, expected):
    level, text = verdict(check, subject, family, **more)
    assert level == expected[0], text
    assert expected[1] in text
    assert (f"waive: [{check}]" in text) == (level == "error")


@pytest.mark.parametrize(
    ("check", "subject", "family", "more", "expected"), [row for row in ROWS if row.values[-1] != PASSES]
)
def test_a_check_is_waived_by_its_own_name_and_by_no_other(check, subject, family, more, expected):
    assert verdict(check, subject, family, waive=[check], **more) == PASSES
    assert verdict(check, subject, family, waive=list(CASES.keys() - {check}), **more)[0] == expected[0]


def test_failed_checks_are_reported_together():
    subject = image(AL2.name, volumes=(Volume("/dev/xvda", 50),))
    text = refusal(MemoryCatalogue(subject), class_for(subject, "AL2023"), kubernetes="1.36")
    assert [check for check in CASES if f"[{check}]" in text] == list(CASES)[:4]


@pytest.mark.parametrize("settings", [{}, {"variant": "standard"}])
def test_a_loose_pattern_that_reaches_another_family_names_both(settings):
    catalogue = MemoryCatalogue()
    catalogue.publish("al2023", "v20261101", 20, kubernetes="1.31")
    catalogue.publish("bottlerocket", "v1.51.0", 2, kubernetes="1.31")
    text = refusal(catalogue, settings_for({"name": "*1.31*"}, family="AL2023", **settings), kubernetes="1.31")
    assert "AL2023" in text
    assert "Bottlerocket" in text


def test_a_pinned_image_is_checked_too():
    subject = al2023("1.32")
    catalogue = MemoryCatalogue(subject)
    waived = class_for(subject, "AL2023", waive="kubernetes-skew")
    pin = Pin.of(selected(catalogue, waived, "1.31").images, waived.selectors).to_plain()
    assert "must not be newer" in refusal(catalogue, class_for(subject, "AL2023"), kubernetes="1.31", pin=pin)


def test_what_could_not_be_checked_is_kept_apart_from_the_notices():
    selection = selected(MemoryCatalogue(al2023()), settings_for({"id": al2023().id}), "1.32")
    assert selection.notices == ()
    assert {"family", "volume-size"} <= {notice.facts["check"] for notice in selection.unchecked}
