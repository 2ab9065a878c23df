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
        amiSelectorTerms = [{ alias = "al2023@latest" }]
        kubelet          = { maxPods = 110 }
      }
      keyName        = "ops"
      identityLabels = true
      userDataFile   = "${path.module}/general.sh"
    }
    system = {
      spec          = { amiSelectorTerms = [{ alias = "bottlerocket@latest" }] }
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

  triggers_replace = each.value.yaml
}

# Warns in a plan that replaces nodes, and keeps the history for the nodeclass commands.
resource "nodeclass_deployment" "class" {
  for_each = data.nodeclass_manifest.class

  record     = each.value.record
  depends_on = [terraform_data.class]
}

# Only the images, for an EC2NodeClass or a launch template that is written elsewhere. These float.
data "nodeclass_ami" "gpu" {
  alias         = "al2023@latest"
  variant       = "nvidia"
  architectures = ["amd64"]
  minimum_age   = "7d"
}
