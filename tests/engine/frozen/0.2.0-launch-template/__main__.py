from pulumi_nodeclass import NodeLaunchTemplate, from_config

classes = from_config()
NodeLaunchTemplate(
    "shared",
    images=classes["general"],
    architecture="arm64",
    key_name="ops",
    identity_labels=True,
    user_data="#!/bin/sh\necho sample\n",
    tags={"team": "platform"},
    template_args={"instance_type": "m7g.large"},
)
NodeLaunchTemplate("own", ami_selector_terms=[{"alias": "al2023@latest"}], architecture="amd64", variant="standard")
