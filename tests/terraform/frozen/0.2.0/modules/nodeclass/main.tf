terraform {
  required_version = ">= 1.4"

  required_providers {
    # Run `terraform-provider-nodeclass install` once, before init.
    nodeclass  = { source = "plugins.invalid/pulumi-nodeclass/nodeclass", version = "~> 0.1.0" }
    kubernetes = { source = "hashicorp/kubernetes", version = ">= 2.20" }
    local      = { source = "hashicorp/local", version = ">= 2.2" }
  }
}

data "nodeclass_manifest" "class" {
  for_each = var.classes

  name        = each.key
  settings    = each.value
  defaults    = var.defaults
  pin         = try(var.pins[each.key], null)
  require_pin = var.require_pins

  lifecycle {
    precondition {
      condition     = var.manifest_dir != null || var.apply_to_cluster
      error_message = "Nothing would deliver the classes. Set manifest_dir, or apply_to_cluster = true."
    }
  }
}

resource "local_sensitive_file" "class" {
  for_each = { for name, class in data.nodeclass_manifest.class : name => class if var.manifest_dir != null }

  filename             = "${var.manifest_dir}/${each.key}.yaml"
  content              = each.value.yaml
  file_permission      = "0600"
  directory_permission = "0755"
}

resource "kubernetes_manifest" "class" {
  for_each = { for name, class in data.nodeclass_manifest.class : name => class if var.apply_to_cluster }

  manifest = jsondecode(each.value.json)

  field_manager {
    force_conflicts = var.force_conflicts
  }
}

resource "nodeclass_deployment" "class" {
  for_each = data.nodeclass_manifest.class

  record = each.value.record

  # So that images which were not delivered are not recorded either.
  depends_on = [local_sensitive_file.class, kubernetes_manifest.class]
}
