"""The page of commands, from their help, their flags and their `Documentation`."""

from __future__ import annotations

import click

from nodeclass_provider.adapters.feeds import advisories, release_notes
from nodeclass_provider.adapters.files import fleet_file
from nodeclass_provider.commands.main import COMMAND_GROUPS, EXIT_CODES, main
from nodeclass_provider.commands.show_images import IMAGE_KEYS, SET_KEYS
from nodeclass_provider.output.formats import JSON_VERSION
from tools.reference._click import command_sections, keys_table
from tools.reference._markdown import blocks, code, table

_INTRODUCTION = """\
# Commands

No command deploys, and only `nodes --label` writes to a cluster. Reports go to stdout, and progress, warnings and
errors to stderr. Your selected Pulumi stack and your current kubeconfig context are never used for a stack.

After the commands come [exit codes](#exit-codes), [JSON](#json), [environment variables](#environment-variables) and
[shell completion](#shell-completion).
"""

_JSON = f"""\
## JSON

Every report has a `version`, now {JSON_VERSION}. Keys are added, and never removed. A value that is not known is null.
These keys mean the same wherever they appear:
"""
_SHARED_KEYS = {
    "findings": "A list of [findings](findings.md).",
    "dryRun": "Whether writing was left out.",
    "deployBranches": "`{name, commit, fetchedAt}` for each deploy branch that was read.",
}

VARIABLES = {
    fleet_file.VARIABLE: "The fleet file, in place of the nearest one.",
    release_notes.VARIABLE: (
        "The path or URL of a copy of the changelog of `awslabs/amazon-eks-ami`, or `off`. Default: it is read from "
        "`raw.githubusercontent.com`, and a release that it lacks from `api.github.com`."
    ),
    advisories.VARIABLE: (
        "The path or URL of an `updateinfo.xml`, gzipped or not, of a `mirror.list`, or of a folder of feeds; or "
        "`off`. For Bottlerocket, a folder also needs `bottlerocket/TAG/Twoliter.toml` and "
        "`bottlerocket/TAG/variants/VARIANT/Cargo.toml`. Default: `cdn.amazonlinux.com`, "
        f"`advisories.bottlerocket.aws` and `raw.githubusercontent.com`, or `off` if `{release_notes.VARIABLE}` is set."
    ),
    "NODECLASS_NOTES_CACHE": (
        "The folder for those downloads. Default: `pulumi-nodeclass` in your cache folder. If a download fails, its "
        "cached copy is used, but rules out no withdrawal and no CVE."
    ),
    "GH_TOKEN, GITHUB_TOKEN": (
        "Lifts GitHub's limit of 60 requests an hour. It is sent only to `api.github.com`, and not if `GH_HOST` or "
        "`GITHUB_SERVER_URL` names another server."
    ),
    "HTTPS_PROXY, HTTP_PROXY, NO_PROXY": "The proxy, and the hosts that bypass it.",
    "AWS_*": "As for the AWS CLI. A stack's [`aws:` settings](settings.md#aws-access) win.",
    "KUBECONFIG": "As for kubectl. A cluster's `proxy-url` may be `http://`, `https://` or `socks5://`.",
    "GOGC": "Passed to `pulumi stack export`. Default: 400.",
    "NO_COLOR": "Turns colour off.",
}

_COMPLETION = """\
## Shell completion

It completes commands, flags, conditions, stacks, environments and blocks.

```sh
_NODECLASS_COMPLETE=bash_source nodeclass > ~/.nodeclass.bash    # source it in ~/.bashrc; bash 4.4 or later
_NODECLASS_COMPLETE=zsh_source nodeclass > ~/.nodeclass.zsh      # source it in ~/.zshrc
_NODECLASS_COMPLETE=fish_source nodeclass > ~/.config/fish/completions/nodeclass.fish
```
"""


def page() -> str:
    index = [
        (f"[`{name}`](#nodeclass-{name})", summary)
        for commands in COMMAND_GROUPS.values()
        for name, (_, summary) in commands.items()
    ]
    return blocks(
        _INTRODUCTION,
        table(["Command", "What it does"], index),
        *command_sections(click.Context(main, info_name="nodeclass")),
        "## Exit codes",
        table(["Code", "Meaning"], [(str(number), text) for number, text in EXIT_CODES.items()]),
        "If there is an error and a condition holds too, the code is 1.",
        _JSON,
        keys_table(_SHARED_KEYS),
        "A set of images is what one class has:",
        keys_table(SET_KEYS),
        "An image:",
        keys_table(IMAGE_KEYS),
        "## Environment variables",
        table(["Variable", "Meaning"], [(code(*names.split(", ")), text) for names, text in VARIABLES.items()]),
        "Only commands download release notes and advisories. `pulumi up` and Terraform plans never do.",
        _COMPLETION,
    )
