"""The commands on a configuration that is not laid out as the module is."""

import json

from nodeclass_sandbox import PROD_ACCOUNT
from tests.support.project import NETWORK

CONFIGURATION = f"""
variable "pins" {{ default = {{}} }}
variable "team" {{ default = "a" }}
provider "nodeclass" {{
  kubernetes_version = "1.33"
  assume_role {{
    role_arn    = "arn:aws:iam::{PROD_ACCOUNT}:role/read"
    external_id = "hunter2"
  }}
}}
resource "terraform_data" "team" {{ input = var.team }}
data "nodeclass_manifest" "general" {{
  name     = "general"
  pin      = try(var.pins.general, null)
  defaults = {json.dumps({"spec": NETWORK})}
  settings = {{ spec = {{
    amiSelectorTerms = [{{ alias = "al2023@latest" }}]
    tags             = {{ team = terraform_data.team.output }}
  }} }}
}}
resource "nodeclass_deployment" "class" {{ record = data.nodeclass_manifest.general.record }}
data "nodeclass_ami" "gpu" {{
  alias   = "al2023@latest"
  variant = "nvidia"
  pin     = try(var.pins.gpu, null)
}}
resource "nodeclass_deployment" "gpu" {{ record = data.nodeclass_ami.gpu.record }}
output "pins" {{ value = {{ general = data.nodeclass_manifest.general.pin }} }}
"""


def test_a_bare_selection_earlier_pins_a_role_and_an_unknown_value(module, sandbox):
    entry = {"terraform": ".", "varFiles": ["earlier.tfvars"], "pinsFile": "pins.json"}
    module.write("nodeclass.yaml", json.dumps({"format": 1, "environments": {"prod": entry}}))
    module.declare(CONFIGURATION)
    module.run("apply", "-auto-approve")
    module.write("earlier.tfvars", f"pins = {module.run('output', 'pins').stdout}")
    old, new = sandbox.releases("al2023")[-1], sandbox.publish_release("al2023")

    # The state has not seen that pin, and lacks the role's external id.
    sandbox.calls.clear()
    module.nodeclass("pin", "--env", "prod", "gpu")
    pins = json.loads((module.path / "pins.json").read_text())["pins"]
    assert {name: pin["release"] for name, pin in pins.items()} == {"general": old, "gpu": new}
    states = module.nodeclass("status", "--env", "prod", "--format", "json").json["stacks"][0]["classes"]
    assert [(each["name"], each["pinned"]["release"]) for each in states] == [("general", old), ("gpu", new)]
    assert {call.params["ExternalId"] for call in sandbox.calls if call.action == "AssumeRole"} == {"hunter2"}

    module.env["TF_VAR_team"] = "b"
    assert (
        "general: whether this replaces nodes is unknown" in module.run("plan", "-var-file=pins.json", "-out=plan").text
    )
    module.write("plan.json", module.run("show", "-json", "plan").stdout)
    for how in (("--env", "prod"), ("--plan", "plan.json")):
        found = module.nodeclass("review", *how, "--fail-on", "owner-change", "--format", "json", code=3).json
        assert {each["name"]: each["replacesNodes"] for each in found["classes"]} == {
            "general": "unknown",
            "gpu": "yes",
        }
