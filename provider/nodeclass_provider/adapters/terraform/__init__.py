"""Reads the state and plans of Terraform and OpenTofu, and presents a workspace as an environment."""
