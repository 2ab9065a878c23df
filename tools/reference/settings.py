"""The page of settings, from the docstrings of the models' fields, the drift rules and the limits in the code."""

from __future__ import annotations

from collections import defaultdict
from datetime import timedelta
from typing import get_args

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from nodeclass_provider.adapters.aws.connection import CALLS_AT_ONCE, RetryPolicy
from nodeclass_provider.adapters.feeds import advisories, download
from nodeclass_provider.adapters.files import manifest_inputs, text, yaml_tree
from nodeclass_provider.adapters.kubernetes import api, snapshot
from nodeclass_provider.adapters.pulumi.aws_access import NOT_FOLLOWED, STATIC_KEYS
from nodeclass_provider.adapters.pulumi.config import NAMESPACE
from nodeclass_provider.adapters.pulumi.stack_file import ENVIRONMENT_LIMIT
from nodeclass_provider.codes import CODES
from nodeclass_provider.commands.check import MAX_CLASSES
from nodeclass_provider.manifest.drift import node_settings, settings_changes
from nodeclass_provider.settings.access import Access
from nodeclass_provider.settings.blocks import Block
from nodeclass_provider.settings.classes import ClassSettings, IdentityLabels, StackSettings
from nodeclass_provider.settings.families import FAMILIES, WITHDRAWN, Family
from nodeclass_provider.settings.fleet import EnvironmentEntry, Fleet, Wave
from nodeclass_provider.settings.scalars import ARCHITECTURES, LONGEST_NAME
from nodeclass_provider.settings.spec import MOST_TERMS, Spec
from nodeclass_provider.settings.terms import MOST_TERM_TAGS, PLACEHOLDERS, Term
from nodeclass_provider.settings.validation import descriptions_of, keys_of
from nodeclass_provider.settings.waivers import WHEN_WAIVED, CheckName
from nodeclass_provider.stored.pins import MadeFor, Pin
from nodeclass_provider.stored.turns import EARLIER_SETS_KEPT, TURNS_KEPT_FOR
from nodeclass_provider.userdata.limits import KARPENTER_LEAST
from nodeclass_provider.userdata.limits import MAX_BYTES as MAX_USER_DATA_BYTES
from tools.reference._markdown import blocks, code, contents, table

_MIB = 2**20

_STACK = """\
## A stack

These keys go under `config` in `Pulumi.STACK.yaml`, or in `Pulumi.yaml` for every stack that does not set them. For
checks in an editor, copy [stack-config.schema.json](../stack-config.schema.json) into your project, and start the
file with `# yaml-language-server: $schema=stack-config.schema.json`.

Paths start in the folder in which Pulumi runs the program, and `~` is your home folder. A duration is written `7d`,
`1w`, `168h` or `1d12h`. Put quotes around text that YAML would read as a number, such as the account `"012345678901"`.
"""

_CLASS = """\
## A class

A class needs `spec` or `fromFile`. [Python](python.md) takes the same settings in snake_case.

It is built from `nodeclass:defaults`, then its `fromFile`, then its own keys. Maps merge, lists replace, and `null`
drops an inherited value. `exclude` is the one list that adds to the defaults'. `role` and `instanceProfile` replace
each other, as do `userDataFile` and `spec.userData`.
"""

_TERMS = f"""\
## Selector terms

The terms in `spec.amiSelectorTerms` are ORed. `alias`, `id` and `ssmParameter` each stand alone in a term, and it is an
error if one gives no image. `name`, `owner` and `tags` combine into a search. Without an alias, `spec.amiFamily` is
required.

In `name`, `ssmParameter` and tag values, these placeholders are filled in for each stack:
{code(*(f"{{{name}}}" for name in PLACEHOLDERS))}.
"""

_CHOICE = f"""\
For each architecture, the available image that wins is a current one before a deprecated one, then the newest, then
the one with the greatest name.

`@latest` is the release that AWS recommends. It and searches skip the releases that AWS withdrew:
{", ".join(sorted(WITHDRAWN))}.
"""

_CHECKS = """\
## Checks

These run in every preview, and find what would otherwise fail when a node launches. `waive` takes their codes. Most
go by the image's name, as EC2 has no field for its family or Kubernetes version. The name of your own image gives its
version after `eks`, `k8s`, `kubernetes`, `al2023`, `al2` or `ubuntu`, as in `eks-1.33`.
"""

_USER_DATA = """\
## User data

Without `keyName` and `identityLabels`, `spec.userData` is checked and passed on byte for byte. With either:

| You wrote | The manifest has |
|---|---|
| A script, cloud-config or NodeConfig | Multipart MIME: our scripts, then your text as a part of its own |
| Multipart MIME | Our scripts, then your parts in their order, under a new boundary |
| TOML | Your text, then our tables. If you have one of those, every key is written anew, without comments |
| PowerShell | Your text, then our blocks |

Our scripts from an earlier manifest are recognized and replaced. The checks read a script line by line, so they miss a
command that is computed or fetched. Their messages never quote a value or a command, which may be secret.
"""

