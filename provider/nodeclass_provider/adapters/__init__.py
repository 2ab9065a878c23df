"""Does all I/O: with AWS, Kubernetes, Pulumi, Terraform, git, release notes and users' files."""
