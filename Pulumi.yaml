name: karpenter-nodes
description: The EC2NodeClasses of two clusters, declared in stack config
runtime: python
