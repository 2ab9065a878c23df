import pulumi


def remote(kind, name, **arguments):
    return pulumi.ComponentResource(f"nodeclass:index:{kind}", name, arguments, remote=True)


terms = [{"ssmParameter": "/golden"}]
remote("NodeClasses", "all")
remote("AmiSelection", "bare", amiSelectorTerms=terms)
remote(
    "NodeClass",
    "coded",
    spec={"amiFamily": "AL2023", "amiSelectorTerms": terms, "userData": pulumi.Output.secret("#!/bin/sh\necho sample\n")},
)
