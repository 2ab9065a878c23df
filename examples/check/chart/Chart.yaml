apiVersion: v2
name: nodes
version: 0.1.0
