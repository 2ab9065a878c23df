"""What the commands found, judged and laid out as documents. Pure: the clock is passed in."""
