"""A local AWS account and toolchain for trying and testing pulumi-nodeclass."""
