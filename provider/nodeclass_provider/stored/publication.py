"""Validates the settings for publishing an image in an SSM parameter, by Parameter Store's rules."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter

from nodeclass_provider.settings.scalars import ImageId, InvalidValue, OneOrMore, kind_of, one_of, stripped
from nodeclass_provider.settings.validation import Record

IMAGE_DATA_TYPE = "aws:ec2:image"
OWNER_TAG = "pulumi-nodeclass:owner"
"""Parameters in users' accounts carry it, so it must never change."""

_NAME = re.compile(r"[\w.-]+|(/[\w.-]+){1,15}", re.ASCII)
# SSM allows 1,011 characters for the whole ARN, whose start depends on the region.
_LONGEST_NAME = 950
_LONGEST_DESCRIPTION = 1024
MOST_LABELS = 10
_MOST_TAGS = 49  # the fiftieth is ours
_TAG_TEXT = re.compile(r"[\w .:/=+@-]*")
_TAG_HINT = "letters, digits, spaces and _.:/=+-@"


def _parameter_name(value: object) -> str:
    name = stripped(value)
    if len(name) > _LONGEST_NAME or not _NAME.fullmatch(name):
        raise InvalidValue(
            f"{kind_of(value)} cannot name a parameter",
            "Give a path such as /golden/eks/amd64, not an ARN: up to 15 levels of letters, digits, '_', '.' and '-'.",
        )
    if name.lstrip("/").lower().startswith(("aws", "ssm")):
        raise InvalidValue(f"{name!r} begins with aws or ssm, which AWS reserves", "Choose another name.")
    return name


def _label(value: object) -> str:
    label = stripped(value)
    if not re.fullmatch(r"(?![0-9]|aws|ssm)[\w.-]{1,100}", label, re.ASCII | re.IGNORECASE):
        raise InvalidValue(
            f"{kind_of(value)} cannot be a label",
            "Use up to 100 letters, digits, '_', '.' and '-', and do not begin with a digit, aws or ssm.",
        )
    return label


def _description(text: str) -> str:
    if len(text) > _LONGEST_DESCRIPTION:
        raise InvalidValue(f"has {len(text):,} characters", f"SSM takes up to {_LONGEST_DESCRIPTION:,}.")
    return text


def _tag_key(key: str) -> str:
    if key == OWNER_TAG or key.lower().startswith("aws:"):
        raise InvalidValue(f"the tag {key!r} is reserved", "Remove it.")
    if not 0 < len(key) <= 128 or not _TAG_TEXT.fullmatch(key):
        raise InvalidValue(f"{kind_of(key)} cannot be a tag's key", f"Use 1 to 128 {_TAG_HINT}.")
    return key


def _tag_value(value: str) -> str:
    if len(value) > 256 or not _TAG_TEXT.fullmatch(value):
        raise InvalidValue(f"{kind_of(value)} cannot be a tag's value", f"Use up to 256 {_TAG_HINT}.")
    return value


_Tags = dict[Annotated[str, AfterValidator(_tag_key)], Annotated[str, AfterValidator(_tag_value)]]
_Label = Annotated[str, BeforeValidator(_label)]


def _labels(value: object) -> tuple[str, ...] | dict[str, str]:
    """Parse labels given as a list or as a map. pydantic would report a mistake once for each member of a union."""
    labels: tuple[str, ...] | dict[str, str]
    if isinstance(value, Mapping):
        labels = dict(sorted(TypeAdapter(dict[_Label, ImageId]).validate_python(value).items()))
    else:
        labels = tuple(sorted(set(TypeAdapter(Annotated[tuple[_Label, ...], OneOrMore]).validate_python(value))))
    if len(labels) > MOST_LABELS:
        raise InvalidValue(f"has {len(labels)} labels", f"A version takes up to {MOST_LABELS}.")
    return labels


class Publication(Record):
    parameter_name: Annotated[str, BeforeValidator(_parameter_name)]
    image_id: ImageId
    """What the newest version holds."""
    labels: Annotated[tuple[str, ...] | dict[str, str], BeforeValidator(_labels)] = ()
    """Each with its image, or a list of those that follow `image_id`. Any other label stays where it is."""
    description: Annotated[str, AfterValidator(_description)] = ""
    tier: Annotated[Literal["Standard", "Advanced"], one_of("Standard", "Advanced")] | None = None
    """Unset: the tier that the parameter has, or for a new one the account's default."""
    tags: Annotated[_Tags, Field(max_length=_MOST_TAGS)] = Field(default_factory=dict)
    overwrite: bool = False
    """Take the parameter over if it is somebody else's."""

    @property
    def labelled(self) -> dict[str, str]:
        """The image of each label."""
        return self.labels if isinstance(self.labels, dict) else dict.fromkeys(self.labels, self.image_id)


def parameter_path(name: str) -> str:
    """Return a parameter's name with a leading slash. To SSM, `golden` and `/golden` are one parameter."""
    return f"/{name.removeprefix('/')}"
