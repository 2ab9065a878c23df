"""The environment of a process that is to see the sandbox, and nothing of the user's AWS, cluster, Pulumi or GitHub."""

import os
import sys
from pathlib import Path

from nodeclass_sandbox import advisories, notes
from nodeclass_sandbox.accounts import SECRET_KEY, access_key

URL_VARIABLE = "NODECLASS_SANDBOX_URL"

_DROPPED = ("AWS_", "PULUMI_", "KUBERNETES_", "KUBE_", "GH_", "GITHUB_TOKEN")


def child_environment(url: str, home: Path, account: str, region: str | None) -> dict[str, str]:
    home = home.absolute()
    state, pulumi_home = home / "pulumi-state", home / "pulumi-home"
    for folder in (state, pulumi_home):
        folder.mkdir(parents=True, exist_ok=True)

    kept = {name: value for name, value in os.environ.items() if not name.startswith(_DROPPED)}
    direct = ",".join(filter(None, ("127.0.0.1,localhost", kept.get("no_proxy") or kept.get("NO_PROXY"))))
    return {
        **kept,
        **({"AWS_REGION": region, "AWS_DEFAULT_REGION": region} if region else {}),
        "AWS_ACCESS_KEY_ID": access_key(account),
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_ENDPOINT_URL": url,
        "AWS_CONFIG_FILE": str(home / "aws-config"),
        "AWS_SHARED_CREDENTIALS_FILE": str(home / "aws-credentials"),
        "AWS_EC2_METADATA_DISABLED": "true",
        # botocore still falls back to this older file for credentials.
        "BOTO_CONFIG": str(home / "boto-config"),
        "KUBECONFIG": str(home / "kubeconfig"),
        "NO_PROXY": direct,
        "no_proxy": direct,
        "PULUMI_HOME": str(pulumi_home),
        # Not as_uri(): Pulumi takes the path as written, without decoding escapes.
        "PULUMI_BACKEND_URL": f"file://{state.as_posix()}",
        "PULUMI_CONFIG_PASSPHRASE": "sandbox",
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
        "CHECKPOINT_DISABLE": "1",
        # Pulumi runs `pip list`, which would ask the package index for pip's newest version.
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "NODECLASS_RELEASE_NOTES": url + notes.PATH,
        "NODECLASS_ADVISORIES": url + advisories.PATH,
        "NODECLASS_NOTES_CACHE": str(home / "release-notes"),
        URL_VARIABLE: url,
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
    }


def with_tools(environment: dict[str, str], *folders: Path) -> dict[str, str]:
    """Puts folders on PATH behind the interpreter's, since one such as /usr/local/bin may hold another Python."""
    interpreter, *rest = environment["PATH"].split(os.pathsep)
    return {**environment, "PATH": os.pathsep.join([interpreter, *map(str, folders), *rest])}
