"""Tell from its opening what a piece of user data is meant to be."""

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


_SIGNS = (
    (UserDataKind.MIME, r"\s*(?i:MIME-Version|Content-Type):"),
    (UserDataKind.SCRIPT, r"\s*#!"),
    (UserDataKind.CLOUD_CONFIG, r"\s*#cloud-config(?!\S)"),
    (UserDataKind.CLOUD_INIT, r"\s*(#cloud-|#include|#part-handler|## template:)"),
    (UserDataKind.WINDOWS, r"\s*(?i:<(powershell|powershellArguments|script|persist)>)"),
    (UserDataKind.TOML, r"([ \t\r]*(#.*)?\n)*[ \t]*(\[+ *settings[.\] ]|settings\.)"),
    (UserDataKind.NODE_CONFIG, r"""(?s:.*\n)?kind: *["']?NodeConfig\b"""),
)


def kind_of(text: str) -> UserDataKind:
    return next((kind for kind, sign in _SIGNS if re.match(sign, text)), UserDataKind.UNKNOWN)


def unsuitable(kind: UserDataKind, family: str, takes: str) -> NodeClassError:
    return NodeClassError.of(
        FIELD,
        f"is {kind.value}, which {family} cannot use",
        f"{family} takes {takes}. Is this the family you meant?",
        code="wrong-user-data-format",
    )
