"""What is inside images: release notes and package lists, RPM's ordering, differences and queries."""
