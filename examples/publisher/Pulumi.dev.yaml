config:
  aws:region: us-west-2
  publisher:staging: worker-x86_64-2
  publisher:prod: worker-x86_64-2
  nodeclass:kubernetesVersion: "1.33"
  nodeclass:manifestDir: manifests
  nodeclass:defaults:
    spec:
      amiFamily: AL2023
      role: KarpenterNodeRole-dev
      subnetSelectorTerms: [{tags: {karpenter.sh/discovery: dev}}]
      securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: dev}}]
