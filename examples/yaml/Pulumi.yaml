name: yaml
description: Classes from config and from code, in Pulumi YAML
runtime: yaml

resources:
  # Every class in the stack's config.
  all:
    type: nodeclass:NodeClasses

  # The stack's defaults lie under a class in code too, and it can be pinned.
  gpu:
    type: nodeclass:NodeClass
    properties:
      spec:
        amiSelectorTerms: [{alias: al2023@latest}]
        kubelet: {maxPods: 58}
      variant: nvidia
      architectures: [amd64]

  gpu-pool:
    type: nodeclass:ManifestFile
    properties:
      path: manifests/gpu-pool.yaml
      manifest:
        apiVersion: karpenter.sh/v1
        kind: NodePool
        metadata: {name: gpu}
        spec:
          template:
            spec:
              nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: "${gpu.name}"}
              # Keeps the pool to the instance types that the class's images fit.
              requirements: ${gpu.requirements}

outputs:
  nodeClasses: ${all.classes}
