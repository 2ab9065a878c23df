"""The Terraform and OpenTofu front: a provider plugin with two data sources. It imports no Pulumi."""
