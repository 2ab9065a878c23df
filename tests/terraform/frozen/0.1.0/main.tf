terraform {
  required_version = ">= 1.4"

  required_providers {
    # Run `terraform-provider-nodeclass install` once, before init.
    nodeclass = {
      source  = "plugins.invalid/pulumi-nodeclass/nodeclass"
      version = "~> 0.1.0"
    }
  }
}

provider "nodeclass" {
  region       = var.region
  cluster_name = var.cluster_name
}

locals {
  discovery = [{ tags = { "karpenter.sh/discovery" = var.cluster_name } }]

  defaults = {
    variant = "standard"
    spec = {
      role                       = "KarpenterNodeRole-${var.cluster_name}"
      subnetSelectorTerms        = local.discovery
      securityGroupSelectorTerms = local.discovery
    }
  }

  classes = {
    general = {
      spec = {
        amiSelectorTerms = [{ alias = "al2023@v20260714" }]
        kubelet          = { maxPods = 110 }
      }
      keyName        = "ops"
      identityLabels = true
      userDataFile   = "${path.module}/general.sh"
    }
    system = {
      spec          = { amiSelectorTerms = [{ alias = "bottlerocket@v1.46.0" }] }
      architectures = ["arm64"]
      minimumAge    = "7d"
    }
  }
}

data "nodeclass_manifest" "class" {
  for_each = local.classes

  name        = each.key
  settings    = each.value
  defaults    = local.defaults
  pin         = try(var.pins[each.key], null)
  require_pin = var.require_pins
}

# terraform_data needs no other provider and no cluster. To deliver the manifest, use kubectl_manifest instead.
resource "terraform_data" "class" {
  for_each = data.nodeclass_manifest.class

  input = each.value.yaml
}

# Only the images, for an EC2NodeClass or a launch template that is written elsewhere. No pin holds these.
data "nodeclass_ami" "gpu" {
  alias         = "al2023@v20260714"
  variant       = "nvidia"
  architectures = ["amd64"]
  minimum_age   = "7d"
}
