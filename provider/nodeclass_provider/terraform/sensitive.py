"""Keeps a class's text out of diagnostics. Terraform does not tell a provider which values are sensitive."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from nodeclass_provider.findings import Finding
from nodeclass_provider.secrets import Secrets
from nodeclass_provider.settings.layers import decides_images
from nodeclass_provider.settings.validation import Location, field_path, leaves

_USER_DATA = ("spec", "userData")
_SHOW = "Set show_values = true to read them."
# They name something that a finding is of no use without.
_NAMES = ("keyName", "userDataFile", "userDataFormat", "fromFile", "deviceName", "volumeSize", "volumeType")


def without_values(finding: Finding, layers: Iterable[object]) -> Finding:
    private = [
        (at, text) for layer in layers for at, text in leaves(layer) if isinstance(text, str) and _is_private(at)
    ]
    is_about_user_data = finding.field.startswith(("spec.userData", "userData"))
    if is_about_user_data and any(at[:2] == _USER_DATA for at, _ in private):
        # It may quote any piece of it, in any form.
        message = "the details are hidden, as the user data may be sensitive"
        if finding.is_error:
            return replace(finding, message=message, hint=_SHOW, facts={})
        return replace(finding, message=f"{message}. {_SHOW}", facts={})

    mask = Secrets(texts=frozenset(text.strip() for at, text in private if _may_quote(finding.field, at))).mask
    if mask(facts := str(finding.facts)) != facts:
        finding = replace(finding, facts={})
    if finding.is_error:
        return replace(finding, message=mask(finding.message), hint=mask(finding.hint))
    return replace(finding, message=mask(finding.message))


def _is_private(at: Location) -> bool:
    """What selects the images is public, as the pin holds it."""
    return at == ("spec",) or (bool(at) and at[-1] not in _NAMES and not decides_images(at))


def _may_quote(field: str, at: Location) -> bool:
    path = field_path(at)
    return bool(field) and (path.startswith(field) or field.startswith(path))
