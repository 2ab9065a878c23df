terraform {
  required_providers {
    nodeclass = { source = "plugins.invalid/pulumi-nodeclass/nodeclass" }
  }
}

variable "release" {}

provider "nodeclass" {
  region             = "us-west-2"
  kubernetes_version = "1.33"
}

data "nodeclass_manifest" "general" {
  name = "general"
  settings = {
    architectures = ["amd64"]
    spec = {
      amiSelectorTerms           = [{ alias = "al2023@${var.release}" }]
      role                       = "nodes"
      subnetSelectorTerms        = [{ tags = { cluster = "test" } }]
      securityGroupSelectorTerms = [{ tags = { cluster = "test" } }]
    }
  }
}

resource "terraform_data" "general" {
  triggers_replace = data.nodeclass_manifest.general.yaml
}

resource "nodeclass_deployment" "general" {
  record     = data.nodeclass_manifest.general.record
  depends_on = [terraform_data.general]
}

data "nodeclass_ami" "system" {
  alias         = "bottlerocket@v1.46.0"
  architectures = ["arm64"]
}

resource "nodeclass_deployment" "system" {
  record = data.nodeclass_ami.system.record
}
