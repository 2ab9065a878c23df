encryptionsalt: v1:u//miN2n5HA=:v1:Thj4tI6S4fWDPbWf:PEhgU5/BkBrtscNBiaMssFuAT77bVg==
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
        tags:
          team: a
        kubelet:
          maxPods: 110
      keyName: ops
      identityLabels: true
  nodeclass:pins:
    bare:
      format: 1
      release: v20260401
      images:
        amd64: {id: ami-000000000000000a2, name: amazon-eks-node-al2023-x86_64-standard-1.33-v20260401, owner: "602401143452"}
      madeFor:
        selectors: "ssmParameter=/golden"
        region: us-west-2
        kubernetesVersion: "1.33"
    general:
      format: 1
      release: v20260401
      images:
        amd64: {id: ami-000000000000000a2, name: amazon-eks-node-al2023-x86_64-standard-1.33-v20260401, owner: "602401143452"}
      madeFor:
        selectors: "ssmParameter=/golden"
        region: us-west-2
        kubernetesVersion: "1.33"
