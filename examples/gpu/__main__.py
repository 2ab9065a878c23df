from pulumi_nodeclass import ManifestFile, from_config

for name, node_class in from_config().items():
    template = {
        "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": node_class.name},
        # Keeps the pool to the instance types that the class's images fit.
        "requirements": node_class.selection.requirements,
    }
    pool = {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": name},
        "spec": {"template": {"spec": template}},
    }
    ManifestFile(f"{name}-pool", path=f"manifests/{name}-pool.yaml", manifest=pool)
