output "image_ids" {
  description = "By class, amd64 first."
  value       = { for name, class in data.nodeclass_manifest.class : name => class.ids }
}

output "requirements" {
  description = "For the NodePools that use each class."
  value       = { for name, class in data.nodeclass_manifest.class : name => class.requirements }
}
