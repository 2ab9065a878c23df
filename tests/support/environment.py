"""An environment in memory. Its state has the shape of Pulumi's, so the real reader and recorder are in play."""

import asyncio
import copy
from dataclasses import replace
from datetime import timedelta

from nodeclass_provider.adapters.pulumi.state import State
from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.findings import NodeClassError, raise_if_any
from nodeclass_provider.lifecycle.block import plan_block
from nodeclass_provider.lifecycle.deployment_record import after_update
from nodeclass_provider.lifecycle.environment import Declared
from nodeclass_provider.lifecycle.from_config import class_in_config, exclusions_in, releases_in
from nodeclass_provider.lifecycle.losses import lost_pins
from nodeclass_provider.lifecycle.pin import plan_pin
from nodeclass_provider.lifecycle.promote import Rules, Source, plan_promotion
from nodeclass_provider.lifecycle.reading import Reading
from nodeclass_provider.lifecycle.review import review
from nodeclass_provider.lifecycle.rollback import plan_rollback
from nodeclass_provider.lifecycle.status import read_status
from nodeclass_provider.lifecycle.waves import plan_advance
from nodeclass_provider.packages.source import Standing
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.classes import StackSettings
from nodeclass_provider.settings.validation import validate
from tests.support.catalogue import NOW
from tests.support.project import NETWORK

_LOOP = asyncio.new_event_loop()
run = _LOOP.run_until_complete


class Clock:
    def __init__(self):
        self.now = NOW

    def wait(self, **span):
        self.now += timedelta(**span or {"minutes": 1})
        return self.now


class Withdrawals:
    """Release notes that tell nothing else."""

    def __init__(self, releases):
        self.releases = releases

    async def standing(self, release):
        return Standing(withdrawn=release in self.releases)


