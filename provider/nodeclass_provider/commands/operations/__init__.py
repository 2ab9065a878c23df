"""One module for each command: it reads through adapters, decides in `core`, and writes."""
