"""Reads the files that users write, and changes them without losing anything."""