_DEPLOY_BRANCH = """\
## A deploy branch

With `nodeclass:deployBranch`, commands read a class's deployments from its manifest's history, and not from state. The
remote's branch counts, if there is one. **Only `rollback`, `block` and `rollout` fetch it.** Before any other
command, run `git fetch`. A class without a manifest, and an `AmiSelection` on its own, still go by state.

| The change reached the branch by | Its soak counts from |
|---|---|
| A merge commit | That commit |
| A squash with its usual subject | That commit |
| Anything else, such as a rebase or a push | When this clone first saw it, or the next merge if that was earlier |

The usual subjects are `… (#12)`, `… (!12)`, `… (pull request #12)`, `Merged PR 12…` and `Squashed commit of…`. Such a
commit that was made on another branch, and fast-forwarded later, counts from too early. A soak ends at the last fetch.

A revert or an edit by hand counts as a deployment. Images that a pull request replaced before its merge do not. The
history follows a project or a `manifestDir` that moves. In a shallow clone, `rollback` goes by the owner file, and
`promote` stops.

The owner file holds what the manifest cannot, and no secret. In a conflict, take the deploy branch's files, and run the
command again.

| Key of the owner file | Holds |
|---|---|
| `class` | The class's name and the settings that choose its images. Only the name, if one of those is secret |
| `rendered` | The manifest's images, with their owners, dates and sources |
| `earlier` | The last three sets of images on the branch, and each set that was rolled back from |
"""

_PIN = """\
## A pin

A pinned class searches for nothing. Its deployment fails if a pinned image cannot launch, is excluded or is blocked,
or if a setting under `madeFor` has changed. A newer release, `minimumAge` and deprecation never fail it.

Pins that a stack has from `Pulumi.yaml` or ESC are copied into its own file when a command first writes one there.
"""

_FLEET = """\
## The fleet file

Commands use the nearest `nodeclass.yaml` in their folder or above, up to the repository's root. Blocks and holds come
from all of those files, and in a submodule also from the repository around it. Previews and Terraform plans obey the
blocks too. A file that cannot be read is an error, as it may hold a block.

Paths start at the file. Editors can check it with [fleet.schema.json](../fleet.schema.json).
"""

_AWS = f"""\
## AWS access

Look-ups use the credentials of your environment, under the stack's `aws:` config. These keys mean the same as in
pulumi-aws: {code(*sorted([*keys_of(Access), "assumeRoles", *(key.removeprefix("aws:") for key in STATIC_KEYS)]))}.

The allowed and forbidden accounts are checked after the last role is assumed. `httpProxy` serves HTTPS too, unless
another proxy is named or `httpsProxy` is `""`. A resource with an explicit `aws.Provider` takes none of these keys.

State holds no access key. So `pulumi refresh`, and the writes of `SsmAlias`, take their credentials from the
environment or the profile, and never from `aws:accessKey`.

From 3.139, Pulumi copies a stack's config into state once the stack has a dynamic resource. If the config has a plain
value that looks like a credential, this package's resources avoid that with their own provider, `default_nodeclass`.
The first `pulumi up` after such a value comes or goes must have no `--target`. If your program has other dynamic
resources, set such values with `--secret`.

These keys are an error:
"""


def page() -> str:
    body = blocks(
        _STACK,
        _settings(StackSettings, NAMESPACE),
        _CLASS,
        _settings(ClassSettings),
        _TERMS,
        _settings(Term),
        _CHOICE,
        table(["Alias", "`amiFamily`", "A release", "Variants"], map(_family_row, FAMILIES.values())),
        _CHECKS,
        table(["Code", "What it finds"], [(code(name), CODES[name]) for name in get_args(CheckName) if name in CODES]),
        "These waivers change which images are chosen:",
        table(["Code", "With the waiver"], [(code(name), effect) for name, effect in WHEN_WAIVED.items()]),
        _USER_DATA,
        "## What replaces nodes",
        table(["A change of", "Replaces nodes"], _replacement_rows()),
        _PIN,
        _settings(Pin),
        table(["Under `madeFor`", "Meaning"], [(code(key), each) for key, each in descriptions_of(MadeFor).items()]),
        _DEPLOY_BRANCH,
        _FLEET,
        _settings(Fleet),
        "### An environment",
        "It has `pulumi` or `terraform`. No two environments may share a stack, a workspace or a file of pins.",
        _settings(EnvironmentEntry),
        "### A wave",
        _settings(Wave),
        "### A block",
        "It has `release` or `image`.",
        _settings(Block),
        _AWS,
        table(["Key", "Set this instead"], [(code(key), names) for key, names in NOT_FOLLOWED.items()]),
        "## Limits",
        table(["What", "Limit"], _limits().items()),
    )
    return blocks("# Settings", contents(body), body)


