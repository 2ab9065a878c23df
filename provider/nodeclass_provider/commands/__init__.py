"""The `nodeclass` command. Each subcommand is one module, with its options, its work and its report."""
