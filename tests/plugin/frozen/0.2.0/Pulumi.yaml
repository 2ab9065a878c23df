name: nodes
runtime: python
