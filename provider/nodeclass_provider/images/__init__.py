"""From selectors or a pin to images. Pure: AWS sits behind the catalogue protocol, and the clock is passed in."""
