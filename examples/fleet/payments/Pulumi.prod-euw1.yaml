# The pin holds the sandbox's ids. For a real account, run `nodeclass pin --env pay-euw1`.
config:
  aws:region: eu-west-1
  nodeclass:kubernetesVersion: "1.33"
  nodeclass:manifestDir: manifests/prod-euw1
  nodeclass:requirePins: true
  nodeclass:pins:
    general:
      format: 1
      release: v20260714
      images:
        amd64: {id: ami-092e30372d464cddb, name: amazon-eks-node-al2023-x86_64-standard-1.33-v20260714, owner: "602401143452"}
        arm64: {id: ami-0849433a2043ce22b, name: amazon-eks-node-al2023-arm64-standard-1.33-v20260714, owner: "602401143452"}
      madeFor:
        selectors: "alias=al2023@latest"
        region: eu-west-1
        kubernetesVersion: "1.33"
