"""Reaches a cluster's API through the user's kubeconfig, and saves snapshots of it."""
