"""Recognises the kind of a piece of user data by its first lines."""

from __future__ import annotations

import re
from enum import Enum

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.userdata.request import FIELD


class UserDataKind(Enum):
    MIME = "a MIME document"
    SCRIPT = "a shell script"
    CLOUD_CONFIG = "cloud-config"
    CLOUD_INIT = "a cloud-init directive"
    NODE_CONFIG = "a NodeConfig"
    TOML = "Bottlerocket TOML"
    WINDOWS = "tagged Windows user data"
    UNKNOWN = "plain text"


_PATTERNS = (
    (UserDataKind.MIME, r"\s*(?i:MIME-Version|Content-Type):"),
    (UserDataKind.SCRIPT, r"\s*#!"),
    (UserDataKind.CLOUD_CONFIG, r"\s*#cloud-config(?!\S)"),
    (UserDataKind.CLOUD_INIT, r"\s*(#cloud-|#include|#part-handler|## template:)"),
    (UserDataKind.WINDOWS, r"\s*(?i:<(powershell|powershellArguments|script|persist)>)"),
    (UserDataKind.TOML, r"([ \t\r]*(#.*)?\n)*[ \t]*(\[+ *settings[.\] ]|settings\.)"),
    (UserDataKind.NODE_CONFIG, r"""(?s:.*\n)?kind: *["']?NodeConfig\b"""),
)


def kind_of(text: str) -> UserDataKind:
    """Return the kind that the text's first lines show, or `UNKNOWN`."""
    return next((kind for kind, pattern in _PATTERNS if re.match(pattern, text)), UserDataKind.UNKNOWN)


def wrong_format_error(kind: UserDataKind, family: str, takes: str) -> NodeClassError:
    """Return the error for user data of a kind that the family cannot use."""
    return NodeClassError.of(
        FIELD,
        f"is {kind.value}, which {family} cannot use",
        f"{family} takes {takes}. Is this the family you meant?",
        code="wrong-user-data-format",
    )
