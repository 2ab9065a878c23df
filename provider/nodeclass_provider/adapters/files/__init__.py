"""Reading the files that users write, and changing them without losing anything."""
