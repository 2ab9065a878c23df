"""EKS DescribeCluster."""

import base64

from nodeclass_sandbox.accounts import partition
from nodeclass_sandbox.state import State, digest
from nodeclass_sandbox.wire import AwsError, Call, Document

_CERTIFICATE = b"-----BEGIN CERTIFICATE-----\nc2FuZGJveA==\n-----END CERTIFICATE-----\n"
_NETWORKS = {"ipv4": {"serviceIpv4Cidr": "10.100.0.0/16"}, "ipv6": {"serviceIpv6Cidr": "fd30:1c53:5f8a::/108"}}


def describe_cluster(state: State, call: Call) -> Document:
    name = call.params["name"]
    key = call.account, call.region, name
    cluster = state.clusters.get(key)
    if cluster is None:
        raise AwsError("ResourceNotFoundException", f"No cluster found for name: {name}.", 404)
    return {
        "cluster": {
            "name": name,
            "arn": f"arn:{partition(call.region)}:eks:{call.region}:{call.account}:cluster/{name}",
            "createdAt": cluster.created.timestamp(),
            "status": "ACTIVE",
            "version": cluster.version,
            "platformVersion": "eks.1",
            # A reserved domain, so that no client can end up at somebody's real cluster.
            "endpoint": f"https://{digest(*key, length=32).upper()}.gr7.{call.region}.eks.invalid",
            "certificateAuthority": {"data": base64.b64encode(_CERTIFICATE).decode()},
            "kubernetesNetworkConfig": {"ipFamily": cluster.ip_family, **_NETWORKS[cluster.ip_family]},
            "resourcesVpcConfig": {"clusterSecurityGroupId": f"sg-0{digest(*key)}"},
            "tags": {},
        }
    }
