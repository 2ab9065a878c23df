# mypy: disable-error-code="import-untyped"
"""Lists every attribute that a configuration can set or read. Users' modules rely on these names."""

from __future__ import annotations

from tf.schema import Attribute, Block, NestedBlock, NestMode, Schema
from tf.types import Bool, List, Map, String

from nodeclass_provider.adapters.terraform.deployment_schema import SCHEMA_VERSION
from nodeclass_provider.terraform.wire import Dynamic, Nested

_TEXT, _TEXTS, _TEXT_MAP, _ANY = String(), List(String()), Map(String()), Dynamic()

_PIN = [
    Attribute("pin", _ANY, "Set: the images to keep. Unset: a pin of those chosen.", optional=True, computed=True),
    Attribute("require_pin", Bool(), "Make it an error to have no pin.", optional=True),
]


def _record(description: str, *, is_result: bool, sensitive: bool) -> Nested:
    """Return the `record` attribute.

    A class's `details` are sensitive: they have digests of its settings, from which a short secret could be guessed.
    """
    needed = {"computed": True} if is_result else {"required": True}
    may_be_null = needed if is_result else {"optional": True}
    parts = [
        Attribute("name", _TEXT, "The class's name. Null for a `nodeclass_ami`.", **may_be_null),
        Attribute("release", _TEXT, "The images' release. Null if their names tell none.", **may_be_null),
        Attribute("ids", _TEXTS, "The image ids, amd64 first.", **needed),
        Attribute("details", _TEXT, "For the provider and the `nodeclass` commands.", sensitive=sensitive, **needed),
    ]
    return Nested("record", parts, description, **needed)


_ROLE = Block(
    [
        Attribute("role_arn", _TEXT, "The role to assume.", required=True),
        Attribute("session_name", _TEXT, "The session's name in CloudTrail.", optional=True),
        Attribute("external_id", _TEXT, "The external id that the role asks for.", optional=True),
        Attribute("duration", _TEXT, "How long the session lasts, such as `1h`.", optional=True),
        Attribute("policy", _TEXT, "A session policy, as JSON.", optional=True),
        Attribute("policy_arns", _TEXTS, "Managed policies that narrow the session.", optional=True),
    ]
)

PROVIDER = Schema(
    [
        Attribute("region", _TEXT, "Unset: `AWS_REGION`, or the profile's region.", optional=True),
        Attribute("profile", _TEXT, "A profile in the AWS config files.", optional=True),
        Attribute("allowed_account_ids", _TEXTS, "Any other account is an error.", optional=True),
        Attribute("forbidden_account_ids", _TEXTS, "These accounts are an error.", optional=True),
        Attribute("use_fips_endpoint", Bool(), "Use AWS's FIPS endpoints.", optional=True),
        Attribute("use_dualstack_endpoint", Bool(), "Use AWS's dual-stack endpoints.", optional=True),
        Attribute("sts_region", _TEXT, "The region in which STS is asked.", optional=True),
        Attribute("kubernetes_version", _TEXT, "The cluster's minor version. Wins over `cluster_name`.", optional=True),
        Attribute("cluster_name", _TEXT, "An EKS cluster to ask for its version.", optional=True),
        Attribute("read_ahead", _TEXTS, "SSM parameters and AMI ids to look up all at once.", optional=True),
    ],
    block_types=[NestedBlock("assume_role", NestMode.Single, _ROLE)],
)

AMI = Schema(
    [
        Attribute("alias", _TEXT, "An EKS family and release, such as `al2023@latest`.", optional=True),
        Attribute("image_id", _TEXT, "One image.", optional=True),
        Attribute("ssm_parameter", _TEXT, "A parameter's name or ARN, and any `:version` or `:label`.", optional=True),
        Attribute("name", _TEXT, "An image name; `*` and `?` are wildcards.", optional=True),
        Attribute("owner", _TEXT, "Whose images to search: an account id, `self` or `amazon`.", optional=True),
        Attribute("tags", _TEXT_MAP, "Tags that the image must have; `*` is any value.", optional=True),
        Attribute("include_deprecated", Bool(), "Unset: allowed by exact reference, not by search.", optional=True),
        Attribute("architectures", _TEXTS, "Those that must resolve. Unset: all on offer.", optional=True),
        Attribute("variant", _TEXT, "The one kind of image, such as `standard` or `nvidia`.", optional=True),
        Attribute("minimum_age", _TEXT, "How old an image must be, such as `7d`.", optional=True),
        Attribute("exclude", _TEXTS, "Releases and AMI ids that are never used.", optional=True),
        Attribute("waive", _TEXTS, "Checks that do not apply here.", optional=True),
        *_PIN,
        Attribute("ids", _TEXTS, "One image id for each architecture, amd64 first.", computed=True),
        Attribute("ids_by_architecture", _TEXT_MAP, "The same ids under `amd64` and `arm64`.", computed=True),
        Attribute("release", _TEXT, "The images' release. Null if their names tell none.", computed=True),
        Attribute("family", _TEXT, "The `amiFamily` that fits. Null if their names tell none.", computed=True),
        _record("For a `nodeclass_deployment`.", is_result=True, sensitive=False),
    ],
    description="The images that one selector gives now.",
)

