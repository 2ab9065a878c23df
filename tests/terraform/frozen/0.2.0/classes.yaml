general:
  spec:
    amiSelectorTerms:
    - alias: al2023@latest
    kubelet:
      maxPods: 110
    role: KarpenterNodeRole
    subnetSelectorTerms:
    - tags:
        karpenter.sh/discovery: test
    securityGroupSelectorTerms:
    - tags:
        karpenter.sh/discovery: test
  variant: standard
  keyName: ops
  identityLabels: true
  userDataFile: general.sh
floating:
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
  architectures:
  - arm64
steady:
  spec:
    amiSelectorTerms:
    - ssmParameter: /steady
    amiFamily: AL2023
    tags:
      team: b
    role: KarpenterNodeRole
    subnetSelectorTerms:
    - tags:
        karpenter.sh/discovery: test
    securityGroupSelectorTerms:
    - tags:
        karpenter.sh/discovery: test
