"""A cluster's API, through the user's kubeconfig."""
