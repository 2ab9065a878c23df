"""What the provider tells a command that has started a plan.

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
PROTOCOL = "2"
_MARK = "nodeclass describes"


class Description(Record):
    of: Literal["source", "deployment"]
    record: dict[str, Any] | None = None
    """The `record` attribute. None where the read failed, or the value is unknown."""
    declared: ClassRecord | None = None
    """What can be said of a data source, whatever is wrong with it."""
    access: Access | None = None
    pin: Any = None
    require_pin: bool = False
    file: str | None = None
    """Where the manifest is written, if the data source was told."""
    problems: tuple[Finding, ...] = ()
    notices: tuple[Finding, ...] = ()

    def warning(self) -> tuple[str, str]:
        """Its summary and detail. Warnings that share a summary may be folded into one."""
        return f"{_MARK} {secrets.token_hex(8)}", json.dumps(self.model_dump(mode="json", by_alias=True))


def is_asked() -> bool:
    if (protocol := os.environ.get(VARIABLE)) and protocol != PROTOCOL:
        message = "the nodeclass command and the provider are of different releases"
        hint = "Run `terraform-provider-nodeclass install` in the command's environment."
        raise NodeClassError.of("", message, hint, code="plugin-version")
    return bool(protocol)


def description_in(diagnostic: Mapping[str, Any]) -> Description | None:
    return Description.model_validate_json(diagnostic["detail"]) if diagnostic["summary"].startswith(_MARK) else None
