"""Selects a class's images: chooses them by its pin, alias or terms, and then checks them."""

from __future__ import annotations

from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from nodeclass_provider.findings import Finding, NodeClassError, gather_all
from nodeclass_provider.images.by_alias import AliasResolver
from nodeclass_provider.images.by_pin import choose_pinned, how_to_pin_anew
from nodeclass_provider.images.by_terms import choose_by_terms
from nodeclass_provider.images.catalogue import Catalogue, EksCluster
from nodeclass_provider.images.checks import CheckInput, left_unchecked, run_checks
from nodeclass_provider.images.choice import Choice
from nodeclass_provider.images.for_karpenter import node_pool_requirements, selector_terms
from nodeclass_provider.images.policy import lifecycle_notices
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.families import AMI_FAMILIES, STANDARD, release_order
from nodeclass_provider.settings.image_names import only, read_name
from nodeclass_provider.settings.terms import PLACEHOLDER, Term
from nodeclass_provider.settings.validation import validate
from nodeclass_provider.stored.images import ImageRecord, ImageSet
from nodeclass_provider.stored.pins import read_pin

A = TypeVar("A")
B = TypeVar("B")
S = TypeVar("S", bound=SelectionSettings)


@dataclass(frozen=True)
class Scope:
    """The account, time, cluster, pin and blocks with which a class is resolved."""

    catalogue: Catalogue
    now: datetime
    kubernetes_version: str | None = None
    cluster_name: str | None = None
    pin: object = None
    """As stored; None for a class that floats."""
    require_pin: bool = False
    repair: str = "make the pin again"
    """How this front's users make a pin. It ends a sentence."""
    release_option: str = ""
    """How they name a release when they do, if they can."""
    pins_required_by: str = "pins are required"
    """The setting behind `require_pin`, as a clause in this front's words."""
    blocks: Sequence[Block] = ()

    async def kubernetes(self) -> str | None:
        """Return the stated Kubernetes version, or else the named cluster's, or else None."""
        if self.kubernetes_version or not self.cluster_name:
            return self.kubernetes_version
        not_yet = "For a cluster that does not exist yet, set the Kubernetes version instead."
        return (await self.cluster(self.cluster_name, not_yet=not_yet)).version

    async def cluster(self, name: str, *, not_yet: str) -> EksCluster:
        """Return an EKS cluster. If it does not exist, `not_yet` is the hint for one that is still to be created."""
        try:
            if cluster := (await self.catalogue.clusters([name])).get(name):
                return cluster
        except NodeClassError as error:
            raise error.under("clusterName") from None
        raise NodeClassError.of(
            "clusterName",
            f"there is no EKS cluster {name!r} in {await self.place()}",
            f"Check the name. {not_yet}",
            code="cluster-missing",
            facts={"cluster": name},
        )

    async def public_key(self, name: str) -> str:
        """Return the public key of an EC2 key pair, or raise an error if there is no such pair."""
        try:
            keys = await self.catalogue.public_keys([name])
        except NodeClassError as error:
            raise error.under("keyName") from None
        if name not in keys:
            hint = "Key pairs are regional. Check the name, or import the key with `aws ec2 import-key-pair`."
            message = f"there is no key pair {name!r} in {await self.place()}"
            raise NodeClassError.of("keyName", message, hint, code="key-pair-missing", facts={"keyName": name})
        return keys[name]

    async def place(self) -> str:
        """Name the region and the account for a message."""
        return f"{await self.catalogue.region()} for account {await self.catalogue.account()}"


@dataclass(frozen=True)
class Selection:
    """A class's chosen images, after they have passed its checks."""

    settings: SelectionSettings
    choice: Choice
    images: ImageSet
    pinned: bool
    notices: tuple[Finding, ...]
    unchecked: tuple[Finding, ...] = ()
    """The checks that could not be made, for whoever asks for an explanation."""

    @property
    def terms(self) -> list[dict[str, str]]:
        return selector_terms(self.settings, self.images)

    @property
    def requirements(self) -> list[dict[str, Any]]:
        return node_pool_requirements(self.images)

    @property
    def bottlerocket_release(self) -> str | None:
        """The oldest Bottlerocket release among the images, or None unless every image's name gives one."""
        facts = [read_name(image.name) for image in self.choice.images]
        releases = [fact.release for fact in facts if fact.family == "Bottlerocket" and fact.release]
        return min(releases, key=release_order) if len(releases) == len(facts) else None

    @property
    def can_move(self) -> bool:
        """Whether another run could give other images with no change to the settings."""
        terms = self.settings.spec.ami_selector_terms
        return not self.pinned and not all(
            term.id
            or (term.alias and term.alias.release)
            or (term.ssm_parameter and term.ssm_parameter.selector[1:].isdigit())
            for term in terms
        )


async def fill_placeholders(settings: S, scope: Scope) -> S:
    """Fill in `{region}` and `{kubernetesVersion}` in a class's terms. If they have neither, AWS is not called."""
    terms = settings.spec.ami_selector_terms
    used = {name for term in terms for text in term.templates for name in PLACEHOLDER.findall(text)}
    if not used:
        return settings
    kubernetes = await scope.kubernetes() if "kubernetesVersion" in used else None
    values = {"region": await scope.catalogue.region(), "kubernetesVersion": kubernetes or ""}
    if "kubernetesVersion" in used and not kubernetes:
        raise NodeClassError.of(
            "kubernetesVersion",
            "is not set, and spec.amiSelectorTerms has {kubernetesVersion}",
            'Set the Kubernetes version, such as "1.33", or the name of the EKS cluster to ask.',
            code="kubernetes-version-missing",
        )
    terms = tuple(_fill_term(index, term, values) for index, term in enumerate(terms))
    return settings.model_copy(update={"spec": settings.spec.model_copy(update={"ami_selector_terms": terms})})


