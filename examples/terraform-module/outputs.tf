output "image_ids" {
  description = "By class, amd64 first."
  value       = { for object, key in local.keys : key => module.class[object].result.ids }

  precondition {
    condition     = length(local.unused_pins) == 0
    error_message = "No class has the pin ${join(" or ", local.unused_pins)} [pin-unused]. If its class was renamed, rename the pin too. Otherwise remove it with `nodeclass unpin`."
  }
}

output "requirements" {
  description = "For the NodePools that use each class."
  value       = { for object, key in local.keys : key => module.class[object].result.requirements }
}
