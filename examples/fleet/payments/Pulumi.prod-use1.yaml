# The pin holds the sandbox's ids. For a real account, run `nodeclass pin --env pay-use1`.
config:
  aws:region: us-east-1
  nodeclass:kubernetesVersion: "1.33"
  nodeclass:manifestDir: manifests/prod-use1
  nodeclass:requirePins: true
  nodeclass:pins:
    general:
      format: 1
      release: v20260714
      images:
        amd64: {id: ami-001d5bd8e88b0d4eb, name: amazon-eks-node-al2023-x86_64-standard-1.33-v20260714, owner: "602401143452"}
        arm64: {id: ami-0a884e8e549773fef, name: amazon-eks-node-al2023-arm64-standard-1.33-v20260714, owner: "602401143452"}
      madeFor:
        selectors: "alias=al2023@latest"
        region: us-east-1
        kubernetesVersion: "1.33"
