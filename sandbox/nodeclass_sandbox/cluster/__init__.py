"""A real Kubernetes API server with a stand-in for Karpenter behind it, to show and test roll-outs."""
