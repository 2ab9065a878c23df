"""Carries what the provider tells a command that has started a plan.

It travels as a warning in the output of `plan -json`. So it comes with the address of its block, which a provider is
never told, it arrives although the plan fails, and no plan file has to be written. It holds no user data.
"""

from __future__ import annotations

import json
import os
import secrets
from collections.abc import Mapping
from typing import Any, Literal

from nodeclass_provider.findings import Finding, NodeClassError
from nodeclass_provider.settings.access import Access
from nodeclass_provider.settings.validation import Record
from nodeclass_provider.stored.class_record import ClassRecord

VARIABLE = "NODECLASS_DESCRIBE_PLAN"
PROTOCOL = "3"
_MARK = "nodeclass describes"


class Description(Record):
    """What the provider reports of one data source, one `nodeclass_class` or one deployment."""

    of: Literal["source", "deployment"]
    record: dict[str, Any] | None = None
    """The `record` attribute. It is None if the read failed, or the value is unknown."""
    declared: ClassRecord | None = None
    """What is known of a data source's class, even if its settings are wrong."""
    access: Access | None = None
    pin: Any = None
    require_pin: bool = False
    file: str | None = None
    """Where the manifest is written, if the data source was told."""
    unknown: tuple[str, ...] = ()
    """The settings of a `nodeclass_class` that have no value yet. Its `record` then has only the images, if any."""
    problems: tuple[Finding, ...] = ()
    notices: tuple[Finding, ...] = ()

    def warning(self) -> tuple[str, str]:
        """Return the warning's summary and detail. The summary is unique, as Terraform folds equal ones."""
        return f"{_MARK} {secrets.token_hex(8)}", json.dumps(self.model_dump(mode="json", by_alias=True))


def is_description_wanted() -> bool:
    """Return whether a `nodeclass` command has started this plan, and raise if it is of another release."""
    if (protocol := os.environ.get(VARIABLE)) and protocol != PROTOCOL:
        message = "the nodeclass command and the provider are of different releases"
        hint = "Run `terraform-provider-nodeclass install` in the command's environment."
        raise NodeClassError.of("", message, hint, code="plugin-version")
    return bool(protocol)


def description_in(diagnostic: Mapping[str, Any]) -> Description | None:
    """Return the description that a diagnostic carries, or None for an ordinary diagnostic."""
    return Description.model_validate_json(diagnostic["detail"]) if diagnostic["summary"].startswith(_MARK) else None
