"""Pulumi resources that choose, pin and review the machine images of EKS nodes."""
