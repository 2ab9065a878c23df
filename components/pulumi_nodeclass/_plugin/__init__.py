"""`pulumi-resource-nodeclass`: the components and their providers, served to programs in any language."""
