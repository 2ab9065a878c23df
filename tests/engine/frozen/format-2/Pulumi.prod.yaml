encryptionsalt: v1:5a6ZsnpaOIA=:v1:p7rZHxAT08YyKv7/:xTD/Hr7N8ArgvWJyGFNdfhQtBaNEjQ==
config:
  aws:region: us-west-2
  nodeclass:allowPlaintextSecrets: "true"
  nodeclass:classes:
    floating:
      architectures:
        - arm64
      spec:
        amiSelectorTerms:
          - alias: al2023@latest
        tags:
          token:
            secure: v1:VFvMryAdHQX1/49d:KX3Q9LCSj6hI9uo7wUPq7piUP5DRVzJUa/MbjA==
      variant: standard
    general:
      identityLabels: true
      keyName: ops
      spec:
        amiSelectorTerms:
          - alias: al2023@latest
        kubelet:
          maxPods: 110
      userDataFile: general.sh
      variant: standard
    steady:
      spec:
        amiFamily: AL2023
        amiSelectorTerms:
          - ssmParameter: /steady
        tags:
          team: b
  nodeclass:defaults:
    spec:
      role: KarpenterNodeRole
      securityGroupSelectorTerms:
        - tags:
            karpenter.sh/discovery: test
      subnetSelectorTerms:
        - tags:
            karpenter.sh/discovery: test
  nodeclass:kubernetesVersion: '1.33'
  nodeclass:manifestDir: manifests/prod
  nodeclass:pins:
    general:
      format: 1
      release: v20260501
      images:
        amd64: {id: ami-0000000020260501a, name: amazon-eks-node-al2023-x86_64-standard-1.33-v20260501, owner: "602401143452"}
        arm64: {id: ami-0000000020260501b, name: amazon-eks-node-al2023-arm64-standard-1.33-v20260501, owner: "602401143452"}
      madeFor:
        selectors: "alias=al2023@latest"
        region: us-west-2
        kubernetesVersion: "1.33"
