import pulumi

from pulumi_nodeclass import NodeLaunchTemplate, from_config

classes = from_config()

# For the node group that Karpenter itself runs on. Pinning `general` pins these nodes too.
system = NodeLaunchTemplate(
    "system",
    images=classes["general"],
    architecture="arm64",
    key_name="ops",
    identity_labels=True,
    tags={"team": "platform"},
    template_args={
        "instance_type": "m7g.large",
        "block_device_mappings": [
            {"device_name": "/dev/xvda", "ebs": {"volume_size": 40, "volume_type": "gp3", "encrypted": "true"}}
        ],
    },
)

template = system.launch_template
pulumi.export("launchTemplate", {"id": template.id, "version": template.latest_version})
