"""`nodeclass adopt`."""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from nodeclass_provider.adapters.files.local import LocalFiles
from nodeclass_provider.adapters.pulumi.config import read_stack_settings
from nodeclass_provider.adapters.pulumi.config_secrets import ConfigSecrets
from nodeclass_provider.adapters.pulumi.new_classes import add_classes
from nodeclass_provider.adapters.pulumi.stack import PulumiStack
from nodeclass_provider.adapters.pulumi.stack_config import not_opened
from nodeclass_provider.cluster.link import ClusterLink, Resource
from nodeclass_provider.cluster.reading import take_snapshot
from nodeclass_provider.commands.operations.cluster import connect, link_of
from nodeclass_provider.commands.operations.environments import CommandContext
from nodeclass_provider.findings import NodeClassError, gather_all, placed, raise_if_any
from nodeclass_provider.lifecycle.adopt import (
    FOLDER,
    Adoption,
    AdoptRequest,
    AdoptResult,
    adopt_class,
    choose,
    refuse_secrets,
)
from nodeclass_provider.manifest.evaluate import ClassDefinition, EvaluationContext
from nodeclass_provider.settings.classes import StackSettings
from nodeclass_provider.stored.class_record import ClassRecord
from nodeclass_provider.stored.snapshot import ClusterSnapshot


@dataclass(frozen=True)
class _WithNewFile(LocalFiles):
    new_path: str = ""
    new_text: str = ""

    def text(self, path: str, *, field: str) -> str:
        return self.new_text if path == self.new_path else super().text(path, field=field)


async def adopt(
    here: CommandContext,
    stack: PulumiStack,
    names: Sequence[str],
    link: ClusterLink,
    *,
    waive: Sequence[str],
    allow: Collection[str],
    dry_run: bool,
) -> AdoptResult:
    """Every class is proved before any is written."""
    settings, secrets = await _settings(stack)
    if settings.manifest_dir and stack.locate(settings.manifest_dir).resolve() == stack.locate(FOLDER).resolve():
        message = f"is {FOLDER}, where the adopted classes' own files go"
        raise NodeClassError.of("nodeclass:manifestDir", message, "Choose another folder.", code="class-file-exists")
    data = await stack.read("config")
    declared = data.declared
    raise_if_any(declared.problems)
    picture, resources, pools = await asyncio.to_thread(_read, link_of(data, link), here.now)
    objects = {name: found.record.object_name for name, found in declared.classes.items()}
    wanted, known = choose(names, resources, objects, picture.context)

    async def prove(name: str) -> Adoption:
        record = ClassRecord(name=name, object_name=name)
        definition = ClassDefinition(
            record, kubernetes_version=settings.kubernetes_version, cluster_name=settings.cluster_name
        )
        catalogue = await stack.catalogue(record)
        context = EvaluationContext(
            here.now, stack.info.blocks, how_to_pin=lambda _: "change the live class, and adopt it then"
        )

        def files_with(path: str, text: str) -> LocalFiles:
            return _WithNewFile(stack.project.program_dir, path, text)

        try:
            request = AdoptRequest(
                picture, pools, settings.defaults, definition, catalogue, context, files_with, waive, allow
            )
            if not settings.allow_plaintext_secrets:
                refuse_secrets(resources[name], secrets.of_stack)
            return await adopt_class(resources[name], request)
        except NodeClassError as error:
            hidden = secrets.of_class(name, {"spec": resources[name]["spec"]}, from_config=False)
            raise NodeClassError(*placed(name, hidden.conceal_all(error).problems)) from None

    if adoptions := await gather_all(map(prove, wanted)):
        files = {each.path: each.text for each in adoptions}
        classes, pins = {each.name: each.entry for each in adoptions}, {a.name: a.pin.to_plain() for a in adoptions}
        await add_classes(here.writer, stack, settings, files, classes, pins, dry_run=dry_run)
    is_delivered = bool(settings.manifest_dir or settings.apply_to_cluster)
    return AdoptResult(stack.info.name, stack.config.file.name, picture.context, adoptions, known, is_delivered)


async def _settings(stack: PulumiStack) -> tuple[StackSettings, ConfigSecrets]:
    """Decrypted where need be: a secret default would change a class like any other."""
    config = await stack.config.read()
    if any(key.startswith("nodeclass:") for key in config.sealed):
        config = await stack.config.read(decrypt=True)
    raise_if_any(map(not_opened, config.unknown))
    secrets = ConfigSecrets(config.values, config.secret_keys, stack.config.file)
    try:
        return read_stack_settings(config.values, stack.project.name), secrets
    except NodeClassError as error:
        raise secrets.of_stack.conceal_all(error) from None


def _read(link: ClusterLink, now: datetime) -> tuple[ClusterSnapshot, Mapping[str, Resource], list[Resource] | None]:
    with connect(link) as cluster:
        picture = take_snapshot(cluster, now)
        classes = {each["metadata"]["name"]: each for each in cluster.node_classes()}
        return picture, classes, None if "nodepools" in picture.unread else list(cluster.node_pools())
