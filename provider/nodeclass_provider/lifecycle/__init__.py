"""Decides what happens to a class over time: pins, promotions, rollbacks, blocks, reviews and status."""
