output "image_ids" {
  description = "The AMI ids of each class, amd64 first."
  value       = { for object, key in local.keys : key => module.class[object].result.ids }

  precondition {
    condition     = length(local.unused_pins) == 0
    error_message = "No class has the pin ${join(" or ", local.unused_pins)} [pin-unused]. If its class was renamed, rename the pin too. Otherwise run `nodeclass unpin --env NAME ${join(" ", local.unused_pins)}`."
  }
}

output "requirements" {
  description = "For each class, the NodePool requirements that fit its images."
  value       = { for object, key in local.keys : key => module.class[object].result.requirements }
}
