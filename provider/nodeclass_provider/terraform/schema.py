# mypy: disable-error-code="import-untyped"
"""Lists every attribute that a configuration can set or read. Users' modules rely on these names.

docs/reference/terraform.md is generated from the descriptions, which are Markdown.
"""

from __future__ import annotations

from tf.schema import Attribute, Block, NestedBlock, NestMode, Schema
from tf.types import Bool, List, Map, String

from nodeclass_provider.adapters.terraform.deployment_schema import SCHEMA_VERSION
from nodeclass_provider.terraform.wire import Dynamic, Nested

_TEXT, _TEXTS, _TEXT_MAP, _ANY = String(), List(String()), Map(String()), Dynamic()

_ABOUT_PIN = "The images to keep, usually from `var.pins`. Unset: it reads as a pin of the images chosen."
_PIN = [
    Attribute("pin", _ANY, _ABOUT_PIN, optional=True, computed=True),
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
        Attribute(
            "details",
            _TEXT,
            "The rules for choosing, the region, profile and role, and a digest of each other setting.",
            sensitive=sensitive,
            **needed,
        ),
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
    ],
    description="One role to assume. Chains of roles are not supported.",
)

_ABOUT_PROVIDER = """\
Nothing is inherited from `provider "aws"`. Proxies, a CA bundle and endpoints come from `HTTPS_PROXY`, `AWS_CA_BUNDLE`
and `AWS_ENDPOINT_URL`. A plan obeys the blocks in the `nodeclass.yaml` of its folder or above, or at `NODECLASS_FLEET`.

`validate` checks literal settings without AWS, except for a class that names a file. Notes, such as why an older
release was taken or which check could not run, go to the log: set `TF_LOG=info`.
"""
PROVIDER = Schema(
    [
        Attribute("region", _TEXT, "Default: `AWS_REGION`, or the profile's region.", optional=True),
        Attribute("profile", _TEXT, "A profile in the AWS config files.", optional=True),
        Attribute("allowed_account_ids", _TEXTS, "Any other account is an error.", optional=True),
        Attribute("forbidden_account_ids", _TEXTS, "These accounts are an error.", optional=True),
        Attribute("use_fips_endpoint", Bool(), "Use AWS's FIPS endpoints.", optional=True),
        Attribute("use_dualstack_endpoint", Bool(), "Use AWS's dual-stack endpoints.", optional=True),
        Attribute("sts_region", _TEXT, "The region in which STS is asked.", optional=True),
        Attribute(
            "kubernetes_version",
            _TEXT,
            "Such as `1.33`. An alias needs this or `cluster_name`. This one wins.",
            optional=True,
        ),
        Attribute("cluster_name", _TEXT, "An EKS cluster to ask for its Kubernetes version.", optional=True),
        Attribute(
            "read_ahead",
            _TEXTS,
            "SSM parameters and AMI ids to look up at once, to speed up a plan with many data sources. "
            "Leave out a parameter that the same apply writes. The module needs no list.",
            optional=True,
        ),
    ],
    block_types=[NestedBlock("assume_role", NestMode.Single, _ROLE)],
    description=_ABOUT_PROVIDER,
)

