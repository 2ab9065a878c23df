// `pulumi package add nodeclass` makes this package.
import * as nodeclass from "@pulumi/nodeclass";

// Every class in the stack's config.
export const nodeClasses = new nodeclass.NodeClasses("all").classes;

// The stack's defaults lie under a class in code too, and it can be pinned.
const gpu = new nodeclass.NodeClass("gpu", {
  spec: { amiSelectorTerms: [{ alias: "al2023@latest" }], kubelet: { maxPods: 58 } },
  variant: "nvidia",
  architectures: ["amd64"],
});

const template = {
  nodeClassRef: { group: "karpenter.k8s.aws", kind: "EC2NodeClass", name: gpu.name },
  // Keeps the pool to the instance types that the class's images fit.
  requirements: gpu.requirements,
};

new nodeclass.ManifestFile("gpu-pool", {
  path: "manifests/gpu-pool.yaml",
  manifest: {
    apiVersion: "karpenter.sh/v1",
    kind: "NodePool",
    metadata: { name: "gpu" },
    spec: { template: { spec: template } },
  },
});
