"""Every decision. No I/O but through the protocols in `model`, and the clock is passed in."""
