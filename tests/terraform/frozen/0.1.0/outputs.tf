output "pins" {
  description = "The images in use, in the form that var.pins takes."
  value       = { for name, class in data.nodeclass_manifest.class : name => class.pin }
}

output "manifests" {
  value = { for name, class in terraform_data.class : name => class.output }
}

output "requirements" {
  description = "For the NodePools that use each class."
  value       = { for name, class in data.nodeclass_manifest.class : name => class.requirements }
}

output "gpu_image_ids" {
  value = data.nodeclass_ami.gpu.ids
}
