"""Tells whether a class in code would inherit another spec from `nodeclass:defaults` than at its last update.

`status` runs no program. So the class's record keeps which keys its code sets, and digests of what it inherited.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any, Literal

from nodeclass_provider.secrets import Secrets
from nodeclass_provider.settings.spec import ImageSpec
from nodeclass_provider.settings.stacking import inherits, spec_of
from nodeclass_provider.settings.validation import Location, keys_of, leaves
from nodeclass_provider.stored.class_record import ClassRecord

_SET = "set"
_KEYS_THAT_OVERRIDE_THE_SPEC = ("spec", "userDataFile")


def keys_in_code(own: object, secrets: Secrets) -> dict[str, Any]:
    """Return the part of a class's own settings that overrides `defaults.spec`, with a placeholder for each value."""

    def without_values(value: object, at: Location) -> object:
        if not isinstance(value, Mapping):
            return None if value in (None, "") else _SET
        # The keys of a secret map are part of the secret.
        if any(at[: len(secret)] == secret for secret in secrets.locations):
            return {}
        return {str(key): without_values(item, (*at, key)) for key, item in value.items()}

    if not isinstance(own, Mapping):
        return {}
    return {key: without_values(own[key], (key,)) for key in _KEYS_THAT_OVERRIDE_THE_SPEC if key in own}


def inherited_spec(keys: Mapping[str, Any], defaults: Mapping[str, Any], secrets: Secrets) -> dict[str, str | None]:
    """Return, by field, a digest of what a class with these keys of its own takes from `defaults.spec`.

    A field with a secret gets None, as a short secret could be guessed from its digest. The fields that select images
    are left out, since the images themselves are compared.
    """
    digests: dict[str, str | None] = {}
    for name, value in spec_of(defaults).items():
        inherited = [(at, leaf) for at, leaf in leaves(value, ("spec", name)) if inherits(keys, at)]
        if not inherited or name in keys_of(ImageSpec):
            continue
        has_secret = any(_overlap(at, secret) for at, _ in inherited for secret in secrets.locations)
        digests[name] = None if has_secret else _digest(inherited)
    return digests


def defaults_differ(record: ClassRecord, defaults: Mapping[str, Any]) -> Literal["yes", "no", "unknown"]:
    """Return whether the class inherits another spec from these defaults than its record says."""
    if not record.object_name:
        return "no"
    before, today = record.inherited_spec, inherited_spec(record.keys_in_code or {}, defaults, Secrets())
    if before is None:
        # Releases up to 0.2.0 did not record it.
        return "unknown" if today else "no"
    secret = {name for name, digest in before.items() if digest is None}
    changed = {name for name in before.keys() | today.keys() if before.get(name) != today.get(name)} - secret
    # A file lies between the defaults and the code, and may override what has changed.
    has_file = bool((record.settings or {}).get("fromFile"))
    if changed and not has_file:
        return "yes"
    return "unknown" if changed or secret else "no"


def _overlap(one: Location, other: Location) -> bool:
    return one[: len(other)] == other[: len(one)]


def _digest(values: list[tuple[Location, object]]) -> str:
    texts = sorted(json.dumps([list(map(str, at)), _as_text(value)]) for at, value in values)
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:16]


def _as_text(value: object) -> str:
    """Spell a value alike whether it came from a file or through Pulumi, which hands 110 over as 110.0."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value, default=str)
