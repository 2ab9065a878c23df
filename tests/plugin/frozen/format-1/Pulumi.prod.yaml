encryptionsalt: v1:ktFEaQMIZb0=:v1:2PrsDSvB7bBPeVCm:uhEWji0GlUK3M/82815pUo/MHXpWvw==
config:
  aws:region: us-west-2
  nodeclass:kubernetesVersion: '1.33'
  nodeclass:manifestDir: manifests/prod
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
        - ssmParameter: /golden
        amiFamily: AL2023
      keyName: ops
  nodeclass:allowPlaintextSecrets: true
  nodeclass:pins:
    general:
      format: 1
      release: v20260401
      images:
        amd64: {id: ami-000000000000000a2, name: amazon-eks-node-al2023-x86_64-standard-1.33-v20260401, owner: "602401143452"}
      madeFor:
        selectors: "ssmParameter=/golden"
        region: us-west-2
        kubernetesVersion: "1.33"
