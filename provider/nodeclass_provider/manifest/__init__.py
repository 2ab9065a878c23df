"""From a class's settings to its manifest, and whether a change of manifest replaces nodes."""
