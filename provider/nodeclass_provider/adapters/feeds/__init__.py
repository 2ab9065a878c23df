"""Reads what images contain, from AWS's release notes and from a builder's package lists."""
