"""From what users write, in stack config, code and files, to validated settings."""
