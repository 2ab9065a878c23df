"""Generators of the schemas and the reference pages. Users do not install them."""