def _settings(model: type[BaseModel], prefix: str = "") -> str:
    """Return a table with the first paragraph on each field, and then a section for each field that has more."""
    rows, sections = [], []
    for key, field in zip(keys_of(model), model.model_fields.values(), strict=True):
        summary, _, more = descriptions_of(model)[key].partition("\n\n")
        name = code(prefix + key)
        rows.append((f"[{name}](#{key.lower()})" if more else name, f"{summary} {_default(field)}"))
        if more:
            sections += [f"### {key}", more]
    return blocks(table(["Key", "Meaning"], rows), *sections)


def _default(field: FieldInfo) -> str:
    """Return a sentence with the default, unless that is nothing or depends on other settings."""
    match field.default:
        case bool() | str():
            return f"Default: `{str(field.default).lower()}`."
        case IdentityLabels():
            return "Default: `false`."
        case timedelta():
            return f"Default: `{field.default.days}d`."
    return ""


def _family_row(family: Family) -> list[str]:
    variants = [
        code(variant) + ("" if architectures == ARCHITECTURES else f" ({', '.join(architectures)})")
        for variant, architectures in family.builds.items()
    ]
    return [code(family.alias), code(family.name), code(family.release_example), ", ".join(variants)]


def _replacement_rows() -> list[tuple[str, str]]:
    """Return what a change of each field does, as the drift rules themselves answer."""
    fields: dict[str | None, list[str]] = defaultdict(list)
    for key in sorted(set(keys_of(Spec)) - {"amiSelectorTerms"}):
        changes = settings_changes(node_settings({"spec": {}}), node_settings({"spec": {key: "changed"}}))
        fields[next((change.code for change in changes), None)].append(key)
    return [
        ("An image, `keyName`, `identityLabels`", "Yes"),
        (f"In the spec: {code(*fields['replaces-nodes'])}", "Yes. An empty map is not the same as a missing one"),
        ("`metadata.name`", "Yes, once the NodePools follow"),
        (f"In the spec: {code(*fields['may-replace-nodes'])}", "Maybe: if they find other resources"),
        ("`emit`, within one release", "Maybe: GPU and Neuron nodes get another image"),
        ("A field of the spec that this version does not know", "Maybe"),
        ("Removing a class", "Maybe: no more nodes launch, and the deletion waits until the others are gone"),
        (f"{code(*fields[None])}, labels, annotations, an added architecture, a pin of the same images", "No"),
    ]


def _limits() -> dict[str, str]:
    aws = RetryPolicy()
    return {
        "A stack's whole config": (
            f"{ENVIRONMENT_LIMIT // 1024} KiB, which is Pulumi's limit, or about 250 pinned classes. `fromFile` and "
            "`userDataFile` keep large values out of it"
        ),
        "A class's name": f"{LONGEST_NAME} of `a-z`, `0-9`, `-` and `.`",
        "Selector terms": f"{MOST_TERMS} in a class, and {MOST_TERM_TAGS} tags in a term",
        "User data": (
            f"{MAX_USER_DATA_BYTES:,} bytes, of which at least {KARPENTER_LEAST:,} must be left for Karpenter. A "
            "key and both labels add about 2 KB on Linux and 3 KB on Windows"
        ),
        "A file": (
            f"{text.MAX_FILE_BYTES // _MIB} MiB of UTF-8, and {yaml_tree.MAX_DEPTH} levels. With YAML's aliases "
            f"expanded, {yaml_tree.MAX_VALUES:,} values and {yaml_tree.MAX_EXPANDED_CHARACTERS // _MIB} Mi characters"
        ),
        "A class's history in state": (
            f"Every deployment of the last {TURNS_KEPT_FOR.days} days, and at least the last {EARLIER_SETS_KEPT} "
            "earlier sets of images"
        ),
        "One run of `check`": f"{manifest_inputs.MAX_FILES:,} files and {MAX_CLASSES:,} classes",
        "A cluster's snapshot": f"{snapshot.MAX_SNAPSHOT_BYTES // _MIB} MiB",
        "Release notes and advisory feeds": (
            f"{download.MAX_BYTES // _MIB} MiB for each download, and {advisories.MAX_UNPACKED_BYTES // _MIB} MiB "
            "unpacked"
        ),
        "A call to AWS": (
            f"{aws.attempts} attempts, or as `aws:maxRetries` or `AWS_MAX_ATTEMPTS` says. Each has "
            f"{aws.connect_seconds:g} s to connect and {aws.read_seconds:g} s to answer"
        ),
        "Calls to AWS at one time": f"{CALLS_AT_ONCE} for each account and region",
        "A request to a cluster": (
            f"2 attempts, or 5 if it is throttled. Each has {api.CONNECT_TIMEOUT_SECONDS:g} s to connect and "
            f"{api.READ_TIMEOUT_SECONDS:g} s to answer"
        ),
        "Pulumi": "3.125 or later. Not 3.144 or 3.145, which hide the warning that nodes will be replaced",
    }
