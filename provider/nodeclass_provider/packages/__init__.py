"""Reads which packages an image has, from release notes and package lists, and compares and queries them."""
