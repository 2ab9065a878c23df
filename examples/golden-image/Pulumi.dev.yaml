config:
  aws:region: us-west-2
  nodeclass:configOnly: true
  nodeclass:clusterName: staging
  nodeclass:manifestDir: manifests
  nodeclass:classes:
    golden:
      spec:
        amiFamily: AL2023
        # Tags do not travel with a shared image, but a shared parameter does. It needs its full ARN.
        amiSelectorTerms:
          - ssmParameter: arn:aws:ssm:us-west-2:111122223333:parameter/golden/eks/amd64:prod
          - ssmParameter: arn:aws:ssm:us-west-2:111122223333:parameter/golden/eks/arm64:prod
        role: KarpenterNodeRole-staging
        subnetSelectorTerms: [{tags: {karpenter.sh/discovery: staging}}]
        securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: staging}}]
        blockDeviceMappings:
          - {deviceName: /dev/xvda, ebs: {volumeSize: 100Gi, volumeType: gp3, encrypted: true}}
      architectures: [amd64, arm64]
