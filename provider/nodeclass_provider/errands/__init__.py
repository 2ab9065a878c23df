"""Work that the `nodeclass` command has a stack's own program do, during a preview.

Only the program knows the classes that its code declares, and only it has the stack's credentials and secrets.
"""
