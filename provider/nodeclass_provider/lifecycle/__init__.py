"""What happens to a class over time: pins, promotions, rollbacks, changes and roll-outs."""
