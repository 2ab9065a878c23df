"""All I/O: AWS, Kubernetes, Pulumi, git and users' files."""