class MemoryEnvironment:
    def __init__(self, name, catalogue, clock, classes, **config):
        self.name, self.deploy_command = name, f"deploy {name}"
        self.identity, self.pins_file, self.blocks = name, f"{name}.pins", []
        self.aws, self.clock = catalogue, clock
        self.config = {"kubernetesVersion": "1.33", "applyToCluster": True, "defaults": {"spec": dict(NETWORK)}}
        self.config |= {"classes": copy.deepcopy(classes), "pins": {}, **config}
        self.live = {}
        """The last manifest that was delivered, by object name."""
        self._resources = {}
        self._state = None
        self._loaded = {}

    # The protocol.

    async def deployed(self, *, with_settings=False):
        self._state = self._state or State({"deployment": {"resources": list(self._resources.values())}})
        return self._state.deployed

    async def recorded(self, *, with_settings=False):
        records = {name: found.record for name, found in (await self.deployed()).items()}
        # Long random lives would spend a fifth of their time on loading the same settings.
        key = repr((self.config | {"pins": None}, records))
        if key not in self._loaded:
            stack = validate(StackSettings, copy.deepcopy(self.config))
            classes = {name: class_in_config(name, stack, None, records.get(name)) for name in stack.classes}
            self._loaded[key] = Declared(classes, stack.require_pins)
        return self._loaded[key]

    async def declared(self):
        declared, deployed = await self.recorded(), await self.deployed()
        reading = Reading(self, declared, deployed, self.config["pins"], self.clock.now)
        unused, objects = (
            reading.pins.keys() - declared.classes.keys(),
            {n: d.side.object_name for n, d in deployed.items()},
        )
        classes = {}
        for name, found in declared.classes.items():
            try:
                raise_if_any(lost_pins(found.record, unused, objects, "unpin") if name not in reading.pins else ())
                planned, notices = await reading.planned(name, *await reading.prepared(name))
                classes[name] = replace(found, planned=planned, notices=notices)
            except NodeClassError as error:
                classes[name] = replace(found, problems=error.problems)
        return replace(declared, classes=classes)

    async def exclusions(self):
        return exclusions_in(validate(StackSettings, self.config), dict.fromkeys(await self.deployed()))

    async def named_releases(self):
        return releases_in(validate(StackSettings, self.config))

    async def link(self):
        return ClusterLink()

    async def deploy_branch(self):
        return None

    async def pins(self):
        return dict(self.config["pins"])

    async def catalogue(self, record):
        return self.aws

    async def write_pins(self, pins, *, dry_run):
        for name, pin in pins.items():
            self.config["pins"][name] = pin.to_plain()

    def pin_command(self, name):
        return f"nodeclass pin --env {self.name} {name}"

    # What a user does.

    def up(self, *, delivers=lambda name: True, records=lambda name: True, declared=None):
        """An update that is cut short delivers only some classes, and records only some of those."""
        classes, at = (declared or run(self.declared())).classes, self.clock.wait()
        raise_if_any(problem for found in classes.values() for problem in found.problems)
        self._state = None
        for name, found in classes.items():
            if delivers(name):
                self._deliver(found.planned.manifest, at)
                if records(name):
                    self._record(found, at)

    def _deliver(self, manifest, at):
        name = manifest["metadata"]["name"]
        if self.live.get(name) != manifest:
            self.live[name] = manifest
            self._add(name, "", "nodeclass:index:NodeClass")
            self._add(
                name, "object", "kubernetes:karpenter.k8s.aws/v1:EC2NodeClass", inputs=manifest, modified=at.isoformat()
            )

    def _record(self, found, at):
        side, name = found.planned.side, found.record.object_name
        inputs = {
            "className": found.record.name,
            "release": side.images.release or "",
            "images": side.images.to_plain()["images"],
            "context": side.images.context() | {"pinned": side.pinned},
            "digests": side.node_settings,
            "nodeSettings": side.first_digests,
            "record": found.record.to_text(),
        }
        olds = self._resources.get((name, "selection"), {}).get("outputs", {})
        outputs = after_update(olds, inputs, at, at.isoformat())
        self._add(name, "selection", "pulumi-python:dynamic/nodeclass:AmiSelection", inputs=inputs, outputs=outputs)

    def _add(self, name, part, kind, **fields):
        self._resources[name, part] = {"urn": name + part, "type": kind, "parent": name if part else "", **fields}

    def read(self, *, ask_program):
        return run(Reading.of(self, self.clock.wait(), ask_program=ask_program))

    def _written(self, planning):
        plan = run(planning)
        run(self.write_pins(plan.changes, dry_run=False))
        return plan

    def pin(self, *names, release=None, allow=()):
        return self._written(plan_pin(self.read(ask_program=True), names, release, allow))

    def promote_from(self, source, *names, witness=None, **rules):
        proved = run(Source.of(source, witness))
        return self._written(plan_promotion(proved, self.read(ask_program=True), names, Rules(**rules)))

    def rollback(self, *names, to=None):
        return self._written(plan_rollback(self.read(ask_program=False), names, to))

    def advance(self, *sources, witness=None, soak=timedelta(0), allow=()):
        """As a member of the wave after theirs."""
        proved = [run(Source.of(source, witness)) for source in sources]
        rules = Rules(min_soak=soak, only_soaked=True, allow=allow)
        found = run(plan_advance(proved, self.read(ask_program=False), rules))
        run(self.write_pins(found.plan.changes, dry_run=False))
        return found

    def block(self, moves_pins=True, withdrawn=(), **entry):
        self.blocks = [*self.blocks, block := validate(Block, entry)]
        found = run(plan_block(self.read(ask_program=False), block, Withdrawals(withdrawn), moves_pins=moves_pins))
        run(self.write_pins(found.plan.changes, dry_run=False))
        return found

    def review(self, cluster=None):
        return {change.name: change for change in run(review(self.read(ask_program=True), cluster))}

    def status(self):
        return {found.name: found for found in run(read_status(self.read(ask_program=False))).classes}

    def pinned(self, name="general"):
        pin = self.config["pins"].get(name)
        return pin and (pin.get("release") or pin["images"]["amd64"]["name"])

    def deploy(self, *releases):
        for release in releases:
            self.pin(release=release)
            self.up()
