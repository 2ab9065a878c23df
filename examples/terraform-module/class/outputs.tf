output "image_ids" {
  value = nodeclass_class.this.ids
}

output "requirements" {
  value = nodeclass_class.this.requirements
}
