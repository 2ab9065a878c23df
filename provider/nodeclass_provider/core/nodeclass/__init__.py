"""From a class's settings and images to its user data and manifest."""
