"""Terraform and OpenTofu: their state, their plans, and a workspace as an environment."""
