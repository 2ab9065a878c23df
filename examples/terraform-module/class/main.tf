terraform {
  required_providers {
    nodeclass  = { source = "plugins.invalid/pulumi-nodeclass/nodeclass" }
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}

locals {
  file = var.manifest_dir == null ? null : "${var.manifest_dir}/${var.name}.yaml"

  # The part of each layer that chooses the images. It is known although a role or a subnet is not.
  image_keys      = ["architectures", "emit", "exclude", "fromFile", "includeDeprecated", "minimumAge", "variant", "waive"]
  image_spec_keys = ["amiFamily", "amiSelectorTerms"]
  choosing = [
    for layer in [merge({ spec = null, metadata = null }, var.settings), merge({ spec = null, metadata = null }, var.defaults)] : merge(
      { for key, value in layer : key => value if contains(local.image_keys, key) },
      { spec = { for key, value in merge({}, layer.spec) : key => value if contains(local.image_spec_keys, key) } },
      { metadata = { for key, value in merge({}, layer.metadata) : key => value if key == "name" } },
    )
  ]
}

# A saved plan keeps what a data source has read, so the apply gets the images of the plan.
data "nodeclass_choice" "this" {
  name     = var.name
  settings = local.choosing[0]
  defaults = local.choosing[1]
  pin      = var.pin
  file     = local.file
}

# A resource is planned although some of its settings are unknown. It is checked again before anything is delivered.
resource "nodeclass_class" "this" {
  name        = var.name
  settings    = var.settings
  defaults    = var.defaults
  pin         = var.pin
  require_pin = var.require_pin
  unused_pins = length(var.unused_pins) == 0 ? null : var.unused_pins
  file        = local.file
  show_values = var.show_values ? true : null
  choice      = data.nodeclass_choice.this.choice
  planned_at  = plantimestamp()

  lifecycle {
    precondition {
      condition     = var.manifest_dir != null || var.apply_to_cluster
      error_message = "Nothing would deliver the classes. Set manifest_dir, or apply_to_cluster = true."
    }
  }
}

resource "nodeclass_file" "this" {
  count = var.manifest_dir == null ? 0 : 1

  filename = local.file
  content  = nodeclass_class.this.yaml
}

resource "kubernetes_manifest" "this" {
  count = var.apply_to_cluster ? 1 : 0

  manifest = nodeclass_class.this.manifest

  field_manager {
    force_conflicts = var.force_conflicts
  }
}

resource "nodeclass_deployment" "this" {
  record = nodeclass_class.this.record

  # So that images which were not delivered are not recorded either.
  depends_on = [nodeclass_file.this, kubernetes_manifest.this]
}
