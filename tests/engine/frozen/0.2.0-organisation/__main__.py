import pulumi

from pulumi_nodeclass import from_config

# A file backend has no organisations. This is what Pulumi Cloud would tell the program.
pulumi.runtime.settings.SETTINGS.organization = "acme"
from_config()
