import pulumi

from pulumi_nodeclass import AmiSelection, NodeClass, from_config

terms = [{"ssmParameter": "/golden"}]
from_config()
AmiSelection("bare", ami_selector_terms=terms)
NodeClass(
    "coded",
    spec={"amiFamily": "AL2023", "amiSelectorTerms": terms, "userData": pulumi.Output.secret("#!/bin/sh\necho sample\n")},
)
