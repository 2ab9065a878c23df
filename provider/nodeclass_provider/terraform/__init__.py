"""The Terraform and OpenTofu front: a provider plugin with data sources and resources. It imports no Pulumi."""