_ABOUT_AMI = """\
The checked images that one selector gives now, for a class or a launch template that is written elsewhere. Give one of
`alias`, `image_id` and `ssm_parameter`, or search by `name`, `tags` and `owner`.

For pins and history, give `record` to a `nodeclass_deployment`. The commands know the images by that block's key, or
else by its name. Use the same for this block, and in `var.pins`.
"""
AMI = Schema(
    [
        Attribute("alias", _TEXT, "An EKS family and release, such as `al2023@latest`.", optional=True),
        Attribute("image_id", _TEXT, "One image.", optional=True),
        Attribute("ssm_parameter", _TEXT, "A parameter's name or ARN, and any `:version` or `:label`.", optional=True),
        Attribute("name", _TEXT, "An image name; `*` and `?` are wildcards.", optional=True),
        Attribute(
            "owner", _TEXT, "Whose images to search: an account id in quotes, `self` or `amazon`.", optional=True
        ),
        Attribute(
            "tags",
            _TEXT_MAP,
            "Tags that the image must have; `*` is any value. Quote numbers, as HCL makes 1.3 of 1.30.",
            optional=True,
        ),
        Attribute(
            "include_deprecated",
            Bool(),
            "Whether a deprecated image may be used. Default: by id or parameter, but not from a search.",
            optional=True,
        ),
        Attribute(
            "architectures",
            _TEXTS,
            "`amd64`, `arm64` or both, which must then have an image. Default: all that have one.",
            optional=True,
        ),
        Attribute("variant", _TEXT, "The one kind of image, such as `standard` or `nvidia`.", optional=True),
        Attribute("minimum_age", _TEXT, "How old an image must be, such as `7d`.", optional=True),
        Attribute("exclude", _TEXTS, "Releases and AMI ids that are never used.", optional=True),
        Attribute("waive", _TEXTS, "The codes of checks to skip.", optional=True),
        *_PIN,
        Attribute("ids", _TEXTS, "One image id for each architecture, amd64 first.", computed=True),
        Attribute("ids_by_architecture", _TEXT_MAP, "The same ids under `amd64` and `arm64`.", computed=True),
        Attribute("release", _TEXT, "The images' release. Null if their names tell none.", computed=True),
        Attribute("family", _TEXT, "The `amiFamily` that fits. Null if their names tell none.", computed=True),
        _record("For a `nodeclass_deployment`.", is_result=True, sensitive=False),
    ],
    description=_ABOUT_AMI,
)

