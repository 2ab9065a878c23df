"""Implements the `Catalogue` protocol with calls to AWS."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from nodeclass_provider.adapters.aws import ec2, ssm
from nodeclass_provider.adapters.aws.connection import Connection
from nodeclass_provider.adapters.aws.rounds import Lookup, Rounds
from nodeclass_provider.images.catalogue import EksCluster, Parameter, Search
from nodeclass_provider.settings.terms import ParameterName
from nodeclass_provider.stored.images import Image

T = TypeVar("T")


class AwsCatalogue:
    """Looks up images, parameters, keys and clusters. It lives for one run, and never blocks its event loop."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._rounds = Rounds()
        by_filter, singly = _batches_of(ec2.FILTER_VALUES_PER_CALL), _batches_of(1)
        self._parameters = Lookup[ParameterName, Parameter](ssm.split_names, partial(ssm.read_parameters, connection))
        self._images = Lookup[str, Image](by_filter, partial(ec2.images_by_id, connection))
        self._images_by_region: dict[str, Lookup[str, Image]] = {}
        self._keys = Lookup[str, str](by_filter, partial(ec2.public_keys, connection))
        self._searches = Lookup[Search, list[Image]](
            singly, lambda one: {one[0]: ec2.search_images(connection, one[0])}
        )
        self._clusters = Lookup[str, EksCluster](singly, lambda one: self._describe_cluster(one[0]))
        self._region = Lookup[None, str](singly, lambda _: {None: connection.region()})
        self._account = Lookup[None, str](
            singly, lambda _: {None: connection.call("sts", "GetCallerIdentity")["Account"]}
        )

    async def region(self) -> str:
        return self._connection.stated_region or (await self._rounds.ask(self._region, [None]))[None]

    async def account(self) -> str:
        return (await self._rounds.ask(self._account, [None]))[None]

    async def parameters(self, names: Sequence[ParameterName]) -> Mapping[ParameterName, Parameter]:
        return await self._rounds.ask(self._parameters, names)

    def forget_parameter(self, path: str) -> None:
        """Drop the cached answers for a parameter that this run has written, under every spelling of its name."""
        self._rounds.forget(self._parameters, lambda name: name.path.lstrip("/") == path.lstrip("/"))

    async def images(self, ids: Sequence[str]) -> Mapping[str, Image]:
        return await self._rounds.ask(self._images, ids)

    async def images_in(self, region: str, ids: Sequence[str]) -> Mapping[str, Image]:
        lookup = Lookup[str, Image](self._images.split, partial(ec2.images_in_region, self._connection, region))
        return await self._rounds.ask(self._images_by_region.setdefault(region, lookup), ids)

    async def search(self, search: Search) -> Sequence[Image]:
        return (await self._rounds.ask(self._searches, [search]))[search]

    async def public_keys(self, names: Sequence[str]) -> Mapping[str, str]:
        return await self._rounds.ask(self._keys, names)

    async def clusters(self, names: Sequence[str]) -> Mapping[str, EksCluster]:
        return await self._rounds.ask(self._clusters, names)

    def _describe_cluster(self, name: str) -> dict[str, EksCluster]:
        from nodeclass_provider.adapters.aws.faults import AwsFault

        try:
            raw = self._connection.call("eks", "DescribeCluster", name=name)["cluster"]
        except AwsFault as fault:
            if fault.code == "ResourceNotFoundException" and not fault.is_outage:
                return {}
            raise
        network = raw.get("kubernetesNetworkConfig", {})
        cidr = network.get("serviceIpv6Cidr") or network.get("serviceIpv4Cidr")
        authority = raw.get("certificateAuthority", {}).get("data")
        return {name: EksCluster(name, raw["version"], raw.get("endpoint"), authority, cidr)}


def _batches_of(size: int) -> Callable[[Sequence[T]], list[Sequence[T]]]:
    return lambda keys: [keys[start : start + size] for start in range(0, len(keys), size)]
