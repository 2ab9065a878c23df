"""Tell from its opening what a piece of user data is meant to be."""

from __future__ import annotations

import re
from enum import Enum

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.userdata.request import FIELD


class Kind(Enum):
    MIME = "a MIME document"
    SCRIPT = "a shell script"
    CLOUD_CONFIG = "cloud-config"
    CLOUD_INIT = "a cloud-init directive"
    NODE_CONFIG = "a NodeConfig"
    TOML = "Bottlerocket TOML"
    WINDOWS = "tagged Windows user data"
    UNKNOWN = "plain text"


_SIGNS = (
    (Kind.MIME, r"\s*(?i:MIME-Version|Content-Type):"),
    (Kind.SCRIPT, r"\s*#!"),
    (Kind.CLOUD_CONFIG, r"\s*#cloud-config(?!\S)"),
    (Kind.CLOUD_INIT, r"\s*(#cloud-|#include|#part-handler|## template:)"),
    (Kind.WINDOWS, r"\s*(?i:<(powershell|powershellArguments|script|persist)>)"),
    (Kind.TOML, r"([ \t\r]*(#.*)?\n)*[ \t]*(\[+ *settings[.\] ]|settings\.)"),
    (Kind.NODE_CONFIG, r"""(?s:.*\n)?kind: *["']?NodeConfig\b"""),
)


def kind_of(text: str) -> Kind:
    return next((kind for kind, sign in _SIGNS if re.match(sign, text)), Kind.UNKNOWN)


def unsuitable(kind: Kind, family: str, takes: str) -> NodeClassError:
    return NodeClassError.of(
        FIELD,
        f"is {kind.value}, which {family} cannot use",
        f"{family} takes {takes}. Is this the family you meant?",
        code="wrong-user-data-format",
    )
