import pulumi

from pulumi_nodeclass import NodeClass

discovered = [{"tags": {"karpenter.sh/discovery": f"payments-{pulumi.get_stack()}"}}]

NodeClass(
    "general",  # Waves match classes by name.
    spec={
        "amiSelectorTerms": [{"alias": "al2023@latest"}],
        "role": "KarpenterNodeRole-payments",
        "subnetSelectorTerms": discovered,
        "securityGroupSelectorTerms": discovered,
    },
    variant="standard",
)
