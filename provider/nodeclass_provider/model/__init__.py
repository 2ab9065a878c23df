"""Validated values that every later step works on. Nothing here does I/O."""
