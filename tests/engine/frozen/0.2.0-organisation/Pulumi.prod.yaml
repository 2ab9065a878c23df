encryptionsalt: v1:TDXi/zcqjLk=:v1:3e51fZ60hbZWkfcd:6qBoZaHClhkaoW+45zmpNdcjkJZh2w==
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
