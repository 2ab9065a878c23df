output "pins" {
  description = "The images in use, in the form that var.pins takes."
  value       = { for name, class in data.nodeclass_manifest.class : name => class.pin }
}

output "image_ids" {
  description = "A plan hides the manifests, and shows here which images change."
  value       = { for name, class in data.nodeclass_manifest.class : name => class.ids }
}

output "manifests" {
  value     = { for name, class in data.nodeclass_manifest.class : name => class.yaml }
  sensitive = true
}

output "requirements" {
  description = "For the NodePools that use each class."
  value       = { for name, class in data.nodeclass_manifest.class : name => class.requirements }
}

output "gpu_image_ids" {
  value = data.nodeclass_ami.gpu.ids
}
