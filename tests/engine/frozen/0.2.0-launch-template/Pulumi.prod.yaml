config:
  aws:region: us-west-2
  nodeclass:clusterName: prod
  nodeclass:manifestDir: manifests
  nodeclass:classes:
    general:
      spec:
        amiSelectorTerms:
        - alias: al2023@latest
        role: KarpenterNodeRole
        subnetSelectorTerms:
        - tags:
            karpenter.sh/discovery: test
        securityGroupSelectorTerms:
        - tags:
            karpenter.sh/discovery: test
      variant: standard
