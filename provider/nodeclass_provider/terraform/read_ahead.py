"""Looks up images before Terraform asks for them.

Terraform reads ten data sources at a time, and tells a provider nothing of those to come. So each ten classes with
parameters of their own would wait for SSM, and then for EC2. The module lists all its classes first. Without such a
list only EC2's answers are fetched early.

No parameter is ever guessed, not even from the last plan: IAM may deny it, and a provider cannot tell a plan from an
apply, which may be about to write it.
"""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Awaitable, Iterable, Mapping, Sequence
from contextlib import suppress
from os.path import commonprefix
from typing import Any

from nodeclass_provider.adapters.aws import ec2
from nodeclass_provider.adapters.aws.catalogue import AwsCatalogue
from nodeclass_provider.adapters.aws.connection import Connection
from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.images.catalogue import Search, literal
from nodeclass_provider.images.references import image_from_parameter
from nodeclass_provider.images.selection import Scope, fill_placeholders
from nodeclass_provider.settings.classes import SelectionSettings
from nodeclass_provider.settings.terms import ParameterName
from nodeclass_provider.settings.validation import validate
from nodeclass_provider.stored.images import Image
from nodeclass_provider.stored.pins import Pin

_IMAGES_BEFORE_LISTING = 10


class ReadAheadCatalogue(AwsCatalogue):
    """Starts look-ups without waiting for them. A failure is kept for the data source that it concerns, if any."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._started: list[asyncio.Future[Any]] = []
        self._known: dict[str, Image] = {}
        self._names_by_owner: dict[str, list[str]] = {}
        self._listed: set[Search] = set()

    def start(self, look_ups: Iterable[Awaitable[object]]) -> None:
        self._started.append(asyncio.gather(*look_ups, return_exceptions=True))

    async def look_up(self, reference: ParameterName | str) -> None:
        """Look up an AMI id, or a parameter and its image."""
        await (self.images([reference]) if isinstance(reference, str) else image_from_parameter(reference, self))

    async def look_up_class(self, terms: object, scope: Scope) -> None:
        """Look up the images in a class's pin, or else the ids and parameters in its terms."""
        if scope.pin is not None:
            await self.images([image.id for image in validate(Pin, scope.pin).images.values()])
            return
        settings = await fill_placeholders(validate(SelectionSettings, {"spec": {"amiSelectorTerms": terms}}), scope)
        references = filter(None, (term.id or term.ssm_parameter for term in settings.spec.ami_selector_terms))
        await asyncio.gather(*map(self.look_up, references), return_exceptions=True)

    async def images(self, ids: Sequence[str]) -> Mapping[str, Image]:
        for image in (await super().images([each for each in ids if each not in self._known])).values():
            if image.id not in self._known:
                self._known[image.id] = image
                self._list_similar_images(image)
        return {each: self._known[each] for each in ids if each in self._known}

    def _list_similar_images(self, image: Image) -> None:
        """After each ten images of one owner, list that owner's other images whose names start alike.

        That is one more call, which needs no other permission. Nothing waits for it, and an image that it has not
        brought is asked for by its id.
        """
        # A configuration that lists its images needs no guess, and Amazon and the Marketplace have too many.
        if self._started or image.owner_alias:
            return
        names = self._names_by_owner.setdefault(image.owner, [])
        names.append(image.name)
        if len(names) % _IMAGES_BEFORE_LISTING:
            return
        prefix = commonprefix(names)  # noqa: RUF071 (these are names, not paths)
        search = Search((("name", f"{literal(prefix)}*"),), (image.owner,))
        if search not in self._listed:
            self._listed.add(search)
            # A daemon, as Terraform waits for this process to end.
            threading.Thread(target=self._keep_images, args=[search], name="nodeclass-list", daemon=True).start()

    def _keep_images(self, search: Search) -> None:
        with suppress(NodeClassError):
            for image in ec2.first_page_of_images(self._connection, search):
                if image.state == "available":  # An apply may be waiting for a pending one.
                    self._known.setdefault(image.id, image)
