config:
  aws:region: us-west-2
  nodeclass:kubernetesVersion: "1.33"
  nodeclass:manifestDir: manifests
  nodeclass:defaults:
    spec:
      amiSelectorTerms: [{alias: al2023@latest}]
      role: KarpenterNodeRole-staging
      subnetSelectorTerms: [{tags: {karpenter.sh/discovery: staging}}]
      securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: staging}}]
  # Given ids, Karpenter tells images apart by architecture alone. So each variant has a class of its own.
  nodeclass:classes:
    cpu:
      variant: standard
    gpu:
      variant: nvidia
      architectures: [amd64]
      spec:
        blockDeviceMappings:
          - {deviceName: /dev/xvda, ebs: {volumeSize: 200Gi, volumeType: gp3, encrypted: true}}
