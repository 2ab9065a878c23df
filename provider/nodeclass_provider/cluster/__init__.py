"""What a running cluster says about its nodes. It needs a kubeconfig and no AWS permission."""
