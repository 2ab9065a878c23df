from pulumi_kubernetes.apiextensions import CustomResource

from pulumi_nodeclass import AmiSelection

images = AmiSelection("default", ami_selector_terms=[{"alias": "al2023@latest"}], variant="standard", minimum_age="7d")

# The resource that you have today. Only amiFamily and amiSelectorTerms are new.
CustomResource(
    "default",
    api_version="karpenter.k8s.aws/v1",
    kind="EC2NodeClass",
    metadata={"name": "default"},
    spec={
        "amiFamily": images.ami_family,
        "amiSelectorTerms": images.ami_selector_terms,
        "role": "KarpenterNodeRole-staging",
        "subnetSelectorTerms": [{"tags": {"karpenter.sh/discovery": "staging"}}],
        "securityGroupSelectorTerms": [{"tags": {"karpenter.sh/discovery": "staging"}}],
    },
)
