"""The Terraform and OpenTofu front: a provider plugin with two data sources and a resource. It imports no Pulumi."""
