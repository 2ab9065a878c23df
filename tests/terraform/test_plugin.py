"""What only a real OpenTofu can show: values on the wire, unknowns, parallel reads and the lines of diagnostics."""

import json
from collections import Counter

import yaml

from nodeclass_sandbox import BUILDER_ACCOUNT, PROD_ACCOUNT
from tests.support.project import NETWORK

DEFAULTS = f"locals {{\n  defaults = {json.dumps({'spec': NETWORK})}\n}}\n"


def test_values_arrive_as_they_were_written(module, sandbox):
    module.write("tf.py", "raise SystemExit('the module folder is on the import path')")
    module.declare(f"""{DEFAULTS}
    provider "nodeclass" {{
      region             = "eu-west-1"
      profile            = ""
      cluster_name       = null
      kubernetes_version = 1.33
      assume_role {{
        role_arn    = "arn:aws:iam::{PROD_ACCOUNT}:role/read"
        external_id = "plan"
      }}
    }}
    data "nodeclass_ami" "golden" {{
      name    = "golden-al2023-1.33-*"
      owner   = {BUILDER_ACCOUNT}
      exclude = null
    }}
    data "nodeclass_ami" "dated" {{
      alias         = "bottlerocket@v1.46.0"
      variant       = "standard"
      architectures = ["arm64", "x86_64"]
    }}
    data "nodeclass_manifest" "typed" {{
      name     = "typed"
      defaults = merge(local.defaults, {{ keyName = "ops" }})
      settings = {{
        keyName       = null
        architectures = toset(["arm64"])
        spec = {{
          amiSelectorTerms = tolist([{{ alias = "al2023@latest", id = null }}])
          kubelet          = tomap({{ maxPods = 110 }})
          tags             = {{ token = sensitive("hunter2") }}
          future           = [1.3, 0.5, true, 100000000000000000001]
        }}
      }}
    }}
    output "golden" {{ value = data.nodeclass_ami.golden }}
    output "dated" {{ value = data.nodeclass_ami.dated }}
    output "json" {{ value = nonsensitive(data.nodeclass_manifest.typed.json) }}
    output "yaml" {{ value = nonsensitive(data.nodeclass_manifest.typed.yaml) }}
    """)
    module.run("apply", "-auto-approve")
    outputs = module.outputs()

    where = {"region": "eu-west-1"}
    ids = {a: sandbox.release_image("bottlerocket", "v1.46.0", architecture=a, **where) for a in ("amd64", "arm64")}
    dated = outputs["dated"]
    assert (dated["ids"], dated["ids_by_architecture"]) == (list(ids.values()), ids)
    assert (dated["release"], dated["family"]) == ("v1.46.0", "Bottlerocket")
    assert (len(outputs["golden"]["ids"]), outputs["golden"]["release"]) == (2, None)

    assert json.loads(outputs["json"]) == yaml.safe_load(outputs["yaml"])
    spec = json.loads(outputs["json"])["spec"]
    assert (spec["kubelet"], spec["future"]) == ({"maxPods": 110}, [1.3, 0.5, True, 10**20 + 1])
    assert len(spec["amiSelectorTerms"]) == 1
    # No KeyName: null drops a default.
    assert spec["tags"] == {"token": "hunter2"}
    assert {(c.account, c.region) for c in sandbox.calls if c.service == "ec2"} == {(PROD_ACCOUNT, "eu-west-1")}
    assert [c.params["ExternalId"] for c in sandbox.calls if c.action == "AssumeRole"] == ["plan"]


def test_a_sensitive_value_stays_out_of_plans_and_logs_while_the_ids_show(module, sandbox):
    module.env |= {"TF_VAR_token": "hunter2", "TF_LOG": "trace"}
    configuration = f"""{DEFAULTS}
    variable "token" {{ sensitive = true }}
    provider "nodeclass" {{ kubernetes_version = "1.33" }}
    data "nodeclass_manifest" "class" {{
      name     = "class"
      defaults = local.defaults
      settings = {{ spec = {{
        amiSelectorTerms = [{{ alias = "bottlerocket@v1.46.0" }}]
        tags             = {{ token = var.token }}
        userData         = "[settings.kubernetes]\\n${{var.token}} = 1\\n"
      }} }}
    }}
    resource "terraform_data" "yaml" {{ triggers_replace = data.nodeclass_manifest.class.yaml }}
    resource "terraform_data" "json" {{ triggers_replace = jsondecode(data.nodeclass_manifest.class.json) }}
    output "ids" {{ value = data.nodeclass_manifest.class.ids }}
    output "pin" {{ value = data.nodeclass_manifest.class.pin }}
    """
    module.declare(configuration)
    said = module.run("apply", "-auto-approve")
    assert sandbox.release_image("bottlerocket", "v1.46.0") in said.stdout
    assert "hunter2" not in said.text

    module.write("main.tf", (module.path / "main.tf").read_text().replace("} = 1", "} = = 1"))
    said = module.run("plan", code=1)
    assert "show_values" in said.text
    assert "hunter2" not in said.text


