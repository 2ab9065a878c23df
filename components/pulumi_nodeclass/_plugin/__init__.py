"""Serves the components and their providers to programs in any language, as `pulumi-resource-nodeclass`."""
