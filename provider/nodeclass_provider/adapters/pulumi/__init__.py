"""Reads a Pulumi project from outside its program: its files, its state and its previews."""
