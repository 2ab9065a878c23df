# mypy: disable-error-code="import-untyped", allow-subclassing-any
"""Serves the data sources and the resources through the `tf` library, which ships no type information."""

from __future__ import annotations

import gc
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import tf.provider
from tf.iface import DataSource, Provider, Resource
from tf.runner import run_provider
from tf.schema import Schema
from tf.utils import Diagnostics

from nodeclass_provider.adapters.terraform.deployment_schema import upgraded
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.terraform import schema
from nodeclass_provider.terraform.diagnostics import about_provider, errors_into
from nodeclass_provider.terraform.launcher import SOURCE
from nodeclass_provider.terraform.servicer import Servicer
from nodeclass_provider.terraform.wire import has_unknown, known_attributes

if TYPE_CHECKING:
    from nodeclass_provider.terraform.handlers import Handlers

_Config = Mapping[str, Any]


def serve() -> None:
    tf.provider.ProviderServicer = Servicer  # `run_provider` has no argument for it.
    try:
        run_provider(NodeClassProvider())
    except OSError as error:
        hint = "It keeps a certificate under ~/.cache and a socket under TMPDIR: both must be writable."
        raise NodeClassError.of(
            "", f"the nodeclass provider cannot start: {error}", hint, code="plugin-cannot-start"
        ) from None
    gc.freeze()  # Terraform waits for this process to end, and a last collection would take longer than the reads.


class NodeClassProvider(Provider):
    is_configured = False

    @cached_property
    def handlers(self) -> Handlers:
        """The handlers, which load on first use: a process that only gives the schema needs none of them."""
        from nodeclass_provider.terraform.handlers import Handlers

        return Handlers()

    def full_name(self) -> str:
        return SOURCE

    def get_model_prefix(self) -> str:
        return "nodeclass_"

    def get_provider_schema(self, diags: Diagnostics) -> Schema:
        return schema.PROVIDER

    def get_data_sources(self) -> list[type[DataSource]]:
        return [_AmiSource, _ManifestSource, _ChoiceSource, _ReadAheadSource]

    def get_resources(self) -> list[type[Resource]]:
        return [_Class, _File, _Deployment]

    def validate_config(self, diags: Diagnostics, config: _Config) -> None:
        from nodeclass_provider.terraform.settings import read_provider_settings

        with errors_into(diags.add_error, about_provider):
            read_provider_settings(known_attributes(config))

    def configure_provider(self, diags: Diagnostics, config: _Config) -> None:
        self.is_configured = True
        self.handlers.configure(diags, config)


class _Block:
    name: ClassVar[str]
    schema: ClassVar[Schema]

    def __init__(self, provider: NodeClassProvider) -> None:
        self._provider = provider

    @classmethod
    def get_name(cls) -> str:
        return cls.name

    @classmethod
    def get_schema(cls) -> Schema:
        return cls.schema


class _DataSource(_Block, DataSource):
    def validate(self, diags: Diagnostics, type_name: str, config: _Config) -> None:
        super().validate(diags, type_name, config)
        if not has_unknown(config):  # Terraform asks again, and only then reads, once every value is known.
            self._provider.handlers.check_source(diags, type_name, config)

    def read(self, ctx: Any, config: _Config) -> _Config | None:
        if (results := self._provider.handlers.read_source(ctx.diagnostics, ctx.type_name, config)) is None:
            return None
        types = {attribute.name: attribute.type for attribute in self.schema.attributes}
        return {**config, **{name: types[name].encode(value) for name, value in results.items()}}


class _AmiSource(_DataSource):
    name, schema = "ami", schema.AMI


class _ManifestSource(_DataSource):
    name, schema = "manifest", schema.MANIFEST


class _ChoiceSource(_Block, DataSource):
    name, schema = "choice", schema.CHOICE

    def read(self, ctx: Any, config: _Config) -> _Config:
        return {**config, **self._provider.handlers.read_choice(config)}


class _ReadAheadSource(_Block, DataSource):
    name, schema = "read_ahead", schema.READ_AHEAD

    def read(self, ctx: Any, config: _Config) -> _Config:
        self._provider.handlers.read_ahead(config)
        return config


class _Resource(_Block, Resource):
    """A resource that is nothing but its state. `Servicer` takes some calls before they come here."""

    def create(self, ctx: Any, planned: _Config) -> _Config | None:
        return self.update(ctx, None, planned)

    def update(self, ctx: Any, current: _Config | None, planned: _Config) -> _Config | None:
        return planned

    def read(self, ctx: Any, current: _Config) -> _Config | None:
        return current

    def delete(self, ctx: Any, current: _Config) -> None:
        return None


class _Class(_Resource):
    name, schema = "class", schema.CLASS


class _File(_Resource):
    name, schema = "file", schema.FILE

    def read(self, ctx: Any, current: _Config) -> _Config | None:
        from nodeclass_provider.terraform.manifest_file import is_as_written

        # A file that was changed leaves state, and so the plan creates it again.
        return current if is_as_written(current) else None


class _Deployment(_Resource):
    name, schema = "deployment", schema.DEPLOYMENT

    def validate(self, diags: Diagnostics, type_name: str, config: _Config) -> None:
        super().validate(diags, type_name, config)
        if self._provider.is_configured or not has_unknown(config):
            self._provider.handlers.check_deployment(diags, config)

    def plan(self, ctx: Any, current: _Config, planned: _Config) -> _Config:
        self._provider.handlers.check_release(ctx.diagnostics, current)
        self._provider.handlers.check_files(ctx.diagnostics, current, planned)
        if not ctx.changed_fields:
            return planned
        return self._provider.handlers.plan_deployment(ctx.diagnostics, current, planned)

    def update(self, ctx: Any, current: _Config | None, planned: _Config) -> _Config | None:
        return self._provider.handlers.apply_deployment(ctx.diagnostics, current, planned) or current

    def upgrade(self, ctx: Any, version: int, old: _Config) -> _Config:
        return upgraded(version, old)
