# yaml-language-server: $schema=docs/stack-config.schema.json
# Production is pinned: its images move only when a pull request changes nodeclass:pins.
# These pins hold the sandbox's ids. For a real account, run `nodeclass pin --stack prod`.
config:
  aws:region: us-west-2
  nodeclass:configOnly: true
  nodeclass:kubernetesVersion: "1.33"
  nodeclass:manifestDir: manifests/prod
  nodeclass:requirePins: true
  nodeclass:defaults:
    variant: standard
    spec:
      role: KarpenterNodeRole-prod
      subnetSelectorTerms: [{tags: {karpenter.sh/discovery: prod}}]
      securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: prod}}]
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
  nodeclass:pins:
    general:
      format: 1
      release: v20260714
      images:
        amd64: {id: ami-04b5e8d5b3760b685, name: amazon-eks-node-al2023-x86_64-standard-1.33-v20260714, owner: "602401143452"}
        arm64: {id: ami-03cd45919757431b0, name: amazon-eks-node-al2023-arm64-standard-1.33-v20260714, owner: "602401143452"}
      madeFor:
        selectors: "alias=al2023@latest"
        region: us-west-2
        kubernetesVersion: "1.33"
    system:
      format: 1
      release: v1.46.0
      images:
        arm64: {id: ami-006c43cb255ff1603, name: bottlerocket-aws-k8s-1.33-aarch64-v1.46.0-52f371b1, owner: "651937483462"}
      madeFor:
        selectors: "alias=bottlerocket@latest; architectures=arm64"
        region: us-west-2
        kubernetesVersion: "1.33"
