"""Pulumi resources that choose, pin and review the machine images of EKS nodes.

Any argument but `name`, `opts` and `apply_to_cluster` may be an Output, at any depth. If one that decides the images is
unknown in a preview, the images are unknown too. A secret argument makes the manifest secret, and leaves the images
readable. So does a `secure:` value in config, for the classes that have or inherit it.

Classes are checked together: if one has a mistake, none is delivered, and all mistakes are listed. A mistake that shows
only once an Output has arrived stops only its own class, as does a failed delivery. So does a mistake in a class that
is declared in an `apply`, or after a blocking call such as `aws.get_region()`.

Images are looked up with boto3, which cannot read an `aws.Provider`. If a resource has one, repeat its `region`, and
its `profile` or `assume_role`. Pass `assume_role=[]` if it uses the environment's credentials.

A few checks run `pulumi stack export`. Where that fails, as it can under the Automation API, set `architectures` and
remove any pin that has no class.
"""

from pulumi_nodeclass import _describing
from pulumi_nodeclass._ami_selection import AmiSelection
from pulumi_nodeclass._from_config import from_config
from pulumi_nodeclass._launch_template import NodeLaunchTemplate
from pulumi_nodeclass._manifest_file import ManifestFile
from pulumi_nodeclass._node_class import NodeClass
from pulumi_nodeclass._ssm_alias import SsmAlias

__all__ = ["AmiSelection", "ManifestFile", "NodeClass", "NodeLaunchTemplate", "SsmAlias", "from_config"]

_describing.report_skipped_callbacks()
