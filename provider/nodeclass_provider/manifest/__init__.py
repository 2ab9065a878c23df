"""From a class and its images to an EC2NodeClass, and what a change to one does to nodes. Pure."""
