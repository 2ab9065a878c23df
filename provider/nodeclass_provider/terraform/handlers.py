# mypy: disable-error-code="import-untyped"
"""Handles each of Terraform's calls, and reports findings as diagnostics."""

from __future__ import annotations

import asyncio
import sys
import threading
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from tf.types import Unknown
from tf.utils import Diagnostics

from nodeclass_provider.adapters.terraform.deliveries import is_same_delivery, read_delivered
from nodeclass_provider.adapters.terraform.deployment_schema import CLASS, RESULTS
from nodeclass_provider.adapters.terraform.describing import Description, is_description_wanted
from nodeclass_provider.adapters.terraform.record import SAID_ONCE, TerraformRecord
from nodeclass_provider.findings import Finding, NodeClassError, raise_if_any
from nodeclass_provider.settings.validation import UNKNOWN
from nodeclass_provider.terraform.ami import AmiSource
from nodeclass_provider.terraform.choice import choice_results, keep_choice
from nodeclass_provider.terraform.data_source import DataSource, DataSourceRead, read_data_source
from nodeclass_provider.terraform.deployment import (
    applied_attributes,
    file_warnings,
    history_warning,
    keeps_its_images,
    planned_warnings,
    release_warnings,
)
from nodeclass_provider.terraform.diagnostics import about_deployment, about_provider, about_source, errors_into
from nodeclass_provider.terraform.manifest import ManifestSource
from nodeclass_provider.terraform.manifest_file import apply_file
from nodeclass_provider.terraform.moves import Moves
from nodeclass_provider.terraform.planned_class import PlannedClass
from nodeclass_provider.terraform.session import ProviderSession
from nodeclass_provider.terraform.settings import read_provider_settings
from nodeclass_provider.terraform.wire import Dynamic, has_unknown, known_attributes, partly_known, swapped

P = ParamSpec("P")
T = TypeVar("T")
_Config = Mapping[str, Any]

_SOURCES: Mapping[str, type[DataSource]] = {"nodeclass_ami": AmiSource, "nodeclass_manifest": ManifestSource}
_OF_ANY_TYPE = ("manifest", "requirements")
_AT_ONCE = 10
"""Terraform's default parallelism, and all the threads that `tf` serves with."""
_QUIET_SECONDS = 0.02
_LOOP = asyncio.new_event_loop()
threading.Thread(target=_LOOP.run_forever, name="nodeclass-loop", daemon=True).start()


