"""The commands on backends without workspaces or without the right to lock, and a lock file for other platforms."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from nodeclass_provider.adapters.terraform.command import Terraform
from nodeclass_provider.terraform.launcher import PLATFORMS, SOURCE
from tests.support.project import ROOT

CLASS = """
variable "pins" { default = {} }
provider "nodeclass" { kubernetes_version = "1.33" }
data "nodeclass_ami" "general" {
  alias = "al2023@latest"
  pin   = try(var.pins.general, null)
}
resource "nodeclass_deployment" "general" { record = data.nodeclass_ami.general.record }
"""


class StateHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer(200 if self.server.state else 404, self.server.state)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.server.is_read_only:
            self.server.denied.append(self.command)
            self._answer(403)
            return
        if self.command == "POST":
            self.server.state = body
        self._answer(200)

    do_LOCK = do_UNLOCK = do_POST

    def _answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def backend():
    """The server of an `http` backend, as GitLab has."""
    with HTTPServer(("127.0.0.1", 0), StateHandler) as server:
        server.state, server.is_read_only, server.denied = b"", False, []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_reader_of_an_http_backend_pins_in_the_file_that_a_plain_plan_loads(module, sandbox, backend):
    url = f"http://127.0.0.1:{backend.server_port}/state"
    module.env |= {"TF_HTTP_ADDRESS": url, "TF_HTTP_LOCK_ADDRESS": url, "TF_HTTP_UNLOCK_ADDRESS": url}
    module.write("nodeclass.yaml", "format: 1\nenvironments: {prod: {terraform: .}}")
    module.declare('terraform {\n  backend "http" {}\n}' + CLASS)
    module.run("apply", "-auto-approve")

    backend.is_read_only = True
    module.nodeclass("pin", "--env", "prod")
    assert backend.denied == []
    pins = json.loads((module.path / "nodeclass.auto.tfvars.json").read_text())["pins"]
    assert pins["general"]["release"] == sandbox.releases("al2023")[-1]
    assert "state lock" in module.run("plan", code=1).text

    newer = sandbox.publish_release("al2023")
    assert newer not in module.run("plan", "-lock=false").text
    module.nodeclass("pin", "--env", "prod", "--release", newer)
    assert f"upgrade, {pins['general']['release']} to {newer}" in module.nodeclass("review", "--env", "prod").stdout
    module.nodeclass("pin", "--env", "prod", "--release", pins["general"]["release"])
    # Terraform loads this one later, so a plain plan would float.
    module.write("other.auto.tfvars", "pins = {}")
    refusal = module.nodeclass("review", "--env", "prod", code=1)
    assert refusal.codes == {"pin-not-wired"}
    assert "other variables files" in " ".join(refusal.text.split())


@pytest.mark.parametrize(
    ("kind", "name", "selected"), [("cloud", "eks", "eks"), ("cloud", None, "default"), ("remote", "eks", "default")]
)
def test_a_cloud_block_s_own_workspace_stands_for_the_default(tmp_path, monkeypatch, kind, name, selected):
    monkeypatch.delenv("TF_DATA_DIR", raising=False)
    (tmp_path / ".terraform").mkdir()
    recorded = {"backend": {"type": kind, "config": {"workspaces": {"name": name}}}}
    (tmp_path / ".terraform/terraform.tfstate").write_text(json.dumps(recorded))
    assert Terraform(tmp_path, "default").shown("apply").startswith(f"TF_WORKSPACE={selected} ")


def test_the_documented_command_locks_the_provider_for_every_platform(module):
    module.declare("")
    command = re.search(
        r"(?m)^tofu (providers lock (?:.*\\\n)*.*)", (ROOT / "docs/reference/terraform.md").read_text()
    )[1]
    arguments = command.replace("\\\n", "").replace("$HOME", "{}").replace('"', "").split()
    *options, source = (each.format(module.env["HOME"]) for each in arguments)
    assert source == SOURCE
    others = [f"-platform={each}" for each in PLATFORMS if f"-platform={each}" not in options]
    module.run(*options, *others, source)
    assert (module.path / ".terraform.lock.hcl").read_text().count('"h1:') == 1
