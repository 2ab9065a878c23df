"""Checks of an image against the class and the cluster. Most rest on the image's name, which is only evidence."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import timedelta
from fnmatch import fnmatchcase

from nodeclass_provider.findings import Finding
from nodeclass_provider.images.checks.subject import CheckInput, unchecked
from nodeclass_provider.images.policy import EXPIRY_WARNING, facts_of, withdrawn_release
from nodeclass_provider.settings.families import LAST_AL2_KUBERNETES, WITHDRAWN
from nodeclass_provider.settings.image_names import read_name, without_kubelet
from nodeclass_provider.settings.scalars import minor_of, show_day
from nodeclass_provider.stored.images import Image

_WINDOWS_STAYS_PUBLIC = timedelta(days=120)


def family(subject: CheckInput) -> Iterator[Finding]:
    """Check that each image is of the class's `amiFamily`."""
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
        yield Finding(
            "spec.amiFamily",
            f"is {stated}, but {image} runs {found}, so its nodes would never join",
            "Correct amiFamily, or narrow the terms.",
            facts={**facts_of(image), "amiFamily": stated, "imageFamily": found},
        )


def kubernetes_skew(subject: CheckInput) -> Iterator[Finding]:
    """Check that each image's kubelet is neither newer than the cluster nor too far behind it."""
    if not (cluster := subject.actual_kubernetes or subject.kubernetes):
        yield unchecked("the cluster's Kubernetes version is not set")
        return
    # A plain manifest has no `emit` and no placeholders.
    is_plain = subject.settings.karpenter_chooses
    version = "the cluster's version" if is_plain else "{kubernetesVersion}"
    if subject.settings.emit == "alias" and cluster != subject.kubernetes:
        yield Finding(
            "kubernetesVersion",
            f"is {subject.kubernetes}, but Karpenter resolves an alias for its cluster's {cluster}",
            f'Set it to "{cluster}"{"" if is_plain else ", or use emit: ids"}.',
            facts={"kubelet": subject.kubernetes, "cluster": cluster},
        )
        return
    for image in subject.images:
        if not (kubelet := _kubelet_version(image)):
            yield unchecked(f"the name of {image} does not tell its Kubernetes version")
            continue
        behind = minor_of(cluster) - minor_of(kubelet)
        supported = 3 if minor_of(kubelet) >= 25 else 2
        versions = f"{image} is for Kubernetes {kubelet}, and the cluster runs {cluster}"
        facts = {**facts_of(image), "kubelet": kubelet, "cluster": cluster}
        follow = f", or put {version} in the term" if _term_spells(kubelet, subject) else ""
        if behind < 0:
            hint = f"Upgrade the control plane first{follow}."
            if pattern := _pattern_for_any_version(image, kubelet, subject):
                hint = f"{pattern} also matches other versions. Put {version} into the name."
            yield Finding("", f"{versions}; a kubelet must not be newer", hint, facts=facts)
        elif behind > supported:
            message = f"{versions}; a kubelet may be {supported} versions older at most"
            yield Finding("", message, f"Use a newer image{follow}.", facts=facts)
        elif behind:
            # Nodes that are held at a stated version are the middle of any orderly upgrade.
            yield Finding(
                "", f"{versions}.", severity="note" if kubelet == subject.kubernetes else "warning", facts=facts
            )


def _term_spells(version: str, subject: CheckInput) -> bool:
    """Return whether the terms spell out this version where they could use `{kubernetesVersion}`."""
    return version != subject.kubernetes and version in subject.settings.selectors and not subject.settings.spec.alias


def _pattern_for_any_version(image: Image, kubelet: str, subject: CheckInput) -> str | None:
    """Return the name in a term that matches this image, and would match the same for another Kubernetes version."""
    other = re.sub(kubelet.replace(".", "([._-]?)"), r"1\g<1>00", image.name)
    for term in subject.settings.spec.ami_selector_terms:
        if term.name and other != image.name and fnmatchcase(other, term.name.replace("[", "[[]")):
            return term.name
    return None


def _kubelet_version(image: Image) -> str | None:
    facts = read_name(image.name)
    # Kubernetes has three releases a year, and 2025 ended with 1.35. A later number is the builder's own.
    newest = 35 + 3 * (image.created.year - 2025)
    if facts.kubernetes and facts.kubernetes_is_a_guess and minor_of(facts.kubernetes) > newest:
        return None
    return facts.kubernetes


def no_kubelet(subject: CheckInput) -> Iterator[Finding]:
    """Check that no image is of a kind that has no kubelet."""
    for image in subject.images:
        if kind := without_kubelet(image.name, subject.settings.spec.family):
            message = f"{image} is {kind}, which has no kubelet, so its nodes would never join"
            yield Finding("spec.amiSelectorTerms", message, "Select an image for EKS.", facts=facts_of(image))


def withdrawn(subject: CheckInput) -> Iterator[Finding]:
    """Warn if AWS has withdrawn the images' release."""
    alias = subject.settings.spec.alias
    releases = [*map(withdrawn_release, subject.images), alias.release if alias else None]
    if release := next((each for each in releases if each in WITHDRAWN), None):
        yield Finding.warning("", f"AWS withdrew the release {release}. Move to another.", facts={"release": release})


def al2_end_of_life(subject: CheckInput) -> Iterator[Finding]:
    """Check that AL2 is not used beyond the last Kubernetes version that it supports."""
    named = [read_name(image.name).family for image in subject.images]
    if alias := subject.settings.spec.alias:
        named.append(alias.family.name)
    if "AL2" not in named and not (subject.settings.spec.family == "AL2" and None in named):
        return
    if not subject.kubernetes:
        yield unchecked("the cluster's Kubernetes version is not set")
    elif minor_of(subject.kubernetes) > minor_of(LAST_AL2_KUBERNETES):
        message = f"AL2 ends with Kubernetes {LAST_AL2_KUBERNETES}, and the cluster runs {subject.kubernetes}"
        if "AL2" in named:
            yield Finding("spec.amiFamily", message, "Move to AL2023 or Bottlerocket.")
        else:
            yield Finding.warning("spec.amiFamily", f"{message}. That matters if these images are built on AL2.")


def windows_expiry(subject: CheckInput) -> Iterator[Finding]:
    """Warn of a Windows image that AWS will soon make private."""
    for image in subject.images:
        ends = image.created + _WINDOWS_STAYS_PUBLIC
        if image.windows and image.owner_alias == "amazon" and ends - subject.now <= EXPIRY_WARNING:
            yield Finding.warning(
                "",
                f"AWS makes Windows images private after four months, so {image} stops launching "
                f"about {show_day(ends)}. Move to a newer release before then, or copy the image.",
                facts={**facts_of(image), "expires": ends.isoformat()},
            )
