"""The `nodeclass` command: argument parsing and printing, one module for each group of commands."""
