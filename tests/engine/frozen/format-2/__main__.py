import pulumi

from pulumi_nodeclass import AmiSelection, NodeClass, from_config

terms = [{"ssmParameter": "/golden"}]
from_config()
pulumi.export("history", AmiSelection("bare", ami_selector_terms=terms).history)
NodeClass(
    "coded",
    spec={"amiFamily": "AL2023", "amiSelectorTerms": terms, "userData": pulumi.Output.secret("#!/bin/sh\necho sample\n")},
)
