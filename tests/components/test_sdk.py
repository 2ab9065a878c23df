"""What we rely on of the Pulumi SDK's private names. conformance/tests/test_oldest_sdk.py runs this on the oldest."""

import asyncio
import base64
import functools
import queue
import re
import threading

import grpc
import pulumi
from pulumi import Alias, ComponentResource, CustomResource, ResourceOptions

from nodeclass_provider.dynamic.ami_selection import AmiSelectionProvider
from nodeclass_provider.stored.state_format import resource_types
from pulumi_nodeclass import _sdk
from pulumi_nodeclass._hosting import pickled
from tests.support.project import ROOT


class Echo(pulumi.runtime.Mocks):
    def new_resource(self, args):
        return "id", args.inputs

    def call(self, args):
        return {}


def in_a_preview(test):
    """Run a test under mocks. The SDK keeps its settings in context variables, so they end with the test's task."""

    async def run():
        pulumi.runtime.set_mocks(Echo(), project="nodes", stack="dev", preview=True)
        await test()
        await _sdk.wait_for_registrations()

    return functools.wraps(test)(lambda: asyncio.run(run()))


def group(name, parent=None, *aliases):
    return ComponentResource("test:index:Group", name, None, ResourceOptions(parent, aliases=list(aliases)))


@in_a_preview
async def test_each_run_has_its_own_connection():
    first = _sdk.engine_connection()
    assert first is _sdk.engine_connection()
    assert _sdk.is_mocked()
    assert _sdk.engine_supports("secrets")
    pulumi.runtime.set_mocks(Echo())
    assert _sdk.engine_connection() is not first


@in_a_preview
async def test_config_is_listed_with_its_secrets():
    pulumi.runtime.set_all_config({"a:plain": "1", "b:hidden": "2"}, ["b:hidden"])
    assert {key: _sdk.is_config_secret(key) for key in _sdk.all_config()} == {"a:plain": False, "b:hidden": True}
    pulumi.runtime.set_all_config({}, [])


@in_a_preview
async def test_a_resource_tells_its_name_type_own_aliases_and_parent():
    top = group("new", None, Alias(name="old"))
    middle = group("new-a", top)
    assert (_sdk.name_of(top), _sdk.type_of(top)) == ("new", "test:index:Group")
    assert [await urn.future() for urn in _sdk.alias_urns(top)] == ["urn:pulumi:dev::nodes::test:index:Group::old"]
    assert _sdk.alias_urns(middle) == []
    assert (_sdk.parent_of(middle), _sdk.parent_of(top)) == (top, None)
    assert _sdk.parent_of(group("declared-after-the-search", middle)) is middle


@in_a_preview
async def test_a_reference_has_its_urn():
    urn = "urn:pulumi:dev::nodes::test:index:Group::far"
    assert await _sdk.reference_to(urn).urn.future() == urn
    assert (_sdk.is_reference(_sdk.reference_to(urn)), _sdk.is_reference(group("near"))) == (True, False)


@in_a_preview
async def test_outputs_arrive_untracked_and_tell_unknown_from_unset():
    thing = CustomResource.__new__(CustomResource)
    props = {"camelCase": "a", "unset": None, "later": pulumi.Output.from_input(pulumi.UNKNOWN)}
    _sdk.register_as(thing, "test:index:Thing", "thing", props, ResourceOptions())
    _sdk.stop_tracking(thing)
    values = {key: await _sdk.outputs_of(thing)[key].future(with_unknowns=True) for key in props}
    assert (values["camelCase"], values["unset"], pulumi.contains_unknowns(values["later"])) == ("a", None, True)


@in_a_preview
async def test_a_dynamic_resource_sends_its_provider_as_we_do():
    class Thing(pulumi.dynamic.Resource, module="nodeclass", name="Thing"):
        pass

    thing = Thing(AmiSelectionProvider(), "thing", {})
    sent = _sdk.outputs_of(thing)["__provider"]
    assert _sdk.type_of(thing) == resource_types("Thing")[0]
    # After the first two bytes, which name the protocol. Python's default has changed over time.
    assert base64.b64decode(await sent.future())[2:] == base64.b64decode(pickled(AmiSelectionProvider))[2:]


@in_a_preview
async def test_a_default_provider_is_started_by_a_call_that_is_not_waited_for():
    asked, may_answer = queue.Queue(), threading.Event()

    def invoke(request):
        asked.put((request.tok, request.provider, request.version))
        assert may_answer.wait(30)
        raise grpc.RpcError

    _sdk.engine_connection().Invoke = invoke
    _sdk.start_default_provider("pulumi-python")
    may_answer.set()
    assert asked.get(timeout=30) == ("pulumi-python:index:start", "", "")


@in_a_preview
async def test_values_are_serialized_with_what_they_depend_on():
    thing = CustomResource("test:index:Thing", "thing", {"size": "large"})
    state, made_by = await _sdk.serialize({"a": thing.size, "b": pulumi.Output.from_input(pulumi.UNKNOWN)})
    assert dict(state) == {"a": "large", "b": _sdk.UNKNOWN_ON_THE_WIRE}
    assert made_by["a"] == [thing]


@in_a_preview
async def test_the_plugin_gets_a_requests_options():
    """tests/plugin/test_engine.py covers the rest of what only the plugin uses."""
    parent = "urn:pulumi:dev::nodes::test:index:Group::far"
    options = _sdk.options_of(_sdk.proto.ConstructRequest(parent=parent, retainOnDelete=True))
    assert (await options.parent.urn.future(), options.retain_on_delete) == (parent, True)


def test_no_other_module_reaches_into_the_sdk():
    private = re.compile(
        r"(from|import) pulumi\.(?!runtime import get_root_resource(, is_dry_run)?$)"
        r"|\._(aliases|name|type|untrack|childResources)\b(?<!self\._name)"
        r"|\bvars\("
    )
    files = [file for file in (ROOT / "components").rglob("*.py") if file.name != "_sdk.py"]
    lines = [(file.name, line) for file in files for line in file.read_text().splitlines()]
    assert [(name, line) for name, line in lines if private.search(line)] == []
