import pulumi

from pulumi_nodeclass import AmiSelection, NodeClass, SsmAlias

config = pulumi.Config()

# An image pipeline would hand over the id itself. Here the build is found by its name.
build = AmiSelection("build", ami_selector_terms=[{"name": config.require("build"), "owner": "self"}])

alias = SsmAlias(
    "worker",
    parameter_name="/images/worker/amd64",
    image_id=build.image_ids["amd64"],
    labels=config.require_object("labels"),
    description="The platform team's EKS worker image",
    tags={"team": "platform"},
)

for label in ("staging", "prod"):
    term = {"ssmParameter": pulumi.Output.concat(alias.reference, ":", label)}
    consumer = NodeClass(label, spec={"amiSelectorTerms": [term]})
    pulumi.export(label, consumer.selection.image_ids["amd64"])

pulumi.export("version", alias.version)
