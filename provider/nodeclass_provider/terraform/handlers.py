# mypy: disable-error-code="import-untyped"
"""What the provider does for each of Terraform's calls. Findings leave as diagnostics."""

from __future__ import annotations

import asyncio
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from tf.types import Unknown
from tf.utils import Diagnostics

from nodeclass_provider.adapters.terraform.deployment_schema import RESULTS
from nodeclass_provider.adapters.terraform.describing import Description, is_asked
from nodeclass_provider.adapters.terraform.record import Details
from nodeclass_provider.model.findings import NodeClassError, Problem
from nodeclass_provider.terraform.ami import Ami
from nodeclass_provider.terraform.answering import outcome_of
from nodeclass_provider.terraform.deployment import applied, keeps_its_images, planned_warnings
from nodeclass_provider.terraform.diagnostics import Diagnostic, about_deployment, about_provider, about_source
from nodeclass_provider.terraform.gathering import Gathering
from nodeclass_provider.terraform.manifest import Manifest
from nodeclass_provider.terraform.session import Session, read_provider_settings
from nodeclass_provider.terraform.source import Source
from nodeclass_provider.terraform.wire import has_unknown, known_attributes

P = ParamSpec("P")
T = TypeVar("T")
_Config = Mapping[str, Any]

_SOURCES: Mapping[str, type[Source]] = {"nodeclass_ami": Ami, "nodeclass_manifest": Manifest}
_LOOP = asyncio.new_event_loop()
threading.Thread(target=_LOOP.run_forever, name="nodeclass-loop", daemon=True).start()


def _on_the_loop(handler: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """Terraform calls on many threads. They meet on one, where requests to AWS merge and models are built once."""

    @wraps(handler)
    def call(*arguments: P.args, **named: P.kwargs) -> T:
        return asyncio.run_coroutine_threadsafe(handler(*arguments, **named), _LOOP).result()

    return call


class Handlers:
    _session: Session
    """Terraform reads no data source of a provider that it failed to configure."""
    _describes = False
    """Whether a command has started this plan. Never while Terraform only validates, as every value is unknown then."""

    def __init__(self) -> None:
        self._gathering = Gathering()

    @_on_the_loop
    async def check_provider(self, diags: Diagnostics, config: _Config) -> None:
        with _errors_into(diags, about_provider):
            read_provider_settings(known_attributes(config))

    @_on_the_loop
    async def configure(self, diags: Diagnostics, config: _Config) -> None:
        unknown = [name for name, value in config.items() if has_unknown(value)]
        with _errors_into(diags, about_provider):
            settings = read_provider_settings(known_attributes(config))
            if settings.kubernetes_version and "cluster_name" in unknown:
                unknown.remove("cluster_name")
            self._session, self._describes = Session(settings, unknown), is_asked()

    @_on_the_loop
    async def check_source(self, diags: Diagnostics, kind: str, config: _Config) -> None:
        # Terraform asks again, and only then reads, once every value is known. A command learns more from the read.
        if not (has_unknown(config) or self._describes):
            source = _SOURCES[kind](known_attributes(config))
            with _errors_into(diags, lambda problem: about_source(problem, source)):
                source.check()

    @_on_the_loop
    async def read_source(self, diags: Diagnostics, kind: str, config: _Config) -> _Config | None:
        """Its results."""
        await self._gathering.join()
        outcome = await outcome_of(_SOURCES[kind](known_attributes(config)), self._session)
        if self._describes:
            diags.add_warning(*outcome.description(self._session).warning())
        for problem in outcome.problems:
            _add(diags.add_error, about_source(problem, outcome.source))
        for notice in outcome.notices:
            said = about_source(notice, outcome.source)
            # Terraform has no level below a warning. A note that no setting can answer would nag for ever.
            if notice.level == "warning" or notice.field:
                _add(diags.add_warning, said)
            else:
                sys.stderr.write(f"[INFO] {kind}: {said.summary}\n")
        return None if outcome.problems else outcome.results

    @_on_the_loop
    async def check_deployment(self, diags: Diagnostics, config: _Config) -> None:
        """The one step of a plan that `tf` passes on for a resource that is being created too."""
        record = known_attributes(config).get("record")
        with _errors_into(diags, about_deployment):
            if record is not None:
                Details.read(record)
            if self._describes:
                diags.add_warning(*Description(of="deployment", record=record).warning())

    @_on_the_loop
    async def plan_deployment(self, diags: Diagnostics, current: _Config, planned: _Config) -> _Config:
        record, open_results = known_attributes(planned).get("record"), list(RESULTS)
        with _errors_into(diags, about_deployment):
            for warning in planned_warnings(current, record):
                _add(diags.add_warning, about_deployment(*warning))
            if record and keeps_its_images(current, record):
                open_results = ["history"]
        return {**planned, **dict.fromkeys(open_results, Unknown)}

    @_on_the_loop
    async def apply_deployment(self, diags: Diagnostics, current: _Config | None, planned: _Config) -> _Config | None:
        with _errors_into(diags, about_deployment):
            return applied(current, planned["record"])
        return None


@contextmanager
def _errors_into(diags: Diagnostics, describe: Callable[[Problem], Diagnostic]) -> Iterator[None]:
    try:
        yield
    except NodeClassError as error:
        for problem in error.problems:
            _add(diags.add_error, describe(problem))


def _add(add: Callable[..., object], diagnostic: Diagnostic) -> None:
    add(diagnostic.summary, diagnostic.detail, [diagnostic.attribute] if diagnostic.attribute else None)
