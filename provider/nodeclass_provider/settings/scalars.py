"""Parses and formats single values: text, architectures, ids, versions, durations, names and label keys.

The parsers accept a value as people type it, and as Pulumi hands it over after reading it as YAML.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, WithJsonSchema

from nodeclass_provider.findings import Finding, guess, suggest

ArchitectureName = Literal["amd64", "arm64"]
ARCHITECTURES: tuple[ArchitectureName, ...] = ("amd64", "arm64")
IMAGE_ID = re.compile(r"ami-[0-9a-f]{1,17}")
_ARCHITECTURE_SPELLINGS = {"x86_64": "amd64", "x86-64": "amd64", "aarch64": "arm64"}
_OWNER_ALIASES = ("self", "amazon", "aws-marketplace", "aws-backup-vault")
_DURATION_PART = r"(\d{1,7}(?:\.\d+)?) *(w|weeks?|d|days?|h|hours?|m|mins?|minutes?|s|secs?|seconds?) *"
_UNIT_SECONDS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
_LONGEST_DURATION = timedelta(days=3650)
# Kubernetes allows 253, but Karpenter puts the name into a label of every NodeClaim.
LONGEST_NAME = 63
QUOTE_IT = "Put the value in quotes, so that it stays as you typed it."
CORRECT_IT = "Correct the value, or in YAML its indentation."


AMI_ID_LABEL = "karpenter.k8s.aws/instance-ami-id"
INSTANCE_ID_LABEL = "karpenter.k8s.aws/instance-id"
ANNOTATION_PREFIX = "pulumi-nodeclass/"
AMI_ID_LABEL_ANNOTATION = f"{ANNOTATION_PREFIX}ami-id-label"
INSTANCE_ID_LABEL_ANNOTATION = f"{ANNOTATION_PREFIX}instance-id-label"

_DNS_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_LONGEST_DNS_NAME = 253
_LABEL_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")


class InvalidValue(ValueError):
    """Carries a finding out of a validator, as pydantic collects only ValueErrors. `key` is a field below its own."""

    def __init__(self, message: str, hint: str = "", *, key: str = "", code: str = "invalid-value") -> None:
        super().__init__(message)
        self.finding = Finding(key, message, hint, code=code)


def stripped(value: object) -> str:
    """Return text without its surrounding spaces, or raise `InvalidValue` for any other type."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, int | float):
        raise InvalidValue(f"expected text, got {value!r}", QUOTE_IT, code="needs-quotes")
    raise InvalidValue(f"expected text, got {kind_of(value)}", "Give one plain value.", code="wrong-type")


def kind_of(value: object) -> str:
    """Describe a value for a message: a map or a list by its kind, and anything else as it is, cut if long."""
    if isinstance(value, dict | list):
        return "a map" if isinstance(value, dict) else "a list"
    text = "nothing" if value is None else repr(value)
    return text if len(text) <= 80 else f"{text[:60]}…"


def correct_spelling(word: str, known: Iterable[str]) -> str:
    """Return a hint with the name that `word` is a slip for, or else with all the names.

    It is for names that decide the images. There, another number or a further word asks for something else, which the
    nearest name would not give.
    """

    def digits(text: str) -> list[str]:
        return sorted(filter(str.isdigit, text))

    names = list(known)
    alike = [name for name in names if digits(name) == digits(word) and abs(len(name) - len(word)) <= 1]
    return guess(word, alike) or f"Use one of: {', '.join(names)}."


def one_of(*choices: str, hint: Callable[[str, Iterable[str]], str] = suggest) -> BeforeValidator:
    """Return a validator that accepts a choice in any letter case, and gives its proper spelling."""

    def spell(value: object) -> str:
        text = stripped(value)
        for choice in choices:
            if choice.lower() == text.lower():
                return choice
        raise InvalidValue(f"unknown value {text!r}", hint(text, choices))

    return BeforeValidator(spell)


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def normal_architecture(name: str) -> str:
    """Return Kubernetes' name for an architecture, such as amd64 for x86_64."""
    return _ARCHITECTURE_SPELLINGS.get(name, name)


def _architecture(value: object) -> str:
    name = normal_architecture(stripped(value).lower())
    if name not in ARCHITECTURES:
        raise InvalidValue(f"unknown architecture {value!r}", "Use amd64 (x86_64) or arm64 (aarch64).")
    return name


def _image_id(value: object) -> str:
    text = stripped(value).lower()
    if not IMAGE_ID.fullmatch(text):
        raise InvalidValue(f"{value!r} is not an AMI id", "An id looks like ami-0123456789abcdef0.")
    return text


