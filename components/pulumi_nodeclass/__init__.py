"""Pulumi resources that choose, pin and review the machine images of EKS nodes."""

from pulumi_nodeclass import _describing
from pulumi_nodeclass._ami_selection import AmiSelection
from pulumi_nodeclass._from_config import from_config
from pulumi_nodeclass._launch_template import NodeLaunchTemplate
from pulumi_nodeclass._manifest_file import ManifestFile
from pulumi_nodeclass._node_class import NodeClass
from pulumi_nodeclass._ssm_alias import SsmAlias

__all__ = ["AmiSelection", "ManifestFile", "NodeClass", "NodeLaunchTemplate", "SsmAlias", "from_config"]

_describing.report_skipped_callbacks()
