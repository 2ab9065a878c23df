"""Runs a Pulumi program under Pulumi's mocks, in a process of its own. Its AWS look-ups go to the sandbox."""

import asyncio
import base64
import json
import logging
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field

TEMPLATE = "aws:ec2/launchTemplate:LaunchTemplate"
SELECTION = "pulumi-python:dynamic/nodeclass:AmiSelection"
UNKNOWN = "<unknown>"
_PRELUDE = "import pulumi, pulumi_aws as aws\nfrom pulumi import Output\nfrom pulumi_nodeclass import *\n"

# Each run is a fork of a process that has done the slow imports and nothing else.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [
        "pulumi_aws.ec2.launch_template",
        "pulumi_aws.provider",
        "pulumi_nodeclass",
        "botocore.session",
        "pytest",
        "pulumi_kubernetes.provider",
        "kubernetes.config.kube_config",
    ]
)


@dataclass
class Registered:
    type: str
    name: str
    inputs: dict
    """A secret is `{"secret": value}`."""
    dependencies: list[str]
    provider: str
    protect: bool
    retain_on_delete: bool
    import_id: str
    urn: str


@dataclass
class Result:
    resources: list[Registered] = field(default_factory=list)
    log: list[str] = field(default_factory=list)
    error: str = ""

    def one(self, kind, name=None):
        (found,) = [each for each in self.resources if each.type == kind and name in (None, each.name)]
        return found

    def template(self, name=None):
        assert not self.error, self.error
        return self.one(TEMPLATE, name).inputs

    def user_data(self, name=None):
        return base64.b64decode(self.template(name)["userData"]).decode()


def run_mocked(source, config, environment, folder, preview):
    with ProcessPoolExecutor(1, _PROCESSES) as pool:
        return pool.submit(_run, source, config, environment, folder, preview).result(timeout=120)


def _run(source, config, environment, folder, preview):
    import pulumi
    from google.protobuf.json_format import MessageToDict
    from pulumi.runtime.mocks import MockMonitor
    from pulumi.runtime.stack import wait_for_rpcs

    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    result = Result()

    class Echo(pulumi.runtime.Mocks):
        def new_resource(self, args):
            return f"{args.name}-id", args.inputs if args.typ.startswith("pulumi:providers") else {}

        def call(self, args):
            raise AssertionError(f"{args.token} needs the provider's plugin")

    class Monitor(MockMonitor):
        def RegisterResource(self, request):
            inputs = _plain(MessageToDict(request.object))
            options = (list(request.dependencies), request.provider, request.protect, request.retainOnDelete)
            reply = super().RegisterResource(request)
            result.resources.append(
                Registered(request.type, request.name, inputs, *options, request.importId, reply.urn)
            )
            return reply

    class Log(logging.Handler):
        def emit(self, record):
            result.log.append(record.getMessage())

    logger = logging.Logger("engine", logging.INFO)
    logger.addHandler(Log())
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    pulumi.runtime.set_mocks(Echo(), preview=preview, logger=logger, monitor=Monitor(Echo()))
    pulumi.runtime.set_all_config({k: v if isinstance(v, str) else json.dumps(v) for k, v in config.items()})

    async def main():
        exec(_PRELUDE + source, {"unknown": pulumi.Output.from_input(pulumi.UNKNOWN)})
        await wait_for_rpcs()

    try:
        loop.run_until_complete(main())
    except pulumi.RunError as error:
        result.error = str(error)
    return result


def _plain(value):
    from pulumi.runtime import rpc

    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict) and rpc.is_rpc_secret(value):
        return {"secret": _plain(value["value"])}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, float):
        return int(value)
    return UNKNOWN if value == rpc.UNKNOWN else value
