"""What users write: the settings of a class and of a stack, their layers, and the fleet file."""