MANIFEST = Schema(
    [
        Attribute("name", _TEXT, "The class's name.", required=True),
        Attribute("settings", _ANY, "The class, as under `nodeclass:classes` in stack config.", required=True),
        Attribute("defaults", _ANY, "Settings that lie under it. Maps merge; lists replace.", optional=True),
        *_PIN,
        Attribute("file", _TEXT, "The file that `yaml` is written to. Plans compare with it.", optional=True),
        Attribute("show_values", Bool(), "Let errors and warnings quote the settings.", optional=True),
        Attribute("ids", _TEXTS, "The image ids in the manifest, amd64 first.", computed=True),
        Attribute("release", _TEXT, "The images' release. Null if their names tell none.", computed=True),
        # Sensitive whatever the settings are: Terraform keeps from a provider which of them it was given as such.
        Attribute("yaml", _TEXT, "The manifest, for `kubectl_manifest` or a file.", computed=True, sensitive=True),
        Attribute(
            "json",
            _TEXT,
            "The manifest, for `kubernetes_manifest` through `jsondecode`.",
            computed=True,
            sensitive=True,
        ),
        Attribute("file_yaml", _TEXT, "What `file` held. Null if it is missing.", computed=True, sensitive=True),
        Attribute("requirements", _ANY, "NodePool requirements that fit the images.", computed=True),
        _record("For a `nodeclass_deployment`.", is_result=True, sensitive=True),
    ],
    description="One EC2NodeClass with its images resolved.",
)

CHOICE = Schema(
    [
        Attribute("name", _TEXT, "The class's name.", required=True),
        Attribute("settings", _ANY, "The class's own settings that choose its images.", required=True),
        Attribute("defaults", _ANY, "The same part of its defaults.", optional=True),
        Attribute("pin", _ANY, "The images to keep.", optional=True),
        Attribute("file", _TEXT, "The file that the class is written to. Reviews compare with it.", optional=True),
        Attribute("choice", _TEXT, "For a `nodeclass_class`.", computed=True, sensitive=True),
        Attribute("file_yaml", _TEXT, "What `file` held. Null if it is missing.", computed=True, sensitive=True),
    ],
    description="Chooses a class's images, so that a saved plan keeps them.",
)

READ_AHEAD = Schema(
    [
        # Neither is a secret, but a plan that defers this data source would print them whole.
        Attribute("terms", _ANY, "Each class's `amiSelectorTerms`, by its name.", required=True, sensitive=True),
        Attribute("pins", _ANY, "Each class's pin, by its name.", optional=True, sensitive=True),
    ],
    description="Starts the look-ups of many classes at once. It has no result, and only makes a plan faster.",
)

CLASS = Schema(
    [
        Attribute("name", _TEXT, "The class's name.", required=True),
        Attribute("settings", _ANY, "The class, as in stack config.", required=True, sensitive=True),
        Attribute("defaults", _ANY, "Settings that lie under it.", optional=True, sensitive=True),
        Attribute("pin", _ANY, "The images to keep.", optional=True),
        Attribute("require_pin", Bool(), "Make it an error to have no pin.", optional=True),
        Attribute("unused_pins", _TEXTS, "The names of the pins that no class has.", optional=True),
        Attribute("file", _TEXT, "The file that `yaml` is written to. Plans compare with it.", optional=True),
        Attribute("show_values", Bool(), "Let errors and warnings quote the settings.", optional=True),
        Attribute("choice", _TEXT, "The result of the class's `nodeclass_choice`.", required=True, sensitive=True),
        Attribute("planned_at", _TEXT, "Always `plantimestamp()`. It tells an apply its plan.", required=True),
        Attribute("ids", _TEXTS, "The image ids in the manifest, amd64 first.", computed=True),
        Attribute("release", _TEXT, "The images' release. Null if their names tell none.", computed=True),
        Attribute("manifest", _ANY, "The object, for `kubernetes_manifest`.", computed=True, sensitive=True),
        Attribute("yaml", _TEXT, "The manifest, for `kubectl_manifest` or a file.", computed=True, sensitive=True),
        Attribute("requirements", _ANY, "NodePool requirements that fit the images.", computed=True),
        Attribute("selection", _TEXT, "For `review --plan`, while `record` is unknown.", computed=True, sensitive=True),
        _record("For a `nodeclass_deployment`.", is_result=True, sensitive=True),
    ],
    version=1,
    description="One EC2NodeClass, whose images are in the plan although other settings are unknown.",
)

FILE = Schema(
    [
        Attribute("filename", _TEXT, "The path, from the root module.", required=True),
        Attribute("content", _TEXT, "A class's `yaml`.", required=True, sensitive=True),
    ],
    version=1,
    description="A manifest's file, which only its owner may read. A change rewrites it in place.",
)

DEPLOYMENT = Schema(
    [
        _record("The `record` result of the data source that was delivered.", is_result=False, sensitive=True),
        Attribute("deployed_at", _TEXT, "When these images were deployed, in RFC 3339.", computed=True),
        Attribute("first_deployed_at", _TEXT, "Earlier than `deployed_at` after a rollback.", computed=True),
        # No secret, but every plan that moves an image would print hundreds of lines of it.
        Attribute("history", _TEXT, "For `nodeclass status --history` and `rollback`.", computed=True, sensitive=True),
    ],
    version=SCHEMA_VERSION,
    description="What was delivered, and the ten sets of images before. Make it depend on the delivery.",
)
