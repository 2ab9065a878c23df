"""Reads what images contain and are exposed to, from AWS's release notes and advisories, and a builder's lists."""
