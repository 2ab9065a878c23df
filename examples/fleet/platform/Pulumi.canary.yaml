# The pin holds the sandbox's ids. For a real account, run `nodeclass pin --env canary`.
config:
  aws:region: us-west-2
  nodeclass:configOnly: true
  nodeclass:kubernetesVersion: "1.33"
  nodeclass:manifestDir: manifests/canary
  nodeclass:requirePins: true
  nodeclass:classes:
    general:
      variant: standard
      spec:
        amiSelectorTerms: [{alias: al2023@latest}]
        role: KarpenterNodeRole-canary
        subnetSelectorTerms: [{tags: {karpenter.sh/discovery: canary}}]
        securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: canary}}]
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
