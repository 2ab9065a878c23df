# One output with one reference, as OpenTofu copies every class's planned change for each reference to the resource.
output "result" {
  value = one([for class in [nodeclass_class.this] : { ids = class.ids, requirements = class.requirements }])
}
