import pulumi

from pulumi_nodeclass import AmiSelection, NodeClass, SsmAlias

config = pulumi.Config()

# An image pipeline would hand over the ids itself. Here each label's build is found by its name.
builds = {
    label: AmiSelection(f"{label}-build", ami_selector_terms=[{"name": config.require(label), "owner": "self"}])
    for label in ("staging", "prod")
}

alias = SsmAlias(
    "worker",
    parameter_name="/images/worker/amd64",
    labels={label: build.image_ids["amd64"] for label, build in builds.items()},
    description="The platform team's EKS worker image",
    tags={"team": "platform"},
)

for label in builds:
    term = {"ssmParameter": pulumi.Output.concat(alias.reference, ":", label)}
    consumer = NodeClass(label, spec={"amiSelectorTerms": [term]})
    pulumi.export(label, consumer.selection.image_ids["amd64"])

pulumi.export("version", alias.version)