def _on_the_loop(handler: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """Make a handler run on the one event loop, whichever of Terraform's threads calls it.

    On one loop, requests to AWS are merged and models are built once.
    """

    @wraps(handler)
    def call(*arguments: P.args, **named: P.kwargs) -> T:
        return asyncio.run_coroutine_threadsafe(handler(*arguments, **named), _LOOP).result()

    return call


class _ReadBatch:
    """Holds the reads that Terraform starts side by side, so that they begin together.

    They arrive a few milliseconds apart. The first would go to AWS alone, and the others would wait a round for it.
    """

    def __init__(self) -> None:
        self._waiting: list[asyncio.Future[None]] = []
        self._timer: asyncio.TimerHandle | None = None

    async def join(self) -> None:
        """Wait until the batch is full, or until no other read has arrived for a moment."""
        loop = asyncio.get_running_loop()
        released = loop.create_future()
        self._waiting.append(released)
        if self._timer:
            self._timer.cancel()
        delay = _QUIET_SECONDS if len(self._waiting) < _AT_ONCE else 0
        self._timer = loop.call_later(delay, self._release)
        await released

    def _release(self) -> None:
        waiting, self._waiting = self._waiting, []
        for released in waiting:
            released.set_result(None)


class Handlers:
    _session: ProviderSession
    """It is set by `configure`. Terraform reads no data source of a provider that it failed to configure."""
    _is_describing = False
    """Whether a command has started this plan. It is false while Terraform only validates."""

    def __init__(self) -> None:
        self._batch, self._moves = _ReadBatch(), Moves()
        # By a record's details: the text of each file that the apply will rewrite, or None where it is missing.
        # A data source reads them, but only the deployment knows whether the class is deployed, and as what.
        self._files: dict[str, dict[str, str | None]] = {}
        # By a record's details too: the warnings for an image's first use.
        self._first_uses: dict[str, list[Finding]] = {}

    @_on_the_loop
    async def configure(self, diags: Diagnostics, config: _Config) -> None:
        unknown = [name for name, value in config.items() if has_unknown(value) and name != "read_ahead"]
        with errors_into(diags.add_error, about_provider):
            settings = read_provider_settings(known_attributes(config))
            if settings.kubernetes_version and "cluster_name" in unknown:
                unknown.remove("cluster_name")
            self._session, self._is_describing = ProviderSession(settings, unknown), is_description_wanted()

    @_on_the_loop
    async def check_source(self, diags: Diagnostics, kind: str, config: _Config) -> None:
        if not self._is_describing:  # A command learns more from the read.
            source = _SOURCES[kind](known_attributes(config))
            with errors_into(diags.add_error, lambda problem: about_source(problem, source)):
                source.check()

    @_on_the_loop
    async def read_source(self, diags: Diagnostics, kind: str, config: _Config) -> _Config | None:
        """Read a data source, and return its results, or None if it failed."""
        await self._batch.join()
        self._session.read_ahead()
        read = await read_data_source(_SOURCES[kind](known_attributes(config)), self._session)
        if self._is_describing:
            diags.add_warning(*read.description(self._session).warning())
        self._report(diags, kind, self._leave_first_uses(read))
        if "file_yaml" in read.results:
            self._note_file(read, read.results["file_yaml"])
        return None if read.problems else read.results

    @_on_the_loop
    async def read_choice(self, config: _Config) -> _Config:
        await self._batch.join()
        self._session.read_ahead()
        return await choice_results(known_attributes(config), self._session)

    @_on_the_loop
    async def read_ahead(self, config: _Config) -> None:
        attributes = known_attributes(config)
        self._session.read_classes_ahead(attributes.get("terms"), attributes.get("pins"))

    @_on_the_loop
    async def plan_class(self, diags: Diagnostics, current: _Config | None, config: _Config) -> _Config | None:
        """Return the planned attributes of a `nodeclass_class`, or None if it has problems."""
        attributes = partly_known(config, UNKNOWN)
        if not isinstance(attributes["choice"], str):
            await self._batch.join()
            self._session.read_ahead()
        with errors_into(diags.add_error, about_deployment):
            plan = PlannedClass(attributes, current, self._session)
            read = await plan.read()
            if self._is_describing:
                diags.add_warning(*plan.description(read).warning())
            self._report(diags, CLASS, read)
            if not current and plan.object_name:
                raise_if_any(self._moves.created(plan.object_name, has_file="file" in attributes))
        if diags.has_errors():
            return None
        if isinstance(filename := attributes.get("file"), str) and isinstance(read.results["yaml"], str):
            held = current["file"] if current and is_same_delivery(current["file"], filename) else filename
            self._note_file(read, read_delivered(Path(held)))
        results = swapped(dict(read.results), lambda value: value is UNKNOWN, Unknown)
        planned = {**config, **results, **{name: Dynamic().encode(results[name]) for name in _OF_ANY_TYPE}}
        if current:
            # These differ from plan to plan, which is no change to the class. A provider may keep the old value.
            planned |= {name: current[name] for name in ("choice", "planned_at")}
        is_change = not current or partly_known(planned, UNKNOWN) != partly_known(current, UNKNOWN)
        if plan.new_choice and is_change and not self._is_describing and isinstance(config["planned_at"], str):
            keep_choice(config["planned_at"], plan.new_choice)
        return planned

    @_on_the_loop
    async def apply_file(self, diags: Diagnostics, current: _Config | None, planned: _Config | None) -> None:
        with errors_into(diags.add_error, lambda problem: replace(about_deployment(problem), attribute="filename")):
            apply_file(current, planned, self._session.blocks)

    @_on_the_loop
    async def plan_removal(self, diags: Diagnostics, current: _Config) -> None:
        """Warn that a deployment's history goes, and stop if its class is only changing its address."""
        try:
            record = TerraformRecord.read(current["record"]).record
        except NodeClassError:
            return  # Removing a damaged deployment is one way to mend it.
        about_deployment(*history_warning(current)).add_with(diags.add_warning)
        if record.object_name:
            with errors_into(diags.add_error, about_deployment):
                raise_if_any(self._moves.destroyed(record.object_name, record.name))

    @_on_the_loop
    async def check_release(self, diags: Diagnostics, current: _Config) -> None:
        """Warn if a newer release than this one wrote a deployment."""
        with errors_into(diags.add_error, about_deployment):
            for warning in release_warnings(current):
                about_deployment(*warning).add_with(diags.add_warning)

    @_on_the_loop
    async def check_first_uses(self, diags: Diagnostics, current: _Config | None, config: _Config) -> None:
        """Give the warnings that a data source has left to its deployment, for the images that are new to that."""
        if not (record := known_attributes(config).get("record")):
            return
        for notice in self._first_uses.get(record["details"], ()):
            with errors_into(diags.add_error, about_deployment):
                if not (current and TerraformRecord.read(current["record"]).has_said(notice)):
                    about_deployment(replace(notice, place=record["name"] or "")).add_with(diags.add_warning)

    def _leave_first_uses(self, read: DataSourceRead) -> DataSourceRead:
        """Return a read without the warnings for an image's first use, which only a deployment can tell from others.

        A data source with neither a pin nor a file may have no deployment, so it gives them in every plan.
        """
        if read.problems or read.source.attributes.keys().isdisjoint(("pin", "file")):
            return read
        self._first_uses[read.results["record"]["details"]] = [n for n in read.notices if n.code == SAID_ONCE]
        return replace(read, notices=[n for n in read.notices if n.code != SAID_ONCE])

    def _note_file(self, read: DataSourceRead, text: str | None) -> None:
        """Keep what a class's file holds now for its deployment, if the apply will rewrite it."""
        if text != read.results["yaml"]:
            self._files.setdefault(read.results["record"]["details"], {})[read.source.attributes["file"]] = text

    def _report(self, diags: Diagnostics, kind: str, read: DataSourceRead) -> None:
        for problem in read.problems:
            about_source(problem, read.source).add_with(diags.add_error)
        for notice in read.notices:
            diagnostic = about_source(notice, read.source)
            # Terraform has no level below a warning. A note that no setting can answer would nag for ever.
            if notice.severity == "warning" or notice.field:
                diagnostic.add_with(diags.add_warning)
            else:
                sys.stderr.write(f"[INFO] {kind}: {diagnostic.summary}\n")

    @_on_the_loop
    async def check_deployment(self, diags: Diagnostics, config: _Config) -> None:
        """Check a deployment's record. No other step of a plan reaches a resource that is being created."""
        record = known_attributes(config).get("record")
        with errors_into(diags.add_error, about_deployment):
            if record is not None:
                TerraformRecord.read(record)
            if self._is_describing:
                diags.add_warning(*Description(of="deployment", record=record).warning())

    @_on_the_loop
    async def check_files(self, diags: Diagnostics, current: _Config, planned: _Config) -> None:
        """Warn of a deployed class's file that the apply rewrites, although the record may stay as it is."""
        record = known_attributes(planned).get("record")
        if record and (files := self._files.get(record["details"])):
            with errors_into(diags.add_error, about_deployment):
                for warning in file_warnings(current, record, files):
                    about_deployment(*warning).add_with(diags.add_warning)

    @_on_the_loop
    async def plan_deployment(self, diags: Diagnostics, current: _Config, planned: _Config) -> _Config:
        """Warn of what a changed record does to nodes, and return the planned attributes."""
        record, unknown_results = known_attributes(planned).get("record"), list(RESULTS)
        known_ids = known_attributes(planned["record"]).get("ids") if isinstance(planned["record"], dict) else None
        with errors_into(diags.add_error, about_deployment):
            for warning in planned_warnings(current, record, known_ids):
                about_deployment(*warning).add_with(diags.add_warning)
            if record and keeps_its_images(current, record):
                unknown_results = ["history"]
        return {**planned, **dict.fromkeys(unknown_results, Unknown)}

    @_on_the_loop
    async def apply_deployment(self, diags: Diagnostics, current: _Config | None, planned: _Config) -> _Config | None:
        with errors_into(diags.add_error, about_deployment):
            return applied_attributes(current, planned["record"])
        return None
