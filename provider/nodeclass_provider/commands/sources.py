"""Reads the environments that another one takes its images from."""

from __future__ import annotations

import asyncio
from dataclasses import replace

from nodeclass_provider.adapters.files.fleet_overlaps import identity_of
from nodeclass_provider.cluster.link import ClusterLink
from nodeclass_provider.commands.cluster_link import snapshot_of
from nodeclass_provider.commands.context import CommandContext, for_each_environment
from nodeclass_provider.findings import raise_if_any
from nodeclass_provider.lifecycle.environment import Environment, EnvironmentData
from nodeclass_provider.lifecycle.promotion_rules import Promotion, PromotionOptions, PromotionSource
from nodeclass_provider.lifecycle.waves import options_of, unmatched_in


async def read_source(environment: Environment, link: ClusterLink | None = None) -> PromotionSource:
    """Read an environment as a source. Its cluster is read only if `link` is given, which may be an empty one."""
    cluster = None if link is None else await snapshot_of(environment, link, workloads=False)
    return PromotionSource.of(await environment.read("deployed"), cluster)


def wave_of(context: CommandContext, environment: Environment) -> int | None:
    """Return the index of the wave that this environment is in, by any name, or None if it is in none."""
    if file := context.fleet_file:
        for index, wave in enumerate(file.fleet.waves):
            if any(identity_of(file, name) == environment.info.identity for name in file.fleet.members(wave)):
                return index
    return None


async def promotion_into(context: CommandContext, target: EnvironmentData, link: ClusterLink) -> Promotion:
    """Return the promotion that the waves would make into an environment, or raise what keeps that from being read.

    It has no sources in the first wave, or outside the waves. Of `link`, only the way to reach clusters is used.
    """
    promotion = Promotion(target, [], PromotionOptions(), context.packages, holds=context.holds_on(target.environment))
    index = wave_of(context, target.environment)
    if not index or promotion.holds:
        return promotion
    file = context.require_fleet()
    if unknown := [problem for number in range(index) for problem in unmatched_in(file.fleet, number)]:
        raise file.error(unknown)
    previous, wave = file.fleet.waves[index - 1 : index + 1]
    before = file.fleet.members(previous)
    earlier_names = [name for name in context.earlier_than(target.environment) if name not in before]
    link = replace(link, context=None, snapshot=None)
    earlier, sources = await asyncio.gather(
        for_each_environment(context, earlier_names, read_source),
        for_each_environment(context, before, lambda environment: read_source(environment, link)),
    )
    raise_if_any([*earlier.problems, *sources.problems])
    return replace(promotion, sources=sources.succeeded, options=options_of(previous, wave), earlier=earlier.succeeded)