def _owner(value: object) -> str | None:
    if isinstance(value, int | float) and not isinstance(value, bool):
        # With all twelve digits there, YAML cannot have dropped a zero or read the id as octal.
        if value == int(value) and 10**11 <= value < 10**12:
            return str(int(value))
        raise InvalidValue(
            f"the account id arrived as the number {value!r}, which has lost digits", QUOTE_IT, code="needs-quotes"
        )
    text = "" if value is None else stripped(value).lower()
    if text and text not in _OWNER_ALIASES and not re.fullmatch(r"[0-9]{12}", text):
        raise InvalidValue(
            f"{value!r} is not an image owner", "Use a 12-digit account id, self, amazon or aws-marketplace."
        )
    return text or None


def _kubernetes_version(value: object) -> str:
    text = str(value) if isinstance(value, float) else stripped(value)
    # YAML turns 1.30 into 1.3. EKS began at 1.10, so a single digit can only be a lost zero.
    if match := re.fullmatch(r"1\.([1-9])", text):
        return f"1.{match[1]}0"
    if match := re.fullmatch(r"[vV]?(1\.[1-9][0-9])(\.[0-9]+(-eks-[0-9a-f]+)?)?", text):
        return match[1]
    raise InvalidValue(f"{value!r} is not a Kubernetes version", 'Give the minor version in quotes, such as "1.33".')


def minor_of(kubernetes_version: str) -> int:
    """Return the minor number of a Kubernetes version: 33 for "1.33"."""
    return int(kubernetes_version.split(".")[1])


def parse_duration(value: object) -> timedelta:
    """Parse a duration such as 7d or 1h30m, or raise `InvalidValue`."""
    if isinstance(value, timedelta) and timedelta(0) <= value <= _LONGEST_DURATION:
        return value
    text = str(value).strip()
    if text in ("0", "0.0"):
        return timedelta(0)
    # A lone capital M means months to some and minutes to others.
    if re.fullmatch(f"(?:{_DURATION_PART})+", text.lower()) and not re.search(r"M(?![iI])", text):
        seconds = sum(float(n) * _UNIT_SECONDS[unit[0]] for n, unit in re.findall(_DURATION_PART, text.lower()))
        if seconds <= _LONGEST_DURATION.total_seconds():
            return timedelta(seconds=seconds)
    raise InvalidValue(
        f"{kind_of(value)} is not a duration of up to ten years", "Give a number and a unit: 7d, 1w or 168h."
    )


def show_duration(span: timedelta) -> str:
    """Format a duration exactly, in the largest unit that divides it. `parse_duration` reads it back."""
    seconds = round(span.total_seconds())
    unit = next(unit for unit in "dhms" if seconds % _UNIT_SECONDS[unit] == 0)
    return f"{seconds // _UNIT_SECONDS[unit]}{unit}"


def show_time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def show_day(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d}"


def is_dns_name(text: str) -> bool:
    return len(text) <= _LONGEST_DNS_NAME and _DNS_NAME.fullmatch(text) is not None


def is_label_name(text: str) -> bool:
    """Return whether the text is valid after a label key's `/`. A label's value has the same form."""
    return _LABEL_NAME.fullmatch(text) is not None


def is_label_key(text: str) -> bool:
    domain, slash, name = text.rpartition("/")
    return is_label_name(name) and (not slash or is_dns_name(domain))


def _object_name(value: object) -> str:
    if isinstance(value, str) and len(value) > LONGEST_NAME:
        raise InvalidValue(
            f"{kind_of(value)} has {len(value)} characters, and Karpenter launches no node for a class whose name does "
            "not fit a label",
            f"Use up to {LONGEST_NAME}, as the class's name or in metadata.name.",
            code="invalid-name",
        )
    if not isinstance(value, str) or not is_dns_name(value):
        raise InvalidValue(
            f"{kind_of(value)} cannot name an EC2NodeClass",
            f"Use up to {LONGEST_NAME} lower-case letters, digits, '-' and '.', with a letter or digit at each end.",
            code="invalid-name",
        )
    return value


def _nonempty(value: object) -> str:
    if not (text := stripped(value)):
        raise InvalidValue("is empty", "Give a value, or leave the setting out.")
    return text


def _schema(*types: str, **more: Any) -> WithJsonSchema:
    return WithJsonSchema({"type": list(types) if len(types) > 1 else types[0], **more})


OneOrMore = BeforeValidator(_listed)
Text = Annotated[str, BeforeValidator(_nonempty)]
ObjectName = Annotated[str, BeforeValidator(_object_name)]
ImageId = Annotated[str, BeforeValidator(_image_id), _schema("string", pattern=f"^{IMAGE_ID.pattern}$")]
Owner = Annotated[str | None, BeforeValidator(_owner), _schema("string", "integer")]
KubernetesVersion = Annotated[str, BeforeValidator(_kubernetes_version), _schema("string", "number")]
Duration = Annotated[timedelta, BeforeValidator(parse_duration), _schema("string", examples=["7d", "1w", "168h"])]
Architecture = Annotated[
    ArchitectureName, BeforeValidator(_architecture), _schema("string", enum=[*ARCHITECTURES, "x86_64", "aarch64"])
]
