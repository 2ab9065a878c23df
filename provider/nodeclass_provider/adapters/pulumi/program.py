"""Asks a stack's program to describe its classes, by way of a preview. The program decides nothing."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from nodeclass_provider.adapters.once import cancel_and_wait
from nodeclass_provider.adapters.pulumi.catalogue_proxy import ProgramEnvironment, ProxyCatalogue, ProxyClient
from nodeclass_provider.adapters.pulumi.channel import PROTOCOL, VARIABLE, Address, received
from nodeclass_provider.adapters.pulumi.command import Pulumi
from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.images.catalogue import Catalogue
from nodeclass_provider.lifecycle.environment import DeclaredFile, Definitions
from nodeclass_provider.manifest.evaluate import ClassDefinition
from nodeclass_provider.stored.class_record import ClassRecord, settings_from


class Program:
    def __init__(self, pulumi: Pulumi, folder: Path, stack: str, until: AsyncExitStack) -> None:
        self._pulumi, self._folder, self._stack, self._until = pulumi, folder, stack, until
        self._token = secrets.token_hex(16)
        self._classes: dict[str, ClassDefinition | None] = {}
        self._files: dict[str, DeclaredFile] = {}
        self._require_pins = False
        self._skipped_callbacks: int | None = None
        self._listening: list[asyncio.Task[Any]] = []
        self._proxy: ProxyClient | None = None

    async def describe(self, purpose: str, arguments: Sequence[str]) -> Definitions:
        """Run a preview, and return the classes and files that the program has described."""
        server = await asyncio.start_server(self._listen, "127.0.0.1", 0)
        self._until.callback(server.close)
        address = Address(PROTOCOL, server.sockets[0].getsockname()[1], self._token)
        # Pulumi Cloud lists the preview among the stack's operations.
        message = f"--message={purpose}: reading the classes. Nothing is deployed."
        problems: Sequence[Finding] = ()
        try:
            preview = ("preview", "--suppress-outputs", message, *arguments)
            await self._pulumi.run(self._folder, self._stack, *preview, variables={VARIABLE: str(address)})
        except NodeClassError as error:
            problems = error.problems
        await asyncio.gather(*self._listening)
        classes = {name: found for name, found in sorted(self._classes.items()) if found}
        return Definitions(classes, self._require_pins, problems, not problems, self._files, self._skipped_callbacks)

    def catalogue(self, record: ClassRecord) -> Catalogue | None:
        """Return a catalogue with the program's credentials, or None if the program did not reach a class."""
        if not self._proxy:
            return None
        return cast(Catalogue, ProxyCatalogue(self._proxy, record.access, record.has_aws_provider))

    async def _listen(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._until.callback(writer.close)
        if secrets.compare_digest((await reader.readline()).strip(), self._token.encode()):
            self._listening.append(asyncio.create_task(self._receive(reader)))
        else:
            writer.close()

    async def _receive(self, reader: asyncio.StreamReader) -> None:
        while message := await received(reader):
            match message:
                case ("stack", require_pins):
                    self._require_pins = require_pins
                case ("class", ClassDefinition() as found, plain, is_class):
                    settings = settings_from(plain, is_class=is_class) if plain else None
                    self._classes[found.record.name] = replace(found, settings=settings)
                case ("environment", ProgramEnvironment() as environment) if not self._proxy:
                    self._proxy = ProxyClient(environment)
                    self._until.push_async_callback(cancel_and_wait, asyncio.create_task(self._proxy.serve()))
                case ("file", path, DeclaredFile() as file):
                    self._files[path] = file
                case ("callbacks", change):
                    self._skipped_callbacks = (self._skipped_callbacks or 0) + change
