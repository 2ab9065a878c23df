"""How much room a stack's config takes on its way from Pulumi to the program."""

from __future__ import annotations

import json
from collections.abc import Mapping

# Linux's limit on one environment variable, with its name and its closing NUL.
ENVIRONMENT_LIMIT = 128 * 1024
# Pulumi adds what Pulumi.yaml and linked environments set, which the stack's file does not show.
HEADROOM = 1024
MAX_CONFIG_BYTES = ENVIRONMENT_LIMIT - HEADROOM

_GO_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}


def config_bytes(config: Mapping[str, object]) -> int:
    """The size of `PULUMI_CONFIG`: a JSON object of strings, in which structured values are JSON a second time.

    Secrets count as their ciphertext, which is longer than the text that the program gets.
    """
    strings = {key: value if isinstance(value, str) else _go_json(value) for key, value in config.items()}
    return len(f"PULUMI_CONFIG={_go_json(strings)}\0".encode())


def _go_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=dict).translate(_GO_ESCAPES)
