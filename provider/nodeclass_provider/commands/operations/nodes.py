"""Reading a cluster's claims and classes together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

from nodeclass_provider.adapters.kubernetes.api import ApiError, KubernetesCluster
from nodeclass_provider.cluster.claims import Claim, read_claims
from nodeclass_provider.findings import Finding


def survey(cluster: KubernetesCluster, images: Collection[str] = ()) -> list[Claim]:
    """Every NodeClaim, or those that run one of `images`."""
    try:
        classes = list(cluster.node_classes())
    except ApiError as error:
        # EKS Auto Mode has NodeClaims without this CRD. Where Karpenter is absent, listing the claims says so.
        if error.status != 404:
            raise
        classes = []
    return [claim for claim in read_claims(cluster.node_claims(), classes) if not images or claim.image_id in images]


def doubts(claims: Sequence[Claim]) -> list[Finding]:
    """What keeps running instances from being judged. A claim that is still launching is no cause for a warning."""
    reasons = Counter(claim.why_unknown for claim in claims if claim.image_id and claim.why_unknown)
    return [
        Finding.warning(
            "",
            f"{reason}, so {count:,} of its NodeClaims cannot be judged current or outdated",
            code="claims-not-judged",
            facts={"count": count},
        )
        for reason, count in reasons.items()
    ]
