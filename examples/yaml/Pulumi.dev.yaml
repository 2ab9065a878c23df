config:
  aws:region: us-west-2
  nodeclass:kubernetesVersion: "1.33"
  nodeclass:manifestDir: manifests
  nodeclass:defaults:
    spec:
      role: KarpenterNodeRole-staging
      subnetSelectorTerms: [{tags: {karpenter.sh/discovery: staging}}]
      securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: staging}}]
  nodeclass:classes:
    general:
      keyName: ops
      identityLabels: true
      spec:
        amiSelectorTerms: [{alias: al2023@latest}]
