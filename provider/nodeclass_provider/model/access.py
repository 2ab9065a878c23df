"""Which AWS account and region to ask. These settings are stored in state, so they hold no credential."""

from __future__ import annotations

import re
from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field

from nodeclass_provider.model.scalars import Invalid, Text, stripped
from nodeclass_provider.model.validation import Record


def _region(value: object) -> str:
    if not re.fullmatch(r"[a-z]{2,4}(-[a-z]+)+-[0-9]+", text := stripped(value).lower()):
        raise Invalid(f"{value!r} is not an AWS region", "A region looks like us-west-2.")
    return text


def _role_arn(value: object) -> str:
    if not re.fullmatch(r"arn:aws[a-z-]*:iam::[0-9]{12}:role/\S+", text := stripped(value)):
        raise Invalid(f"{value!r} is not the ARN of a role", "It looks like arn:aws:iam::111122223333:role/deploy.")
    return text


class AssumeRole(Record):
    # Session policies are among the keys left out: they only narrow what the same account may do.
    model_config = ConfigDict(extra="ignore")

    role_arn: Annotated[str, BeforeValidator(_role_arn)]
    session_name: Text = "pulumi-nodeclass"
    external_id: Text | None = None
    source_identity: Text | None = None
    tags: dict[str, str] = Field(default_factory=dict)
    transitive_tag_keys: tuple[str, ...] = ()


def _role_chain(value: object) -> object:
    roles = value if isinstance(value, list | tuple) else [value]
    return [{"roleArn": role} if isinstance(role, str) else role for role in roles]


class Access(Record):
    """Unset values come from the environment, as for any AWS tool."""

    region: Annotated[str, BeforeValidator(_region)] | None = None
    profile: Text | None = None
    assume_role: Annotated[tuple[AssumeRole, ...], BeforeValidator(_role_chain)] = ()
    """Assumed one after another."""
