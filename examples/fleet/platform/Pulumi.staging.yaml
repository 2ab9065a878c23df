# Staging floats: each `pulumi up` takes the newest release.
config:
  aws:region: us-west-2
  nodeclass:configOnly: true
  nodeclass:kubernetesVersion: "1.33"
  nodeclass:manifestDir: manifests/staging
  nodeclass:classes:
    general:
      variant: standard
      spec:
        amiSelectorTerms: [{alias: al2023@latest}]
        role: KarpenterNodeRole-staging
        subnetSelectorTerms: [{tags: {karpenter.sh/discovery: staging}}]
        securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: staging}}]
