# Production is pinned: its images move only when a pull request changes nodeclass:pins.
config:
  aws:region: us-west-2
  nodeclass:kubernetesVersion: "1.33"
  nodeclass:manifestDir: manifests/prod
  nodeclass:defaults:
    variant: standard
    spec:
      role: KarpenterNodeRole-prod
      subnetSelectorTerms: [{tags: {karpenter.sh/discovery: prod}}]
      securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: prod}}]
  nodeclass:classes:
    general:
      spec:
        amiSelectorTerms: [{alias: al2023@latest}]
      keyName: ops
      identityLabels: true
      userDataFile: userdata/general.sh
    system:
      spec:
        amiSelectorTerms: [{alias: bottlerocket@latest}]
      architectures: [arm64]
      minimumAge: 7d
