"""An environment in memory. Its state has the shape of Pulumi's, so the real reader and recorder are in play."""

import asyncio
import copy
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from nodeclass_provider.adapters.pulumi.state import State
from nodeclass_provider.findings import NodeClassError, raise_if_any
from nodeclass_provider.lifecycle.block import plan_block
from nodeclass_provider.lifecycle.deployment_record import after_update
from nodeclass_provider.lifecycle.environment import (
    Definitions,
    EnvironmentData,
    EnvironmentInfo,
    PinsEdit,
    SourceRules,
)
from nodeclass_provider.lifecycle.from_config import class_in_config, exclusions_in, releases_in
from nodeclass_provider.lifecycle.pin import plan_pin
from nodeclass_provider.lifecycle.promote import plan_promotion
from nodeclass_provider.lifecycle.promotion_rules import Promotion, PromotionOptions, PromotionSource
from nodeclass_provider.lifecycle.review import review
from nodeclass_provider.lifecycle.rollback import plan_rollback
from nodeclass_provider.lifecycle.status import read_status
from nodeclass_provider.lifecycle.waves import plan_advance
from nodeclass_provider.manifest.evaluate import EvaluationContext, evaluate_class
from nodeclass_provider.packages.source import Contents, Feed, Withdrawal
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

    async def withdrawal(self, release):
        return Withdrawal(withdrawn=release in self.releases)

    async def contents(self, image):
        return Contents.unknown("these notes have no tables")

    async def advisories(self, family):
        return Feed(unknown_because="there are no feeds", is_asked=False)


class MemoryEnvironment:
    def __init__(self, name, catalogue, clock, classes, **config):
        self.name, self.folder, self.stack, self.blocks = name, Path(), name, []
        self.aws, self.clock = catalogue, clock
        self.config = {"kubernetesVersion": "1.33", "applyToCluster": True, "defaults": {"spec": dict(NETWORK)}}
        self.config |= {"classes": copy.deepcopy(classes), "pins": {}, **config}
        self.packages = Withdrawals(())
        self.live = {}
        """The last manifest that was delivered, by object name."""
        self._resources = {}
        self._state = None
        self._loaded = {}

    # The protocol.

    @property
    def info(self):
        name = self.name
        return EnvironmentInfo(
            name, "--env", "pulumi", self.folder, self.stack, f"deploy {name}", f"{name}.pins", self.blocks
        )

    async def read(self, depth, *, decrypt=False):
        deployed, rules = await self.deployed(), SourceRules()
        if depth == "deployed":
            stack = validate(StackSettings, self.config)
            rules = SourceRules(exclusions_in(stack, dict.fromkeys(deployed)), releases_in(stack, {}))
        data = EnvironmentData(
            self, self.clock.now, depth, dict(self.config["pins"]), deployed=deployed, source_rules=rules
        )
        if depth in ("pins", "deployed"):
            return data
        return data.with_classes(await (self.recorded() if depth == "config" else self.declared()))

    async def catalogue(self, record):
        return self.aws

    async def edit_pins(self, pins):
        """The pins stay in memory. The file is only there for the command to write."""

        async def keep():
            self.keep_pins(pins)

        return PinsEdit(self.folder / f"{self.stack}.pins", b"", keep)

    # What it is read from.

    async def deployed(self):
        self._state = self._state or State({"deployment": {"resources": list(self._resources.values())}})
        return self._state.deployed

    async def recorded(self):
        records = {name: found.record for name, found in (await self.deployed()).items()}
        # Long random lives would spend a fifth of their time on loading the same settings.
        key = repr((self.config | {"pins": None}, records))
        if key not in self._loaded:
            stack = validate(StackSettings, copy.deepcopy(self.config))
            classes = {name: class_in_config(name, stack, None, records.get(name)) for name in stack.classes}
            self._loaded[key] = Definitions(classes, stack.require_pins)
        return self._loaded[key]

    async def declared(self):
        declared, deployed, pins = await self.recorded(), await self.deployed(), self.config["pins"]
        context = EvaluationContext(
            self.clock.now,
            self.blocks,
            pins,
            declared.require_pins,
            how_to_pin=lambda name: f"run `{self.info.command('pin', name)}`",
            release_option="--release",
            unused_pins=pins.keys() - declared.classes.keys(),
            read_deployed=lambda *_: deployed,
        )
        classes = {}
        for name, found in declared.classes.items():
            try:
                raise_if_any(() if found.settings else found.problems)
                evaluation = await evaluate_class(found, self.aws, context)
                classes[name] = replace(found, planned=evaluation.state, notices=evaluation.notices)
            except NodeClassError as error:
                classes[name] = replace(found, problems=error.problems)
        return replace(declared, classes=classes)

    def keep_pins(self, pins):
        for name, pin in pins.items():
            self.config["pins"][name] = pin.to_plain()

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
        side, name = found.planned, found.record.object_name
        inputs = {
            "className": found.record.name,
            "release": side.images.release or "",
            "images": side.images.to_plain()["images"],
            "context": side.images.context() | {"pinned": side.pinned},
            "digests": side.node_settings,
            "record": found.record.to_text(),
        }
        olds = self._resources.get((name, "selection"), {}).get("outputs", {})
        outputs = after_update(olds, inputs, at, at.isoformat())
        self._add(name, "selection", "pulumi-python:dynamic/nodeclass:AmiSelection", inputs=inputs, outputs=outputs)

    def _add(self, name, part, kind, **fields):
        self._resources[name, part] = {"urn": name + part, "type": kind, "parent": name if part else "", **fields}

    def data(self, depth):
        self.clock.wait()
        return run(self.read(depth))

    def _written(self, planning):
        plan = run(planning)
        self.keep_pins(plan.pins)
        return plan

    def pin(self, *names, release=None, allow=()):
        return self._written(plan_pin(self.data("program"), names, release, self.packages, allow))

    def promote_from(self, source, *names, cluster=None, **options):
        sources = [PromotionSource.of(run(source.read("deployed")), cluster)]
        promotion = Promotion(self.data("program"), sources, PromotionOptions(**options), self.packages)
        return self._written(plan_promotion(promotion, names))

    def rollback(self, *names, to=None):
        return self._written(plan_rollback(self.data("config"), names, to))

    def advance(self, *environments, cluster=None, soak=timedelta(0), allow=()):
        """Promote as a member of the wave after theirs."""
        sources = [PromotionSource.of(run(each.read("deployed")), cluster) for each in environments]
        options = PromotionOptions(min_soak=soak, only_soaked=True, allow=allow)
        return self._written(plan_advance(Promotion(self.data("config"), sources, options, self.packages)))

    def block(self, moves_pins=True, withdrawn=(), **entry):
        self.blocks = [*self.blocks, block := validate(Block, entry)]
        found = run(plan_block(self.data("config"), block, Withdrawals(withdrawn), moves_pins=moves_pins))
        self.keep_pins(found.pins)
        return found

    def review(self, cluster=None):
        return {change.name: change for change in run(review(self.data("program"), cluster))}

    def status(self):
        return {found.name: found for found in run(read_status(self.data("config"))).classes}

    def pinned(self, name="general"):
        pin = self.config["pins"].get(name)
        return pin and (pin.get("release") or pin["images"]["amd64"]["name"])

    def deploy(self, *releases):
        for release in releases:
            self.pin(release=release)
            self.up()
