# mypy: disable-error-code="import-untyped", allow-subclassing-any
"""Serves the data sources through the `tf` library, which ships no type information."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar

from tf.iface import DataSource, Provider, ReadDataContext
from tf.runner import run_provider
from tf.schema import Schema
from tf.utils import Diagnostics

from nodeclass_provider.model.findings import NodeClassError, Problem
from nodeclass_provider.terraform import schema
from nodeclass_provider.terraform.ami import Ami
from nodeclass_provider.terraform.diagnostics import Diagnostic, about_provider, about_source
from nodeclass_provider.terraform.launcher import SOURCE
from nodeclass_provider.terraform.manifest import Manifest
from nodeclass_provider.terraform.session import Session, read_provider_settings
from nodeclass_provider.terraform.source import Source
from nodeclass_provider.terraform.wire import has_unknown, known_attributes

_Config = Mapping[str, Any]


def serve() -> None:
    try:
        run_provider(NodeClassProvider())
    except OSError as error:
        hint = "It keeps a certificate under ~/.cache and a socket under TMPDIR: both must be writable."
        raise NodeClassError.of(
            "", f"the nodeclass provider cannot start: {error}", hint, code="plugin-cannot-start"
        ) from None


class NodeClassProvider(Provider):
    session: Session
    """Terraform reads no data source of a provider that it failed to configure."""

    def full_name(self) -> str:
        return SOURCE

    def get_model_prefix(self) -> str:
        return "nodeclass_"

    def get_provider_schema(self, diags: Diagnostics) -> Schema:
        return schema.PROVIDER

    def get_data_sources(self) -> list[type[DataSource]]:
        return [_AmiSource, _ManifestSource]

    def get_resources(self) -> list[type]:
        return []

    def validate_config(self, diags: Diagnostics, config: _Config) -> None:
        with _errors_into(diags, about_provider):
            read_provider_settings(known_attributes(config))

    def configure_provider(self, diags: Diagnostics, config: _Config) -> None:
        unknown = [name for name, value in config.items() if has_unknown(value)]
        with _errors_into(diags, about_provider):
            settings = read_provider_settings(known_attributes(config))
            if settings.kubernetes_version and "cluster_name" in unknown:
                unknown.remove("cluster_name")
            self.session = Session(settings, unknown)


class _DataSource(DataSource):
    name: ClassVar[str]
    schema: ClassVar[Schema]
    source: ClassVar[type[Source]]

    def __init__(self, provider: NodeClassProvider) -> None:
        self._provider = provider

    @classmethod
    def get_name(cls) -> str:
        return cls.name

    @classmethod
    def get_schema(cls) -> Schema:
        return cls.schema

    def validate(self, diags: Diagnostics, type_name: str, config: _Config) -> None:
        super().validate(diags, type_name, config)
        # Terraform asks again, and only then reads, once every value is known.
        if not has_unknown(config):
            source = self.source(known_attributes(config))
            with _errors_into(diags, lambda problem: about_source(problem, source)):
                source.check()

    def read(self, ctx: ReadDataContext, config: _Config) -> _Config | None:
        source, session = self.source(known_attributes(config)), self._provider.session
        with _errors_into(ctx.diagnostics, lambda problem: about_source(problem, source)):
            answer = session.run(source.read(session.scope()))
            for notice in answer.notices:
                said = about_source(notice, source)
                # Terraform has no level below a warning. A note that no setting can answer would nag for ever.
                if notice.level == "warning" or notice.field:
                    _add(ctx.diagnostics.add_warning, said)
                else:
                    sys.stderr.write(f"[INFO] {ctx.type_name}: {said.summary}\n")
            types = {attribute.name: attribute.type for attribute in self.schema.attributes}
            return {**config, **{name: types[name].encode(value) for name, value in answer.attributes.items()}}
        return None


class _AmiSource(_DataSource):
    name, schema, source = "ami", schema.AMI, Ami


class _ManifestSource(_DataSource):
    name, schema, source = "manifest", schema.MANIFEST, Manifest


@contextmanager
def _errors_into(diags: Diagnostics, describe: Callable[[Problem], Diagnostic]) -> Iterator[None]:
    try:
        yield
    except NodeClassError as error:
        for problem in error.problems:
            _add(diags.add_error, describe(problem))


def _add(add: Callable[..., object], diagnostic: Diagnostic) -> None:
    add(diagnostic.summary, diagnostic.detail, [diagnostic.attribute] if diagnostic.attribute else None)
