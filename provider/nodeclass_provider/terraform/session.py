"""Holds what the data sources of one provider block share: its settings, one catalogue and one clock."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NoReturn

from nodeclass_provider.adapters.aws.connection import Connection
from nodeclass_provider.adapters.files.fleet_file import blocks_for
from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any
from nodeclass_provider.images.selection import Scope
from nodeclass_provider.manifest.class_state import ClassState
from nodeclass_provider.manifest.evaluate import ClassDefinition, Evaluation, EvaluationContext, evaluate_class
from nodeclass_provider.settings.access import Access
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.validation import dig, keys_of, validate
from nodeclass_provider.stored.class_record import ClassRecord
from nodeclass_provider.terraform.read_ahead import ReadAheadCatalogue
from nodeclass_provider.terraform.settings import ProviderSettings

# They may come from a sensitive variable, and a record is handed around.
_NOT_RECORDED = ("externalId", "policy")


def _how_to_pin(name: str) -> str:
    """Return the end of a sentence that says how to pin one class. Without a class, `pin` would move them all."""
    if not name:
        return (
            "plan with pin and require_pin unset, and copy the pin result into your variables. "
            "If it has a nodeclass_deployment, `nodeclass pin` can do that"
        )
    return (
        f"run `nodeclass pin --env NAME {name}`. NAME is this workspace's entry in nodeclass.yaml, "
        "which `nodeclass init` writes"
    )


class ProviderSession:
    def __init__(self, settings: ProviderSettings, unknown: Sequence[str] = ()) -> None:
        self._unknown, self._to_read_ahead = unknown, settings.read_ahead
        self._arguments = settings.to_plain()
        self.access = validate(Access, {key: self._arguments[key] for key in keys_of(Access) if key in self._arguments})
        self._settings, self._catalogue = settings, ReadAheadCatalogue(Connection(settings))
        self._context = EvaluationContext(
            datetime.now(UTC),
            blocks_for(Path.cwd()),  # Terraform starts a provider in the root module's folder.
            how_to_pin=_how_to_pin,
            release_option="--release",
            pins_required_by="require_pin, or the module's require_pins, is set",
            unpin_command="nodeclass unpin --env NAME",
        )

    @property
    def blocks(self) -> Sequence[Block]:
        return self._context.blocks

    async def evaluate(
        self,
        definition: ClassDefinition,
        pin: object,
        *,
        require_pin: bool,
        unused_pins: Collection[str] = (),
        deployed: Mapping[str, ClassState] | None = None,
    ) -> Evaluation:
        """Evaluate a class for this provider block's cluster, unless the definition has a Kubernetes version."""
        version = definition.kubernetes_version or self._settings.kubernetes_version
        pins = {} if pin is None else {definition.record.name: pin}
        return await evaluate_class(
            replace(definition, kubernetes_version=version, cluster_name=self._settings.cluster_name),
            self._catalogue,
            replace(
                self._context,
                pins=pins,
                require_pins=require_pin,
                unused_pins=unused_pins,
                read_deployed=lambda _question, _other_way: deployed or {},
            ),
        )

    def refuse_missing_pin(self, name: str) -> NoReturn:
        """Raise the error for a class that must have a pin, and cannot be evaluated yet."""
        message = f"is missing, and {self._context.pins_required_by}"
        raise NodeClassError.of("pin", message, f"To make one, {_how_to_pin(name)}.", code="pin-missing")

    def refuse_unknown_settings(self) -> None:
        """Raise if a setting of the provider block is not known until the apply."""
        # A data source cannot answer "unknown", and leaving the setting out could search the wrong account.
        raise_if_any(
            Finding(
                "",
                f"the provider's {name} is not known until apply",
                "Give it a value that is known now, or add depends_on here, naming the resource that it comes from.",
                code="provider-setting-unknown",
            )
            for name in self._unknown
        )

    def read_ahead(self) -> None:
        """Start to look up what the provider's `read_ahead` lists, once."""
        references, self._to_read_ahead = self._to_read_ahead, ()
        if references and not self._unknown:
            self._catalogue.start(map(self._catalogue.look_up, references))

    def read_classes_ahead(self, terms: object, pins: object) -> None:
        """Start to look up what a `nodeclass_read_ahead` lists. Each class reports its own mistakes later."""
        if self._unknown or not isinstance(terms, dict):
            return
        scope = Scope(
            self._catalogue, self._context.now, self._settings.kubernetes_version, self._settings.cluster_name
        )
        self._catalogue.start(
            self._catalogue.look_up_class(own_terms, replace(scope, pin=dig(pins, name)))
            for name, own_terms in terms.items()
        )

    def with_access(self, record: ClassRecord) -> ClassRecord:
        """Return the record with the provider's settings, but for those that may be sensitive.

        If any is left out, the record says so, and commands get the settings from a plan instead.
        """
        roles = self._arguments["assumeRole"]
        kept = [{key: value for key, value in role.items() if key not in _NOT_RECORDED} for role in roles]
        arguments = self._arguments | {"assumeRole": kept}
        return record.model_copy(update={"arguments": arguments, "has_aws_provider": kept != roles})
