import pulumi


def remote(kind, name, **arguments):
    return pulumi.ComponentResource(f"nodeclass:index:{kind}", name, arguments, remote=True)


remote("NodeClasses", "all")
spec = {"amiFamily": "AL2023", "amiSelectorTerms": [{"ssmParameter": "/golden"}]}
remote("NodeClass", "coded", spec={**spec, "userData": pulumi.Output.secret("#!/bin/sh\necho sample\n")})