def _fill_term(index: int, term: Term, values: Mapping[str, str]) -> Term:
    def fill(text: object) -> str:
        return PLACEHOLDER.sub(lambda match: values[match[1]], str(text))

    if not term.templates:
        return term
    raw = {
        "name": term.name and fill(term.name),
        "ssmParameter": term.ssm_parameter and fill(term.ssm_parameter),
        "tags": term.tags and {key: fill(value) for key, value in term.tags.items()},
        "owner": term.owner,
        "includeDeprecated": term.include_deprecated,
    }
    return validate(Term, raw, at=f"spec.amiSelectorTerms[{index}]")


async def select(settings: SelectionSettings, scope: Scope) -> Selection:
    """Choose a class's images and run its checks. Raises `NodeClassError` if either fails."""
    settings = (await fill_placeholders(settings, scope)).under(scope.blocks)
    if scope.pin is None and scope.require_pin:
        hint = f"To make one, {how_to_pin_anew(settings, scope.repair, scope.release_option)}"
        raise NodeClassError.of("pin", f"is missing, and {scope.pins_required_by}", hint, code="pin-missing")
    choice, (account, actual) = await both(
        _choose(settings, scope), both(scope.catalogue.account(), _actual_version(settings, scope))
    )
    images = await describe(choice, settings, scope)
    subject = CheckInput(settings, choice.images, images.kubernetes_version, account, scope.now, actual)
    notices = (*choice.notices, *lifecycle_notices(choice.images, scope.now), *run_checks(subject))
    selector_terms(settings, images)  # fails now, with the other problems, if it is going to
    return Selection(settings, choice, images, scope.pin is not None, notices, tuple(left_unchecked(subject)))


async def resolve(settings: SelectionSettings, kubernetes: str | None, catalogue: Catalogue, now: datetime) -> Choice:
    """Choose images by the class's alias or terms, without regard to any pin."""
    if alias := settings.spec.alias:
        return await alias_resolver(settings, kubernetes, catalogue, now).choose(alias.release)
    return await choose_by_terms(settings, catalogue, now)


def alias_resolver(
    settings: SelectionSettings, kubernetes: str | None, catalogue: Catalogue, now: datetime
) -> AliasResolver:
    """Return the resolver for a class's alias, or raise an error if it has no alias or no Kubernetes version."""
    if not (alias := settings.spec.alias):
        raise NodeClassError.of(
            "spec.amiSelectorTerms",
            f"only an alias has releases, and this class selects by {settings.selectors}",
            "Leave the release out. To take other images, change the terms.",
            code="release-needs-alias",
        )
    if not kubernetes:
        raise NodeClassError.of(
            "kubernetesVersion",
            f"is not set, and {alias} has different images for each version",
            'Set the Kubernetes version, such as "1.33", or the name of the EKS cluster to ask.',
            code="kubernetes-version-missing",
        )
    return AliasResolver(settings, alias.family, kubernetes, catalogue, now)


async def describe(choice: Choice, settings: SelectionSettings, scope: Scope) -> ImageSet:
    """Return a choice as the `ImageSet` that state and pins keep."""
    facts = [read_name(image.name) for image in choice.images]
    named_family = only({fact.family for fact in facts})
    variant = settings.variant or (STANDARD if settings.spec.alias else only({fact.variant for fact in facts}))
    return ImageSet(
        images={slot: ImageRecord.of(candidate.image) for slot, candidate in choice.chosen.items()},
        release=choice.release,
        ami_family=settings.spec.family or (named_family if named_family in AMI_FAMILIES else None),
        variant=variant if settings.emit == "ids" else None,
        kubernetes_version=await scope.kubernetes(),
        region=await scope.catalogue.region(),
        account=await scope.catalogue.account(),
    )


async def both(first: Awaitable[A], second: Awaitable[B]) -> tuple[A, B]:
    """Await two things at once, so that their requests go out together and their errors are raised together."""
    results: list[Any] = await gather_all([first, second])
    return results[0], results[1]


async def _actual_version(settings: SelectionSettings, scope: Scope) -> str | None:
    """Return the version that EKS reports for a cluster whose version is also stated.

    It is None if the cluster does not exist yet, or may not be read.
    """
    if not (scope.kubernetes_version and scope.cluster_name) or "kubernetes-skew" in settings.waive:
        return None
    try:
        cluster = (await scope.catalogue.clusters([scope.cluster_name])).get(scope.cluster_name)
    except NodeClassError:
        return None
    return cluster.version if cluster else None


async def _choose(settings: SelectionSettings, scope: Scope) -> Choice:
    if scope.pin is None:
        return await resolve(settings, await scope.kubernetes(), scope.catalogue, scope.now)
    pin = read_pin(scope.pin, repair=scope.repair)
    kubernetes = await scope.kubernetes()
    return await choose_pinned(
        pin, settings, kubernetes, scope.catalogue, repair=scope.repair, release_option=scope.release_option
    )
