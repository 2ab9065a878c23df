"""Builds a class's manifest from its settings, and tells whether a change of manifest replaces nodes."""
