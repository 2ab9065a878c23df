"""The PowerShell that runs on Windows nodes, written for Windows PowerShell 5.1.

It shares one script with the user's text and the bootstrap, so it never exits or throws, and it keeps its variables
and preferences in scopes of its own.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from nodeclass_provider.userdata.cluster import ClusterBootstrap, dns_address
from nodeclass_provider.userdata.labels import Label
from nodeclass_provider.userdata.request import marker

_BOOTSTRAP = r'"$env:ProgramFiles\Amazon\EKS\Start-EKSBootstrap.ps1"'

# Installing the server needs Windows Update, which may be out of reach: the job keeps that from stalling the join.
# sshd starts first so that it creates its own folder, whose permissions it checks. The SIDs are those of
# Administrators and SYSTEM, whose names differ by language.
_KEY = r"""try {
  $NodeClassJob = Start-Job {
    $ErrorActionPreference = 'Stop'
    $key = '@KEY@'
    $file = "$env:ProgramData\ssh\administrators_authorized_keys"
    if (-not (Get-Service sshd -ErrorAction Ignore)) { Add-WindowsCapability -Online -Name OpenSSH.Server~~~~0.0.1.0 }
    Set-Service sshd -StartupType Automatic
    Start-Service sshd
    if (@(Get-Content $file -ErrorAction Ignore) -cnotcontains $key) { Add-Content $file "`n$key" -Encoding Ascii }
    icacls $file /inheritance:r /grant '*S-1-5-32-544:F' /grant '*S-1-5-18:F'
    if (-not (Get-NetFirewallRule -Name nodeclass-ssh -ErrorAction Ignore)) {
      New-NetFirewallRule -Name nodeclass-ssh -DisplayName nodeclass-ssh -Protocol TCP -LocalPort 22
    }
  }
  if (-not (Wait-Job $NodeClassJob -Timeout 180)) { throw 'timed out' }
  Receive-Job $NodeClassJob -ErrorAction Stop | Out-Null
} catch { Write-Host "pulumi-nodeclass: the SSH key was not installed: $_" }
"""

# Karpenter passes a literal -KubeletExtraArgs and leaves no variable to extend. An alias outranks a script of the same
# name, even a full path, so the call reaches our function first. That declares no parameter, as one would capture a
# positional argument. Invoke-RestMethod in 5.1 cannot bypass a proxy.
_LABELS = r"""try {
  $NodeClassFlag = & {
    $ErrorActionPreference = 'Stop'
    function Send($method, $url, $header, $value) {
      $request = [Net.WebRequest]::Create($url)
      $request.Method = $method
      $request.Proxy = $null
      $request.Timeout = $request.ReadWriteTimeout = 2000
      $request.Headers.Add($header, $value)
      if ($method -eq 'PUT') { $request.ContentLength = 0 }
      $reply = $request.GetResponse()
      try { [IO.StreamReader]::new($reply.GetResponseStream()).ReadToEnd() } finally { $reply.Close() }
    }
    function Read-Id($path, $prefix) {
      foreach ($pause in 0, 1, 2) {
        Start-Sleep $pause
        foreach ($url in 'http://169.254.169.254', 'http://[fd00:ec2::254]') {
          try {
            $token = Send PUT "$url/latest/api/token" X-aws-ec2-metadata-token-ttl-seconds 60
            $id = Send GET "$url/latest/meta-data/$path" X-aws-ec2-metadata-token $token
            if ($id -cmatch "^$prefix-[0-9a-f]{8,32}\z") { return $id }
          } catch { continue }
        }
      }
      throw "could not read $path"
    }
    "--node-labels=@LABELS@"
  }
  $NodeClassScript = Get-Command @BOOTSTRAP@ -CommandType ExternalScript -ErrorAction Stop
  function Start-NodeClassBootstrap {
    for ($i = 1; $i -lt $args.Count; $i++) {
      if ("$($args[$i - 1])" -like '-KubeletE*') {
        $args[$i] = "$NodeClassFlag $($args[$i])"
        return & $NodeClassScript @args
      }
    }
    & $NodeClassScript @args -KubeletExtraArgs $NodeClassFlag
  }
  Set-Alias @BOOTSTRAP@ Start-NodeClassBootstrap
} catch { Write-Host "pulumi-nodeclass: no identity labels: $_" }
"""


def key_block(authorized_key: str) -> str:
    """Return PowerShell that installs the OpenSSH server, and authorizes the key for administrators."""
    return _block("key", _KEY.replace("@KEY@", authorized_key))


def labels_block(labels: Sequence[Label]) -> str:
    """Return PowerShell that adds the identity labels to a later call of the bootstrap script."""
    pairs = ",".join(f"{label.key}=$(Read-Id {label.path} {label.prefix})" for label in labels)
    return _block("labels", _LABELS.replace("@BOOTSTRAP@", _BOOTSTRAP).replace("@LABELS@", pairs))


def bootstrap_block(cluster: ClusterBootstrap) -> str:
    """Return PowerShell that joins the node to the cluster."""
    call = (
        f"& {_BOOTSTRAP} -EKSClusterName '{cluster.name}' -APIServerEndpoint '{cluster.endpoint}' "
        f"-Base64ClusterCA '{cluster.certificate_authority}' -DNSClusterIP '{dns_address(cluster)}' "
        f"-ServiceCIDR '{cluster.service_cidr}'\n"
    )
    return _block("bootstrap", call)


def without_block(script: str, job: str) -> str:
    """Return the script without the block that an earlier merge added for this job."""
    opening, closing = re.escape(marker(job)), re.escape(marker(f"end of {job}"))
    return re.sub(rf"(?ms)^{opening}\r?\n.*?^{closing}(\r?\n|\Z)", "", script)


def _block(job: str, code: str) -> str:
    return f"{marker(job)}\n{code}{marker(f'end of {job}')}\n"
