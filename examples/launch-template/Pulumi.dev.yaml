config:
  aws:region: us-west-2
  nodeclass:clusterName: staging
  nodeclass:manifestDir: manifests
  nodeclass:classes:
    general:
      spec:
        amiSelectorTerms: [{alias: al2023@latest}]
        role: KarpenterNodeRole-staging
        subnetSelectorTerms: [{tags: {karpenter.sh/discovery: staging}}]
        securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: staging}}]
      variant: standard
      keyName: ops
      identityLabels: true
