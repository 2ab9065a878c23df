# Declares EC2NodeClasses with checked and pinned images, and delivers them as files or to a cluster. Copy it with its
# `class` folder, or take it by a git URL, so that an upgrade is a change of `ref`. It needs Terraform 1.5 or any OpenTofu.
#
# ```hcl
# source = "git::https://git.example.com/pulumi-nodeclass.git//examples/terraform-module?ref=TAG"
# ```
#
# Each class is the child module `module.class["NAME"]`. NAME is its `metadata.name`, or else its key, and must be known
# in the plan.
#
# | If you | Then |
# |---|---|
# | Take a role, a subnet or a tag from a resource that is yet to be made | The plan shows the images. Only those fields are unknown |
# | Apply a saved plan after a release came out | It delivers the images of the plan |
# | Apply a saved plan after its images were blocked | It stops before that class's object or file is touched |
# | Rename a class, and keep `metadata.name` | The object and the history stay, and the file takes the new name. Rename the pin too |
# | Rename the module, move a class, or upgrade from the module of 0.2.0 | The plan stops, and prints the `moved` blocks to add |
# | Remove a class, or `destroy -target` its object | The plan warns that its history goes. No other class is touched |
#
# - An apply needs the AWS credentials and `nodeclass.yaml` too, as it checks each class that changes again.
# - While something in the module's `depends_on` changes, the chosen images wait in `.terraform/nodeclass/`. Apply in the
#   same folder, or bring that along. Otherwise a class without a pin chooses again, and if the images differ, Terraform
#   stops with "inconsistent final plan". It does so too if the apply rewrites a `userDataFile`.
# - Blocks are not checked when a `kubernetes_manifest` changes and its class does not, as after an edit by hand or a failed
#   apply. `nodeclass review --plan --fail-on blocked` just before the apply covers that.
#
# ### Take over from kubectl, Helm or GitOps
#
# Save the live class, and declare it under its own name: `general = { fromFile = "classes/general.yaml" }`, with
# `emit = "alias"` if it has an alias. Pin it, with `--release` if its nodes are not on the newest, and check with
# `nodeclass review --fail-on replacement` against the cluster. With `manifest_dir`, put the new file in the old one's
# place. With `apply_to_cluster`, set `force_conflicts` for one apply, and import the object:
#
# ```hcl
# import {
#   to = module.nodes.module.class["general"].kubernetes_manifest.this[0]
#   id = "apiVersion=karpenter.k8s.aws/v1,kind=EC2NodeClass,name=general"
# }
# ```
#
# An import cannot turn an alias into ids, as the `kubernetes` provider would send both. A later apply can. Afterwards,
# remove the former manager from the object's `metadata.managedFields`, or a field that you remove stays in the cluster.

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
  show_values      = var.show_values
}

# Earlier versions of this module kept the objects here. A plan stops until each has a moved block.
resource "kubernetes_manifest" "class" {
  for_each = {}

  manifest = each.value

  lifecycle {
    prevent_destroy = true
  }
}
