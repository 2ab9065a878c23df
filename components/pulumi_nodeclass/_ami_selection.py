"""Defines `AmiSelection`, which keeps the chosen images in state."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import pulumi
from pulumi import Input, Output, ResourceOptions

from nodeclass_provider.dynamic.ami_selection import AmiSelectionProvider
from nodeclass_provider.images.selection import Selection
from nodeclass_provider.stored.class_record import ClassRecord
from nodeclass_provider.stored.images import ImageSet
from nodeclass_provider.stored.state_format import as_text
from nodeclass_provider.stored.turns import earlier_sets
from pulumi_nodeclass import _sdk
from pulumi_nodeclass._evaluation import Declaration, ResourceValues, evaluate
from pulumi_nodeclass._hosting import register
from pulumi_nodeclass._inputs import Recipe, derive, given, properties_from
from pulumi_nodeclass._renames import former_names

Terms = Input[Sequence[Input[Mapping[str, Any]]]]
Texts = Input[Sequence[Input[str]]]
Roles = Input[str | Mapping[str, Any] | Sequence[Input[str | Mapping[str, Any]]]]


def _selection_text(found: Selection) -> str:
    return as_text(found.images.to_plain() | {"pinned": found.pinned})


_STORED: dict[str, Recipe[ResourceValues]] = {
    "selection": (attrgetter("selection"), _selection_text, lambda _: False),
    "access": (attrgetter("access"), lambda access: as_text(access.to_plain()), attrgetter("access_is_secret")),
    "record": (attrgetter("record"), ClassRecord.to_text, attrgetter("record_is_secret")),
}
# The digest of a short secret can be guessed, so it is secret too.
_STORED_FOR_A_CLASS: dict[str, Recipe[ResourceValues]] = _STORED | {
    "digests": (attrgetter("digests"), as_text, attrgetter("secret")),
}


class AmiSelection(pulumi.dynamic.Resource, module="nodeclass", name="AmiSelection"):
    """Resolves AMI selectors in the preview, and records the images in state with those that came before.

    Use it for a resource that you already have. The stack's `defaults` and a pin under `name` apply as to a class. A
    class whose terms are a selection's output needs no pin of its own.

    `pulumi refresh` warns of a deployed image that has become deprecated, disabled or deregistered.
    """

    if TYPE_CHECKING:  # Pulumi would evaluate these anew for each resource.
        deployed_at: Output[str]
        """When the current images were deployed, in RFC 3339."""
        first_deployed_at: Output[str]
        """When they were first deployed: earlier than `deployed_at` after a rollback."""

    def __init__(
        self,
        name: str,
        *,
        ami_selector_terms: Terms | None = None,
        ami_family: Input[str] | None = None,
        architectures: Texts | None = None,
        variant: Input[str] | None = None,
        minimum_age: Input[str | timedelta] | None = None,
        exclude: Texts | None = None,
        include_deprecated: Input[bool] | None = None,
        emit: Input[str] | None = None,
        waive: Texts | None = None,
        kubernetes_version: Input[str] | None = None,
        cluster_name: Input[str] | None = None,
        region: Input[str] | None = None,
        profile: Input[str] | None = None,
        assume_role: Roles | None = None,
        opts: ResourceOptions | None = None,
    ) -> None:
        settings = given(
            spec=given(ami_selector_terms=ami_selector_terms, ami_family=ami_family),
            architectures=architectures,
            variant=variant,
            minimum_age=minimum_age,
            exclude=exclude,
            include_deprecated=include_deprecated,
            emit=emit,
            waive=waive,
        )
        scope = given(
            kubernetes_version=kubernetes_version,
            cluster_name=cluster_name,
            region=region,
            profile=profile,
            assume_role=assume_role,
        )
        self._record(name, evaluate(Declaration(name, settings, scope), opts), opts)

    @classmethod
    def _child_of(
        cls,
        component: pulumi.Resource,
        name: str,
        values: Output[ResourceValues],
        *,
        after: Input[Sequence[Input[pulumi.Resource]] | pulumi.Resource] | None,
        is_class: bool,
    ) -> AmiSelection:
        """Create the selection of a component that has evaluated its own arguments.

        It depends on `after`, so that images count as deployed only once a manifest or a template holds them.
        """
        opts = ResourceOptions(parent=component, aliases=former_names(component), depends_on=after)
        selection = cls.__new__(cls)
        selection._record(name, values, opts, is_class=is_class)
        return selection

    def _record(
        self, name: str, values: Output[ResourceValues], opts: ResourceOptions | None, *, is_class: bool = False
    ) -> None:
        self._values = values
        self._feeds: dict[str, Selection | None] = {name: None}
        """What it has chosen, for a class that takes its terms from it."""
        props: dict[str, Any] = {
            "className": name,
            **properties_from(values, _STORED_FOR_A_CLASS if is_class else _STORED),
            **dict.fromkeys(("deployedAt", "firstDeployedAt", "history")),
        }
        register(self, "AmiSelection", AmiSelectionProvider(), name, props, opts)
        outputs = _sdk.outputs_of(self)
        self.deployed_at, self.first_deployed_at = outputs["deployedAt"], outputs["firstDeployedAt"]

    @property
    def ami_selector_terms(self) -> Output[list[dict[str, str]]]:
        """For an EC2NodeClass: one id for each architecture, or the dated alias."""
        return self._chosen(lambda found: found.terms)

    @property
    def ami_family(self) -> Output[str | None]:
        """For an EC2NodeClass. None if it was not given and the images' names do not tell."""
        return self._chosen(lambda found: found.images.ami_family)

    @property
    def image_ids(self) -> Output[dict[str, str]]:
        """By architecture: `amd64`, `arm64`."""
        return self._chosen(lambda found: found.images.ids)

    @property
    def release(self) -> Output[str | None]:
        """Such as `v20261101`. None for images that are not of one AWS release."""
        return self._chosen(lambda found: found.images.release)

    @property
    def requirements(self) -> Output[list[dict[str, Any]]]:
        """For a NodePool: keeps it to the instance types that these images fit."""
        return self._chosen(lambda found: found.requirements)

    @property
    def history(self) -> Output[list[dict[str, Any]]]:
        """The ten sets of images before these, newest first."""
        outputs = _sdk.outputs_of(self)

        def listed(stored: Any) -> Any:
            if stored and isinstance(stored, str):
                return outputs["selection"].apply(lambda text: earlier_sets(stored, ImageSet.model_validate_json(text)))
            return stored or []  # Outputs of format 1 hold the list itself.

        return outputs["history"].apply(listed)

    def _chosen(self, pick: Callable[[Selection], Any]) -> Output[Any]:
        # Known in a preview, unlike a real output, yet whatever uses it depends on this resource.
        def noted(found: Selection) -> Any:
            self._feeds = dict.fromkeys(self._feeds, found)
            return pick(found)

        return self.urn.apply(lambda _: chosen(self._values, noted))


def chosen(values: Output[ResourceValues], pick: Callable[[Selection], Any]) -> Output[Any]:
    return derive(values, lambda found: found.selection, pick)
