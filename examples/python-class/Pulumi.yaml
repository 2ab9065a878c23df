name: python-class
description: A class declared in Python, with another stack's outputs as inputs
runtime: python
