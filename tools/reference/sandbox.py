"""The page of the sandbox, from its commands, its families and the methods of `Sandbox`."""

from __future__ import annotations

import inspect

import click

from nodeclass_sandbox import ACCOUNT, BUILDER_ACCOUNT, PROD_ACCOUNT, REGION, REGIONS
from nodeclass_sandbox.accounts import STRANGER_ACCOUNT
from nodeclass_sandbox.cli import main
from nodeclass_sandbox.families import FAMILIES
from nodeclass_sandbox.sandbox import Sandbox
from tools.reference._click import command_sections
from tools.reference._markdown import blocks, code, table

_INTRODUCTION = f"""\
# The sandbox

A local AWS on a loopback port, for trying programs and running tests without an AWS account. It needs the `sandbox`
extra. It follows AWS's documentation, and **has not been compared with real AWS**. It checks no signatures, IAM
policies or rate limits. [moto](https://github.com/getmoto/moto) answers the calls that this project does not make.

```sh
nodeclass-sandbox run --home .sandbox -- bash    # a shell; Pulumi's state stays in .sandbox
nodeclass-sandbox publish al2023                 # in that shell: AWS ships a new release
```

`run` provides `pulumi`, dummy credentials, the region `{REGION}`, and a file backend with the passphrase `sandbox`.
Your own credentials, kubeconfig and Pulumi login are not used, but `aws:endpoints` and `aws:noProxy` in a stack's
config still are. Work on a copy of a real project, as `pulumi stack init` edits its config file.

A program that is not on `PATH`, such as `pulumi`, is installed once from conda-forge into your cache folder, or into
`NODECLASS_CACHE_DIR`.
"""

_CONTENTS = f"""\
## What is in it

Every run starts afresh, with the same contents in {code(*REGIONS)}. The releases, their notes and the advisories are
made up. Each family has several releases, and the newest is 2 days old, or 10 for Windows. Three have fixed names:
`al2023@v20240625` (deprecated), `al2023@v20260714` and `bottlerocket@v1.46.0`. Each release fixes one advisory, such as
`CVE-2099-20260714`.
"""

_ACCOUNTS = {
    f"`default`, {ACCOUNT}": (
        "The key pair `ops`, and the clusters `staging` and `prod` at 1.33. `worker-ARCH-2` and `-3`, "
        "`worker-x86_64-1` (deprecated) and `-4` (pending), all tagged `team=platform` and `approved=true`."
    ),
    f"`prod`, {PROD_ACCOUNT}": "The same key pair name and clusters.",
    f"`builder`, {BUILDER_ACCOUNT}": (
        "The encrypted `golden-al2023-1.33-ARCH-1` (deprecated), `-2` and `-3`. The parameters `/golden/eks/amd64` and "
        "`/golden/eks/arm64`, with the label `prod` on `-2` and `staging` on `-3`. All are shared with the two above."
    ),
    f"A stranger, {STRANGER_ACCOUNT}": "A public `worker-x86_64-99`.",
}

_GUESSES = """\
## Where it may differ from AWS

Where AWS's documentation is silent, the sandbox chooses:

- A shared parameter's `Name` is its ARN. Another account's parameter that is not shared is denied, and an ARN of
  another region is a `ValidationException`. A missing label is `ParameterVersionNotFound`.
- One unknown id in `ImageIds` fails the call. A disabled image that is asked for by id is left out for its owner, and
  not found for others.
- `?` in a filter matches one character or none. Any positive `MaxResults` is accepted.
- A public key ends with a newline.

It has no Allowed AMIs setting and no Ubuntu images, and does not see what `CreateImage` and `CreateCluster` make.
"""

_IN_TESTS = """\
## In tests

```python
from nodeclass_sandbox import BUILDER_ACCOUNT, Sandbox

with Sandbox() as box:  # seed=False starts empty
    image = box.add_image("old", owner=BUILDER_ACCOUNT, public=True, deprecated_in_days=-1)
    box.put_parameter("/team/ami", image, labels=["prod"])
    reply = box.client("ssm").get_parameter(Name="/team/ami:prod")
    assert reply["Parameter"]["Value"] == image
    assert [call.action for call in box.calls] == ["GetParameter"]
```

moto's state is global, so of two sandboxes in one process only one may use the calls that moto answers.

| A fault for `inject` | Effect |
|---|---|
| `throttle`, `server-error`, `expired`, `deny` | The service's own error |
| `busy` | `TooManyUpdates`, on a write to Parameter Store |
| `reset`, `hang` | The connection is reset, at once or after `seconds` |
| `empty-pages` | An empty page comes before each real one |
| `shuffle` | Each reply lists its items in random order |
"""


def page() -> str:
    families = [(code(name), ", ".join(family.kubernetes)) for name, family in FAMILIES.items()]
    members = [(name, member) for name, member in vars(Sandbox).items() if not name.startswith("_")]
    return blocks(
        _INTRODUCTION,
        *command_sections(click.Context(main, info_name="nodeclass-sandbox")),
        _CONTENTS,
        table(["Family", "Kubernetes versions"], families),
        table(["Account", "Holds"], _ACCOUNTS.items()),
        "`ARCH` is `x86_64` or `arm64`. To act as another account, assume any role in it.",
        _GUESSES,
        _IN_TESTS,
        table(["Of `Sandbox`", "Notes"], [_member_row(name, member) for name, member in members]),
    )


def _member_row(name: str, member: object) -> tuple[str, str]:
    if inspect.isfunction(member):
        name += f"({', '.join(list(inspect.signature(member).parameters)[1:])})"
    return code(name), (inspect.getdoc(member) or "").partition("\n\n")[0].replace("``", "`")