def test_unknown_values_wait_for_apply(module, sandbox):
    configuration = f"""{DEFAULTS}
    resource "terraform_data" "later" {{ input = {{ cluster = "ing", release = "v20260714" }} }}
    provider "nodeclass" {{ cluster_name = "stag${{terraform_data.later.output.cluster}}" }}
    data "nodeclass_manifest" "late" {{
      name     = "late"
      defaults = local.defaults
      settings = {{ spec = {{ amiSelectorTerms = [{{ alias = "al2023@${{terraform_data.later.output.release}}" }}] }} }}
    }}
    output "release" {{ value = data.nodeclass_manifest.late.pin.release }}
    data "nodeclass_ami" "early" {{
      alias = "al2023@latest"
      # depends_on = [terraform_data.later]
    }}
    """
    module.declare(configuration)
    (error,) = module.diagnostics("plan", code=1)
    assert error["summary"] == "the provider's cluster_name is not known until apply [provider-setting-unknown]"
    assert '"early"' in error["line"]

    module.declare(configuration.replace("# depends_on", "depends_on"))
    assert "release = (known after apply)" in module.run("plan", "-out=plan").stdout
    assert sandbox.calls == []
    module.run("apply", "plan")
    assert module.outputs() == {"release": "v20260714"}


def test_diagnostics_point_at_their_lines(module):
    module.declare(f"""{DEFAULTS}
    provider "nodeclass" {{ kubernetes_version = "1.33" }}
    data "nodeclass_ami" "absent" {{
      variant  = "standard"
      image_id = "ami-0123456789abcdef0"
    }}
    data "nodeclass_ami" "vague" {{
      alias = "al2023@v20240625"
    }}
    data "nodeclass_manifest" "key" {{
      name     = "key"
      defaults = merge(local.defaults, {{ keyName = "lost" }})
      settings = {{ spec = {{ amiSelectorTerms = [{{ alias = "al2023@latest" }}] }} }}
    }}
    """)
    found = module.diagnostics("plan", code=1)
    errors = {item["line"].split()[0]: item["summary"] for item in found if item["severity"] == "error"}
    assert errors.keys() == {"image_id", "defaults"}
    assert errors["defaults"].startswith("defaults.keyName: there is no key pair 'lost'")
    warnings = " ".join(item["summary"] for item in found if item["severity"] == "warning")
    assert "was deprecated on" in warnings


def test_validate_finds_mistakes_without_aws(module, sandbox):
    module.declare("""
    provider "nodeclass" {
      region = "Oregon"
    }
    data "nodeclass_manifest" "typo" {
      name     = "typo"
      settings = { spec = { amiSelectorTerms = [{ alias = "al2023@latest" }] }, minimum_age = "7d" }
    }
    """)
    (region,) = module.run("validate", "-json", code=1).json["diagnostics"]
    assert region["snippet"]["code"].strip() == 'region = "Oregon"'

    module.write("main.tf", (module.path / "main.tf").read_text().replace("Oregon", "us-west-2"))
    (typo,) = module.run("validate", "-json", code=1).json["diagnostics"]
    assert typo["detail"] == "Did you mean 'minimumAge'?"
    assert typo["snippet"]["code"].strip().startswith("settings")
    assert sandbox.calls == []


def test_parallel_reads_share_requests_and_repeat_none(module, sandbox):
    images = [sandbox.add_image(f"team-{number}") for number in range(30)]
    module.declare(f"""
    provider "nodeclass" {{ cluster_name = "prod" }}
    data "nodeclass_ami" "each" {{
      for_each = toset({json.dumps(images)})
      image_id = each.key
    }}
    """)
    sandbox.latency = 0.2
    module.run("plan")
    calls = Counter(call.action for call in sandbox.calls)
    assert calls["GetCallerIdentity"] == calls["DescribeCluster"] == 1
    assert 0 < calls["DescribeImages"] <= len(images) // 2
