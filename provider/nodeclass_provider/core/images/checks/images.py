"""Checks of an image against the class and the cluster. Most rest on the image's name, which is only evidence."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta

from nodeclass_provider.core.images.checks.subject import Finding, Subject, unchecked
from nodeclass_provider.model.families import LAST_AL2_KUBERNETES
from nodeclass_provider.model.findings import Notice, Problem
from nodeclass_provider.model.image_names import read_name
from nodeclass_provider.model.scalars import minor_of, show_day

_WINDOWS_STAYS_PUBLIC = timedelta(days=120)


def family(subject: Subject) -> Iterator[Finding]:
    stated = subject.settings.spec.family
    if stated is None:
        yield unchecked("no amiFamily is given to compare the images with")
        return
    for image in subject.images:
        named = read_name(image.name).family
        # Ubuntu's EKS images boot as AL2 does. Custom boots anything, but Karpenter takes it for Linux.
        if stated != "Custom" and named and named != stated and (named, stated) != ("Ubuntu", "AL2"):
            found = named
        elif image.windows != stated.startswith("Windows") and named != stated:
            found = "Windows" if image.windows else "Linux"
        else:
            if not named and stated != "Custom":
                yield unchecked(f"the name of {image} does not tell its family")
            continue
        yield Problem(
            "spec.amiFamily",
            f"is {stated}, but {image} runs {found}, so its nodes would never join",
            "Correct amiFamily, or narrow the terms.",
        )


def kubernetes_skew(subject: Subject) -> Iterator[Finding]:
    if not (cluster := subject.kubernetes):
        yield unchecked("the cluster's Kubernetes version is not set")
        return
    for image in subject.images:
        if not (kubelet := read_name(image.name).kubernetes):
            yield unchecked(f"the name of {image} does not tell its Kubernetes version")
            continue
        behind = minor_of(cluster) - minor_of(kubelet)
        supported = 3 if minor_of(kubelet) >= 25 else 2
        finding = f"{image} is for Kubernetes {kubelet}, and the cluster runs {cluster}"
        if behind < 0:
            yield Problem("", f"{finding}; a kubelet must not be newer", "Upgrade the control plane first.")
        elif behind > supported:
            yield Problem("", f"{finding}; a kubelet may be {supported} versions older at most", "Use a newer image.")
        elif behind:
            yield Notice("", f"{finding}.")


def al2_end_of_life(subject: Subject) -> Iterator[Finding]:
    named = [read_name(image.name).family for image in subject.images]
    if "AL2" not in named and not (subject.settings.spec.family == "AL2" and None in named):
        return
    if not subject.kubernetes:
        yield unchecked("the cluster's Kubernetes version is not set")
    elif minor_of(subject.kubernetes) > minor_of(LAST_AL2_KUBERNETES):
        finding = f"AL2 ends with Kubernetes {LAST_AL2_KUBERNETES}, and the cluster runs {subject.kubernetes}"
        if "AL2" in named:
            yield Problem("spec.amiFamily", finding, "Move to AL2023 or Bottlerocket.")
        else:
            yield Notice("spec.amiFamily", f"{finding}. That matters if these images are built on AL2.")


def windows_expiry(subject: Subject) -> Iterator[Finding]:
    for image in subject.images:
        if image.windows and image.owner_alias == "amazon":
            yield Notice(
                "",
                f"AWS makes Windows images private after four months, so {image} stops launching "
                f"about {show_day(image.created + _WINDOWS_STAYS_PUBLIC)}. Move on before then, or keep a copy.",
            )
