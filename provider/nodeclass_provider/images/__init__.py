"""Chooses images from selectors or a pin. It does no I/O: AWS is behind `Catalogue`, and the time is passed in."""
