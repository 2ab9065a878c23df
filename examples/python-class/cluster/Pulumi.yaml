name: cluster
description: Stands in for the project that creates your cluster
runtime: python