_ABOUT_MANIFEST = """\
One EC2NodeClass with its images resolved, for a delivery of your own. Any unknown value defers it whole to the apply,
and a saved plan is not checked against later blocks. The module has neither limit.

```hcl
data "nodeclass_manifest" "general" {
  name     = "general"
  settings = { spec = { amiSelectorTerms = [{ alias = "al2023@latest" }] } }
  defaults = local.defaults
  pin      = try(var.pins["general"], null)
}
resource "kubectl_manifest" "general" {
  yaml_body        = data.nodeclass_manifest.general.yaml
  sensitive_fields = ["spec.userData", "spec.tags"]
}
resource "nodeclass_deployment" "general" {
  record     = data.nodeclass_manifest.general.record
  depends_on = [kubectl_manifest.general]
}
```

- Terraform does not tell a provider which values are sensitive, so the manifest always is, and errors hide its text.
  For a class with no secret, `nonsensitive(….yaml)` shows the whole diff. State and saved plans hold every value.
- Selectors, the rules for choosing, and the names of the class, its key pair and its files are always shown.
- `userDataFile` and `fromFile` start at the root module, so elsewhere begin them with `${path.module}/`.
- `null` removes a key's default, so beware of `optional()` attributes.
- Terraform turns all text into Unicode NFC, so user data with combining accents differs from Pulumi's.
"""
MANIFEST = Schema(
    [
        Attribute("name", _TEXT, "The class's name, unique in the workspace.", required=True),
        Attribute("settings", _ANY, "The class's settings, as in stack config, in camelCase.", required=True),
        Attribute("defaults", _ANY, "Settings that it inherits. Maps merge; lists replace.", optional=True),
        *_PIN,
        Attribute(
            "file", _TEXT, "The file that `yaml` goes to. A plan warns if rewriting it replaces nodes.", optional=True
        ),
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
    description=_ABOUT_MANIFEST,
)

CHOICE = Schema(
    [
        Attribute("name", _TEXT, "The class's name, unique in the workspace.", required=True),
        Attribute("settings", _ANY, "The class's own settings that choose its images.", required=True),
        Attribute("defaults", _ANY, "The same part of its defaults.", optional=True),
        Attribute("pin", _ANY, "The images to keep.", optional=True),
        Attribute("file", _TEXT, "The file that the class is written to. Reviews compare with it.", optional=True),
        Attribute("choice", _TEXT, "For a `nodeclass_class`.", computed=True, sensitive=True),
        Attribute("file_yaml", _TEXT, "What `file` held. Null if it is missing.", computed=True, sensitive=True),
    ],
    description="Part of the module. It chooses a class's images, so that a saved plan keeps them.",
)

READ_AHEAD = Schema(
    [
        # Neither is a secret, but a plan that defers this data source would print them whole.
        Attribute("terms", _ANY, "Each class's `amiSelectorTerms`, by its name.", required=True, sensitive=True),
        Attribute("pins", _ANY, "Each class's pin, by its name.", optional=True, sensitive=True),
    ],
    description="Part of the module. It starts the look-ups of all classes at once, and has no result.",
)

CLASS = Schema(
    [
        Attribute("name", _TEXT, "The class's name, unique in the workspace.", required=True),
        Attribute(
            "settings", _ANY, "The class's settings, as in stack config, in camelCase.", required=True, sensitive=True
        ),
        Attribute("defaults", _ANY, "Settings that it inherits.", optional=True, sensitive=True),
        Attribute("pin", _ANY, "The images to keep.", optional=True),
        Attribute("require_pin", Bool(), "Make it an error to have no pin.", optional=True),
        Attribute(
            "unused_pins",
            _TEXTS,
            "The pins that no class has. The plan stops if this class was renamed from one.",
            optional=True,
        ),
        Attribute(
            "file", _TEXT, "The file that `yaml` goes to. A plan warns if rewriting it replaces nodes.", optional=True
        ),
        Attribute("show_values", Bool(), "Let errors and warnings quote the settings.", optional=True),
        Attribute(
            "choice",
            _TEXT,
            "The result of a `nodeclass_choice` with the same name, pin and file.",
            required=True,
            sensitive=True,
        ),
        Attribute(
            "planned_at", _TEXT, "Always `plantimestamp()`. Like `choice`, it never causes a change.", required=True
        ),
        Attribute("ids", _TEXTS, "The image ids in the manifest, amd64 first.", computed=True),
        Attribute("release", _TEXT, "The images' release. Null if their names tell none.", computed=True),
        Attribute("manifest", _ANY, "The object, for `kubernetes_manifest`.", computed=True, sensitive=True),
        Attribute("yaml", _TEXT, "The manifest, for `kubectl_manifest` or a file.", computed=True, sensitive=True),
        Attribute("requirements", _ANY, "NodePool requirements that fit the images.", computed=True),
        Attribute("selection", _TEXT, "For `review --plan`, while `record` is unknown.", computed=True, sensitive=True),
        _record("For a `nodeclass_deployment`.", is_result=True, sensitive=True),
    ],
    version=1,
    description="Part of the module. One EC2NodeClass, whose images are planned while other settings are unknown.",
)

FILE = Schema(
    [
        Attribute("filename", _TEXT, "The path, from the root module.", required=True),
        Attribute("content", _TEXT, "A class's `yaml`.", required=True, sensitive=True),
    ],
    version=1,
    description=(
        "Part of the module. It writes a manifest with mode 0600, and in place, so an apply that stops leaves the old "
        "file. It refuses blocked images, and deletes a file only if that holds what it wrote."
    ),
)

_ABOUT_DEPLOYMENT = """\
Records in state which images were delivered, and the ten sets before. The `nodeclass` commands count only this as
deployed. Make it depend on the delivery, so that a failed one records nothing. Destroying it loses the history, so use
a `moved` block when its address changes.

When its record changes, the plan warns if nodes will or may be replaced. It stops a class without a pin from losing an
architecture. What a new one does to a class that already runs, only `nodeclass review` can tell.

- The commands also read the manifest that any other resource holds in state, and name a difference from the record.
  Deliver the manifest unchanged, or the two always differ.
- For a `nodeclass_file`, `local_file` or `local_sensitive_file` they read the file, so run them in a checkout that has
  it. An apply rewrites a file that was edited or removed, which can replace nodes although no setting has changed.
- What a new delivery of a deployed class replaces is unknown to `review`.
"""
DEPLOYMENT = Schema(
    [
        _record("The `record` result of the class that was delivered.", is_result=False, sensitive=True),
        Attribute("deployed_at", _TEXT, "When these images were last deployed, in RFC 3339.", computed=True),
        Attribute(
            "first_deployed_at", _TEXT, "When they were first deployed. It is earlier after a rollback.", computed=True
        ),
        # No secret, but every plan that moves an image would print hundreds of lines of it.
        Attribute("history", _TEXT, "For `nodeclass status --history` and `rollback`.", computed=True, sensitive=True),
    ],
    version=SCHEMA_VERSION,
    description=_ABOUT_DEPLOYMENT,
)
