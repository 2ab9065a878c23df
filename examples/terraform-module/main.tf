terraform {
  required_version = ">= 1.5"

  required_providers {
    # Run `terraform-provider-nodeclass install` once, before init.
    nodeclass  = { source = "plugins.invalid/pulumi-nodeclass/nodeclass", version = "~> 0.1.0" }
    kubernetes = { source = "hashicorp/kubernetes", version = ">= 2.20" }
  }
}

locals {
  # The key of each class, by the name of its object. merge() stands in for try() and lookup(), whose result is
  # unknown if any part of the class is.
  keys = {
    for key, class in var.classes :
    coalesce(merge({ name = null }, merge({ metadata = null }, class).metadata).name, key) => key
  }

  unused_pins = var.pins == null ? [] : [for key in keys(var.pins) : key if !contains(keys(var.classes), key)]
}

# Terraform reads ten classes at a time. This lets all of them share their requests to AWS. No class depends on it.
data "nodeclass_read_ahead" "this" {
  terms = {
    for key, class in var.classes :
    key => merge({ amiSelectorTerms = null }, merge({ spec = null }, class).spec).amiSelectorTerms
  }
  pins = var.pins
}

# One module for each class, as Terraform makes every instance of a resource depend on all instances of another.
module "class" {
  source   = "./class"
  for_each = local.keys

  name             = each.value
  settings         = var.classes[each.value]
  defaults         = var.defaults
  pin              = try(var.pins[each.value], null)
  require_pin      = var.require_pins
  unused_pins      = local.unused_pins
  manifest_dir     = var.manifest_dir
  apply_to_cluster = var.apply_to_cluster
  force_conflicts  = var.force_conflicts
}

# Earlier versions of this module kept the objects here. A plan stops until each has a moved block.
resource "kubernetes_manifest" "class" {
  for_each = {}

  manifest = each.value

  lifecycle {
    prevent_destroy = true
  }
}
