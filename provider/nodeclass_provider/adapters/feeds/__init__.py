"""Where the contents of images are read: release notes, and a builder's package lists."""
