name: launch-template
description: A launch template for a managed node group, with the same image as Karpenter's nodes
runtime: python
