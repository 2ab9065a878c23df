"""Inputs that the user data tests share, and readers that owe nothing to the code under test."""

import base64
import email
import json
import tomllib

import pytest

from nodeclass_provider.findings import NodeClassError
from nodeclass_provider.userdata import Additions, ClusterBootstrap, build_user_data

AMI_KEY = "karpenter.k8s.aws/instance-ami-id"
INSTANCE_KEY = "karpenter.k8s.aws/instance-id"
PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
OTHER_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB"
INSTALLED_KEY = f"{PUBLIC_KEY} pulumi-nodeclass"

NOTHING = Additions()
KEY = Additions(public_key=f"{PUBLIC_KEY} ops\n")
LABELS = Additions(ami_id_label=AMI_KEY, instance_id_label=INSTANCE_KEY)
BOTH = Additions(KEY.public_key, AMI_KEY, INSTANCE_KEY)
CLUSTER = ClusterBootstrap("prod", "https://api.example.test", "Q0EgZGF0YQ==", "10.100.0.0/16")

SCRIPT = "#!/bin/bash\necho hello\n"
NODE_CONFIG = """\
apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  kubelet:
    flags: ["--node-labels=team=data", "--v=2"]
"""
TOML = "# Tuned for batch jobs\n[settings.kubernetes]\nmax-pods = 58\n"
POWERSHELL = "Write-Host 'hello'\n"
OWN_TEXT = {"AL2023": NODE_CONFIG, "AL2": SCRIPT, "Bottlerocket": TOML, "Windows2022": POWERSHELL}

SHELL_TYPE = "Content-Type: text/x-shellscript"
NODE_CONFIG_TYPE = "Content-Type: application/node.eks.aws"
MIME_HEAD = 'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="B"\n\n'


def multipart(*parts):
    """A document of (headers, body) pairs. The first part opens at line 4."""
    return MIME_HEAD + "".join(f"--B\n{headers}\n\n{body}\n" for headers, body in parts) + "--B--\n"


def in_base64(content):
    content = content if isinstance(content, bytes) else content.encode()
    return f"{SHELL_TYPE}\nContent-Transfer-Encoding: base64", base64.encodebytes(content).decode()


def leaves(text):
    """The parts of a document as cloud-init finds them, which is with Python's own parser."""
    found = [part for part in email.message_from_string(text).walk() if not part.is_multipart()]
    assert not any(part.defects for part in found)
    return found


def content(part):
    return part.get_payload(decode=True).decode() if part["Content-Transfer-Encoding"] else part.get_payload()


def admin_config(text):
    return json.loads(base64.b64decode(tomllib.loads(text)["settings"]["host-containers"]["admin"]["user-data"]))


def container_script(text):
    container = tomllib.loads(text)["settings"]["bootstrap-containers"]["nodeclass-labels"]
    return base64.b64decode(container["user-data"]).decode()


def script_for(family, additions):
    """The one script that a key, or the labels, add on a Linux family."""
    family, stated = ("AL2", "ubuntu") if family == "Ubuntu" else (family, None)
    text = build_user_data(family, None, additions, custom_format=stated).text
    if family == "Bottlerocket":
        return container_script(text)
    (part,) = leaves(text)
    return content(part)


def refusal(family, text, additions=NOTHING, **settings):
    with pytest.raises(NodeClassError) as caught:
        build_user_data(family, text, additions, **settings)
    (problem,) = caught.value.problems
    return problem
