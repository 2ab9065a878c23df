# The classes that every cluster has.

variable "cluster_name" {
  type = string
}

variable "pins" {
  type = any
}

locals {
  discovery = [{ tags = { "karpenter.sh/discovery" = var.cluster_name } }]
}

module "classes" {
  # In your own repository, use a git URL here. The README has one.
  source = "../../../terraform-module"

  defaults = {
    spec = {
      role                       = "KarpenterNodeRole-${var.cluster_name}"
      subnetSelectorTerms        = local.discovery
      securityGroupSelectorTerms = local.discovery
    }
  }
  classes = {
    general = { spec = { amiSelectorTerms = [{ alias = "al2023@latest" }] } }
  }

  pins             = var.pins
  require_pins     = true
  apply_to_cluster = true
}
