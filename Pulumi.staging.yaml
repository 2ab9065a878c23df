# yaml-language-server: $schema=docs/stack-config.schema.json
# Staging floats: each `pulumi up` takes the newest images that qualify.
config:
  aws:region: us-west-2
  nodeclass:configOnly: true
  nodeclass:kubernetesVersion: "1.33"
  nodeclass:manifestDir: manifests/staging
  nodeclass:defaults:
    variant: standard
    spec:
      role: KarpenterNodeRole-staging
      subnetSelectorTerms: [{tags: {karpenter.sh/discovery: staging}}]
      securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: staging}}]
  nodeclass:classes:
    general:
      spec:
        amiSelectorTerms: [{alias: al2023@latest}]
      keyName: ops
      identityLabels: true
      userDataFile: userdata/general.sh
    system:
      spec:
        amiSelectorTerms: [{alias: bottlerocket@latest}]
      architectures: [arm64]
      minimumAge: 7d
