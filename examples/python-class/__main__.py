import pulumi

from pulumi_nodeclass import NodeClass

cluster = pulumi.StackReference(f"{pulumi.get_organization()}/cluster/{pulumi.get_stack()}")
cluster_name = cluster.require_output("name")
discovered = [{"tags": {"karpenter.sh/discovery": cluster_name}}]

general = NodeClass(
    "general",
    cluster_name=cluster_name,  # EKS is asked for the Kubernetes version
    spec={
        "amiSelectorTerms": [{"alias": "al2023@latest"}],
        "role": cluster.require_output("nodeRole"),
        "subnetSelectorTerms": discovered,
        "securityGroupSelectorTerms": discovered,
    },
    variant="standard",
    minimum_age="7d",
    key_name="ops",
    identity_labels=True,
    manifest_dir="manifests",
)

pulumi.export("release", general.selection.release)
pulumi.export("imageIds", general.selection.image_ids)
