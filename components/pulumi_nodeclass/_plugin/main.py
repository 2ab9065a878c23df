"""Starts the plugin. Pulumi gives it the engine's address, and reads a port from its output."""

from __future__ import annotations

import asyncio
import logging
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc

from pulumi_nodeclass._plugin.server import Server
from pulumi_nodeclass._sdk import provider_pb2_grpc

_LARGEST_MESSAGE = 400 * 2**20  # as the engine's
# The SDK holds a thread for each resource until the engine has dealt with it.
_REGISTRATIONS_AT_ONCE = 64


def main() -> None:
    # Flags such as --tracing come before the address.
    if not (sys.argv[1:] and re.fullmatch(r"\S+:[0-9]+", sys.argv[-1])):
        sys.exit("This is the plugin nodeclass, which Pulumi starts by itself. See `nodeclass install-plugin -h`.")
    # A copy of a part of the stack's config. Each request has the whole, and our child processes need none.
    os.environ.pop("PULUMI_CONFIG", None)
    # One error fails many Outputs, and asyncio would print each with a traceback. Pulumi's Python host does the same.
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    # The SDK sends the stack with each resource, and the engine prints it under an error. At 0 the SDK fails.
    sys.tracebacklimit = 1
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve(sys.argv[-1]))


async def _serve(engine: str) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_REGISTRATIONS_AT_ONCE))
    server = grpc.aio.server(options=[("grpc.max_receive_message_length", _LARGEST_MESSAGE)])
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(Server(engine), server)
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(port, flush=True)
    await server.wait_for_termination()


if __name__ == "__main__":
    main()
