"""The Windows script under PowerShell on Linux, with stand-ins for the bootstrap script and for Windows' cmdlets."""

import json
import os
import subprocess

import pytest

from nodeclass_provider.userdata import build_launch_user_data, build_user_data
from tests.userdata.fake_node import AMI_ID, INSTANCE_ID, NOBODY_LISTENS, point_at
from tests.userdata.samples import AMI_KEY, BOTH, CLUSTER, INSTALLED_KEY, INSTANCE_KEY, LABELS, OTHER_KEY

FLAG = f"--node-labels={AMI_KEY}={AMI_ID},{INSTANCE_KEY}={INSTANCE_ID}"
STRICT = "Set-StrictMode -Version Latest\n$ErrorActionPreference = 'Stop'\n"
PATH = r'"$env:ProgramFiles\Amazon\EKS\Start-EKSBootstrap.ps1"'
KARPENTER_CALL = f"\n[string]$file = {PATH}\n& $file -EKSClusterName 'prod' -KubeletExtraArgs '--node-labels=\"a=b\"'\n"

BOOTSTRAP = """[CmdletBinding()]
param([Parameter(Mandatory)][string]$EKSClusterName, [string]$APIServerEndpoint, [string]$Base64ClusterCA,
      [string]$KubeletExtraArgs, [string]$DNSClusterIP, [string]$ServiceCIDR)
Add-Content "$env:ProgramData/joined" (ConvertTo-Json -Compress $PSBoundParameters)
"""
# A module, because the key is installed by a job in a process of its own.
CMDLETS = """
function Record($call) { Add-Content "$env:ProgramData/calls" "$call" }
function Get-Service {}
function Get-NetFirewallRule {}
function Add-WindowsCapability { if ($env:OFFLINE) { throw 'no route' }; Record "install $args" }
function Set-Service { Record "set $args" }
function Start-Service { Record "start $args" }
function New-NetFirewallRule { Record "allow $args" }
function icacls { Record "icacls $args" }
"""


class Windows:
    def __init__(self, pwsh, root):
        self.pwsh, self.root = pwsh, root
        self.keys_file = root / "ssh/administrators_authorized_keys"
        files = {"Amazon/EKS/Start-EKSBootstrap.ps1": BOOTSTRAP, "modules/Fake/Fake.psm1": CMDLETS}
        for path, text in {**files, self.keys_file: OTHER_KEY}.items():
            (root / path).parent.mkdir(parents=True)
            (root / path).write_text(text)

    def run(self, script, url, **environment):
        """Returns the log, and the arguments of each call of the bootstrap script."""
        (self.root / "user.ps1").write_text("function Start-Sleep {}\n" + point_at(script, url))
        environment |= dict.fromkeys(("HOME", "ProgramFiles", "ProgramData"), str(self.root)) | {
            "PATH": os.defpath,
            "PSModulePath": str(self.root / "modules"),
            "POWERSHELL_TELEMETRY_OPTOUT": "1",
            "POWERSHELL_UPDATECHECK": "Off",
            "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
        }
        command = [self.pwsh, "-NoProfile", "-NonInteractive", "-File", self.root / "user.ps1"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout, [json.loads(line) for line in (self.root / "joined").read_text().splitlines()]


@pytest.fixture
def windows(tool, tmp_path):
    return Windows(tool("powershell") / "pwsh", tmp_path)


def untagged(text):
    assert text.startswith("<powershell>\n")
    assert text.endswith("</powershell>\n")
    return text.removeprefix("<powershell>\n").removesuffix("</powershell>\n")


def test_the_key_is_installed_and_karpenters_call_gains_the_labels(windows, imds):
    script = build_user_data("Windows2022", STRICT, BOTH).text + KARPENTER_CALL
    log, joins = windows.run(script, imds.url, http_proxy=NOBODY_LISTENS)
    assert log == ""
    assert joins == [{"EKSClusterName": "prod", "KubeletExtraArgs": f'{FLAG} --node-labels="a=b"'}]
    assert windows.keys_file.read_text().splitlines() == [OTHER_KEY, INSTALLED_KEY]
    calls = (windows.root / "calls").read_text().splitlines()
    assert [call.split()[0] for call in calls] == ["install", "set", "start", "icacls", "allow"]
    assert calls[3].endswith("/inheritance:r /grant *S-1-5-32-544:F /grant *S-1-5-18:F")


def test_the_node_joins_when_both_the_key_and_the_labels_fail(windows, imds):
    imds.values["instance-id"] = f"{INSTANCE_ID}\n"
    script = build_user_data("Windows2022", STRICT, BOTH).text + KARPENTER_CALL
    log, joins = windows.run(script, imds.url, OFFLINE="1")
    assert "the SSH key was not installed: no route" in log
    assert "no identity labels: could not read instance-id" in log
    assert joins == [{"EKSClusterName": "prod", "KubeletExtraArgs": '--node-labels="a=b"'}]


def test_a_launch_template_joins_with_its_labels_after_a_slow_reply_and_a_second_run(windows, imds):
    imds.faults = ["hang"]
    script = untagged(build_launch_user_data("Windows2022", None, LABELS, cluster=CLUSTER).text)
    expected = {
        "EKSClusterName": CLUSTER.name,
        "APIServerEndpoint": CLUSTER.endpoint,
        "Base64ClusterCA": CLUSTER.certificate_authority,
        "DNSClusterIP": "10.100.0.10",
        "ServiceCIDR": CLUSTER.service_cidr,
        "KubeletExtraArgs": FLAG,
    }
    assert windows.run(script * 2, imds.url) == ("", [expected, expected])


def test_a_custom_images_own_calls_gain_the_labels_however_they_pass_arguments(windows, imds):
    calls = f"& {PATH} prod\n$all = @{{EKSClusterName = 'prod'; KubeletExtraArgs = '--v=2'}}\n& {PATH} @all\n"
    text = build_user_data("Custom", f"<powershell>\n{calls}</powershell>\n", LABELS, custom_format="windows").text
    assert windows.run(untagged(text), imds.url)[1] == [
        {"EKSClusterName": "prod", "KubeletExtraArgs": FLAG},
        {"EKSClusterName": "prod", "KubeletExtraArgs": f"{FLAG} --v=2"},
    ]
