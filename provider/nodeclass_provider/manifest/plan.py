"""Plans a class: selects its images, builds its user data, and puts both into a manifest."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, get_args

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.images.selection import Scope, Selection, both, fill_placeholders, select
from nodeclass_provider.manifest.build import build_manifest
from nodeclass_provider.manifest.patched import VARIABLE, escaped_for_flux
from nodeclass_provider.settings.classes import ClassSettings, ObjectNaming
from nodeclass_provider.settings.spec_checks import placeholders
from nodeclass_provider.settings.validation import validate
from nodeclass_provider.settings.waivers import CheckName, apply_waivers
from nodeclass_provider.userdata import (
    Additions,
    UserData,
    build_user_data,
    check_additions,
    check_custom,
    system_of,
)


@dataclass(frozen=True)
class ClassPlan:
    """A class's manifest, with the selection that it was built from."""

    selection: Selection
    manifest: dict[str, Any]
    notices: tuple[Finding, ...]
    public_key: str | None = None
    """Of `keyName`, as EC2 gives it."""


async def plan_class(name: str, settings: ClassSettings, scope: Scope) -> ClassPlan:
    """Return a class's manifest, or raise an error with everything that stands in its way."""
    validate(ObjectNaming, {"name": settings.metadata.name or name})
    settings = await fill_placeholders(settings, scope)
    selection, public_key = await both(select(settings, scope), _public_key(settings, scope))
    try:
        user_data = _user_data(settings, selection, public_key)
    except NodeClassError as error:
        raise NodeClassError(*_problems_of_images(settings, selection), *error.problems) from None
    notices = (*selection.notices, *check_images(settings, selection), *user_data.notices)
    text, for_flux = _for_flux(settings, user_data.text)
    manifest = build_manifest(name, settings, selection.images, text)
    return ClassPlan(selection, manifest, (*notices, *for_flux), public_key)


def check_images(settings: ClassSettings, selection: Selection) -> list[Finding]:
    """Check that the key and the labels work on these images. It calls no AWS API and reads no `spec.userData`."""
    labels = settings.identity_labels
    wanted = {"keyName": settings.key_name, "identityLabels": labels.ami_id or labels.instance_id}
    findings = check_additions(
        settings.spec.family or "",
        settings.user_data_format,
        [setting for setting, value in wanted.items() if value],
        selection.choice.images,
        selection.bottlerocket_release,
    )
    return apply_waivers(findings, settings.waive)


def _problems_of_images(settings: ClassSettings, selection: Selection) -> tuple[Finding, ...]:
    try:
        check_images(settings, selection)
    except NodeClassError as error:
        return error.problems
    return ()


def _user_data(settings: ClassSettings, selection: Selection, public_key: str | None) -> UserData:
    spec, images, stated = settings.spec, selection.choice.images, settings.user_data_format
    assert spec.family, "Spec validates that"
    additions = Additions(public_key, settings.identity_labels.ami_id, settings.identity_labels.instance_id)
    if spec.family == "AL2" and additions == Additions() and {system_of(image) for image in images} == {"ubuntu"}:
        # With nothing to add, the format only says whose cloud-init will read the text.
        stated = stated or "ubuntu"
    if settings.user_data_file and not (spec.user_data or "").strip():
        message, facts = f"{settings.user_data_file} is empty", {"reason": "empty-file"}
        hint = "Restore its text, or remove userDataFile."
        apply_waivers([Finding("userDataFile", message, hint, code="user-data-file", facts=facts)], settings.waive)
    plain = spec.passed_through()
    kubelet = plain.get("kubelet", {})
    built = build_user_data(
        spec.family,
        spec.user_data,
        additions,
        custom_format=stated,
        metadata_options=plain.get("metadataOptions"),
        kubelet=kubelet,
        waive=settings.waive,
    )
    if spec.family != "Custom":
        return built
    further = apply_waivers(check_custom(spec.user_data or "", stated, kubelet, images), settings.waive)
    return UserData(built.text, tuple(dict.fromkeys((*built.notices, *further))))


def _for_flux(settings: ClassSettings, text: str | None) -> tuple[str | None, list[Finding]]:
    """Return the user data with the escapes of `escapeForFlux`, or with a warning if it seems to need them.

    That is no default, as only Flux undoes them. Nor is Flux's annotation `substitute: disabled`, which would change
    every manifest that has the labels, and stop the class's own variables from being filled in.
    """
    labels, spec = settings.identity_labels, settings.spec.passed_through()
    variables = [each for each in placeholders(spec, {}) if str(each.facts["placeholder"]).startswith(VARIABLE)]
    is_substituted = bool(variables) and "placeholder" in settings.waive
    if not (text and (labels.ami_id or labels.instance_id) and (settings.escape_for_flux or is_substituted)):
        return text, []
    script = build_user_data(
        settings.spec.family or "",
        None,
        Additions(None, labels.ami_id, labels.instance_id),
        custom_format=settings.user_data_format,
        waive=get_args(CheckName),
    )
    escaped = escaped_for_flux(text, script.text or "")
    if settings.escape_for_flux or escaped == text:
        return escaped, []
    message = (
        f"its script has `{VARIABLE}`, on which Flux fails as it fills in {variables[0].facts['placeholder']}. "
        "With Flux, set escapeForFlux: true. With another tool, set escapeForFlux: false."
    )
    is_decided = "escape_for_flux" in settings.model_fields_set
    return text, [] if is_decided else [Finding.warning("identityLabels", message, code="conflicting-settings")]


async def _public_key(settings: ClassSettings, scope: Scope) -> str | None:
    return await scope.public_key(settings.key_name) if settings.key_name else None
