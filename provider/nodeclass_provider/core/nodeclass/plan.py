"""From a class's settings to its manifest."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from nodeclass_provider.core.images.selection import Scope, Selection, both, select
from nodeclass_provider.core.nodeclass.drift import node_settings_v1
from nodeclass_provider.core.nodeclass.manifest import build_manifest
from nodeclass_provider.core.nodeclass.userdata import Additions, build_user_data
from nodeclass_provider.model.findings import Notice
from nodeclass_provider.model.settings import ClassSettings, ObjectNaming
from nodeclass_provider.model.validation import validate


@dataclass(frozen=True)
class ClassPlan:
    selection: Selection
    manifest: dict[str, Any]
    node_settings: dict[str, str]
    """Digests of what replaces nodes when it changes."""
    notices: tuple[Notice, ...]
    public_key: str | None = None
    """Of `keyName`, as EC2 gives it."""


async def plan_class(name: str, settings: ClassSettings, scope: Scope) -> ClassPlan:
    validate(ObjectNaming, {"name": settings.metadata.name or name})
    selection, public_key = await both(select(settings, scope), _public_key(settings, scope))
    family = settings.spec.family
    assert family, "Spec validates that"
    options = settings.spec.metadata_options
    user_data = build_user_data(
        family,
        settings.spec.user_data,
        Additions(public_key, settings.identity_labels.ami_id, settings.identity_labels.instance_id),
        custom_format=settings.user_data_format,
        bottlerocket_release=selection.bottlerocket_release,
        metadata_options=options.to_plain() if options else None,
    )
    manifest = build_manifest(name, settings, selection.images, user_data.text)
    notices = (*selection.notices, *user_data.notices)
    return ClassPlan(selection, manifest, node_settings_v1(manifest, public_key), notices, public_key)


async def _public_key(settings: ClassSettings, scope: Scope) -> str | None:
    return await scope.public_key(settings.key_name) if settings.key_name else None
