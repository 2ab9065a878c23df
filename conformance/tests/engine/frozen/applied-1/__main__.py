from pulumi_nodeclass import from_config

from_config()
