"""A folder that stands in for a node's disk, and a metadata service for it on loopback."""

import os
import re
import shlex
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

AMI_ID = "ami-0123456789abcdef0"
INSTANCE_ID = "i-0fedcba9876543210"
TOKEN = "AQAEAFakeToken_-=="
NOBODY_LISTENS = "http://127.0.0.1:1"

UNIT = "etc/systemd/system/kubelet.service"
AL2_SOURCE_UNIT = "etc/eks/containerd/kubelet-containerd.service"
_UNITS = {
    "AL2023": {UNIT: "/usr/bin/kubelet $NODEADM_KUBELET_ARGS"},
    "AL2": {
        UNIT: "/usr/bin/kubelet --v=2 \\\n    $KUBELET_EXTRA_ARGS",
        AL2_SOURCE_UNIT: "/usr/bin/kubelet \\\n    --v=2 \\\n    $KUBELET_EXTRA_ARGS",
    },
    "Bottlerocket": {},
    "Ubuntu": {},
}
BOOTSTRAP = "etc/eks/bootstrap.sh"
# What matters of Canonical's: strict mode, no space in IFS, an option that wins over its variable, and the snap.
_UBUNTU_BOOTSTRAP = """#!/usr/bin/env bash
set -euo pipefail
IFS=$'\\n\\t'
others=()
while (($#)); do
  if [ "$1" = --kubelet-extra-args ]; then KUBELET_EXTRA_ARGS=$2; shift; else others+=("$1"); fi
  shift
done
snap set kubelet-eks args="${KUBELET_EXTRA_ARGS:-}" "${others[@]}"
"""


class MetadataService(ThreadingHTTPServer):
    """Speaks IMDSv2 only. `faults` holds what to do instead for the next requests: a status, or "hang"."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.values = {"ami-id": AMI_ID, "instance-id": INSTANCE_ID}
        self.faults = []
        self.requests = []
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_PUT(self):
        asked = self.path == "/latest/api/token" and self.headers["X-aws-ec2-metadata-token-ttl-seconds"]
        self._reply(200 if asked else 400, TOKEN)

    def do_GET(self):
        if self.headers["X-aws-ec2-metadata-token"] != TOKEN:
            self._reply(401, "")
        else:
            self._reply(200, self.server.values[self.path.removeprefix("/latest/meta-data/")])

    def _reply(self, status, body):
        self.server.requests.append((self.command, self.path))
        status = self.server.faults.pop(0) if self.server.faults else status
        if status == "hang":
            self.server.closing.wait()
            return
        self.send_response(status)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        """Keep requests out of the test output."""


def point_at(script, ipv4, ipv6=NOBODY_LISTENS):
    """The script with our addresses for the real ones. Nothing may run without passing through here."""
    script = script.replace("http://169.254.169.254", ipv4).replace("http://[fd00:ec2::254]", ipv6)
    assert "169.254" not in script
    assert "fd00" not in script.lower()
    assert set(re.findall(r"http://([^:/'\"]*)", script)) <= {"127.0.0.1"}
    return script


class Node:
    """Runs scripts with real bash, curl and sed. Commands that would change this machine only record their call."""

    def __init__(self, root, family):
        self.root = root
        self.home = root / "home" / ("ubuntu" if family == "Ubuntu" else "ec2-user")
        self.home.mkdir(parents=True)
        for path, command in _UNITS[family].items():
            (root / path).parent.mkdir(parents=True)
            (root / path).write_text(
                f"[Service]\nExecStartPre=/sbin/iptables -w 5\nExecStart={command}\n\nRestart=no\n"
            )
        if family == "Ubuntu":
            (root / BOOTSTRAP).parent.mkdir(parents=True)
            (root / "real-bootstrap.sh").write_text(_UBUNTU_BOOTSTRAP)
            (root / "real-bootstrap.sh").chmod(0o755)
            (root / BOOTSTRAP).symlink_to(root / "real-bootstrap.sh")
        (root / "bin").mkdir()
        for command in ("snap", "systemctl", "apiclient", "chown", "sleep"):
            self.stand_in(command)

    def stand_in(self, command, status=0):
        path = self.root / "bin" / command
        path.write_text(f'#!/bin/bash\n(IFS=$\'\\t\'; echo "$*") >>"$0.calls"\nexit {status}\n')
        path.chmod(0o755)

    def calls(self, command):
        record = self.root / "bin" / f"{command}.calls"
        return [line.split("\t") for line in record.read_text().splitlines()] if record.exists() else []

    def run(self, script, ipv4=NOBODY_LISTENS, ipv6=NOBODY_LISTENS, **environment):
        """Run it as cloud-init does, by its shebang. It must succeed. Returns what it logged."""
        path = self.root / "script"
        path.write_text(re.sub(r"/(etc|home)/", lambda found: f"{self.root}{found[0]}", point_at(script, ipv4, ipv6)))
        path.chmod(0o700)
        environment["PATH"] = f"{self.root / 'bin'}:{os.environ['PATH']}"
        done = subprocess.run([path], env=environment, cwd=self.root, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr
        return done.stderr

    def units(self):
        return {path.name: path.read_text() for path in self.root.glob("etc/**/*.service")}

    def kubelet_flags(self, unit=UNIT, later_flags=""):
        """What systemd would pass, given the flags that the bootstrap puts in the unit's variable."""
        command = re.search(r"^ExecStart=(.*)", (self.root / unit).read_text().replace("\\\n", " "), re.MULTILINE)[1]
        program, *flags = shlex.split(re.sub(r"\$\w+", later_flags, command))
        assert program == "/usr/bin/kubelet"
        return flags
