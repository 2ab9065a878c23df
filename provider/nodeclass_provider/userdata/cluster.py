"""Describes and validates the cluster that a node joins when Karpenter does not write the bootstrap."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from ipaddress import ip_network

from nodeclass_provider.findings import Finding


@dataclass(frozen=True)
class ClusterBootstrap:
    """What a node needs to know to join a cluster."""

    name: str
    endpoint: str
    certificate_authority: str
    """Base64, as EKS returns it."""
    service_cidr: str
    """IPv4 or IPv6."""


_problem = partial(Finding, code="invalid-cluster-details")


def cluster_problems(cluster: ClusterBootstrap) -> Iterator[Finding]:
    """Yield an error for each invalid value.

    One that passes needs no escaping between quotes in shell, TOML, YAML or PowerShell.
    """
    if not re.fullmatch(r"[0-9A-Za-z][\w.-]*", cluster.name, re.ASCII):
        yield _problem(
            "cluster.name",
            f"{cluster.name!r} is not the name of an EKS cluster",
            "Give the cluster's name, not its ARN.",
        )
    if not re.fullmatch(r"https://[\w.:/\[\]-]+", cluster.endpoint, re.ASCII):
        yield _problem(
            "cluster.endpoint",
            f"{cluster.endpoint!r} is not the https:// address of an API server",
            "Give the endpoint that `aws eks describe-cluster` shows.",
        )
    if not re.fullmatch(r"[0-9A-Za-z+/]+={0,2}", cluster.certificate_authority):
        yield _problem(
            "cluster.certificateAuthority",
            "is not one line of base64",
            "Give certificateAuthority.data as EKS returns it, not the PEM text.",
        )
    if not _is_service_cidr(cluster.service_cidr):
        yield _problem(
            "cluster.serviceCidr",
            f"{cluster.service_cidr!r} is not a service range such as 10.100.0.0/16",
            "Give serviceIpv4Cidr or serviceIpv6Cidr, as `aws eks describe-cluster` shows it.",
        )


def _is_service_cidr(text: str) -> bool:
    try:
        return bool(re.fullmatch(r"[0-9A-Fa-f.:]+/[0-9]+", text)) and ip_network(text).num_addresses > 10
    except ValueError:
        return False


def is_ipv6(cluster: ClusterBootstrap) -> bool:
    return ":" in cluster.service_cidr


def dns_address(cluster: ClusterBootstrap) -> str:
    """Return the address of cluster DNS, which on EKS is the tenth of the service range."""
    return str(ip_network(cluster.service_cidr)[10])
