"""Carries messages between a command and the program that it previews, over loopback and never through a file.

The command has started that program, and a token that only the two know comes before anything is unpickled.
"""

from __future__ import annotations

import asyncio
import os
import pickle
import socket
from dataclasses import dataclass
from typing import Any

VARIABLE = "NODECLASS_DESCRIBE"
PROTOCOL = "2"
_LENGTH_BYTES = 4


@dataclass(frozen=True)
class Address:
    protocol: str
    port: int
    token: str

    @classmethod
    def from_environment(cls) -> Address | None:
        if not (text := os.environ.get(VARIABLE)):
            return None
        protocol, port, token = text.split(":")
        return cls(protocol, int(port), token)

    def __str__(self) -> str:
        return f"{self.protocol}:{self.port}:{self.token}"

    def connect(self) -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", self.port))
        connection.sendall(f"{self.token}\n".encode())
        return connection


def packed(message: object) -> bytes:
    data = pickle.dumps(message)
    return len(data).to_bytes(_LENGTH_BYTES) + data


async def received(reader: asyncio.StreamReader) -> Any:
    """Return the next message, or None once the other end has gone."""
    try:
        return pickle.loads(await reader.readexactly(int.from_bytes(await reader.readexactly(_LENGTH_BYTES))))
    except (asyncio.IncompleteReadError, ConnectionError):
        return None
