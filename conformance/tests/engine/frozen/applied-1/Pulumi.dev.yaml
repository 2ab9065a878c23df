encryptionsalt: v1:1uH4NGZoAco=:v1:m4qnPXmq/VdbvcJg:V8SXfSb66+Ak8oqLIjDZD9Dz8pCQaQ==
config:
  aws:region: us-west-2
  nodeclass:kubernetesVersion: '1.33'
  nodeclass:defaults:
    spec:
      role: KarpenterNodeRole
      subnetSelectorTerms:
      - tags:
          karpenter.sh/discovery: test
      securityGroupSelectorTerms:
      - tags:
          karpenter.sh/discovery: test
  nodeclass:classes:
    general:
      spec:
        amiSelectorTerms:
        - id: ami-000000000000000a1
        amiFamily: AL2023
    workers:
      spec:
        amiSelectorTerms:
        - id: ami-000000000000000a1
        amiFamily: AL2023
      metadata:
        name: c00
  nodeclass:applyToCluster: true
