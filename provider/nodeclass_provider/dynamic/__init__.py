"""Holds the Pulumi dynamic providers.

State stores each provider as its module and class name, so neither may ever move or be renamed, and a provider may
hold no attributes. They run in a process of their own, which gets no stack config and no Pulumi log. The plugin
serves the same resources with them.
"""
