variable "classes" {
  description = "Each class's settings, by its name. The keys are those of a class in stack config, in camelCase."
  type        = any
}

variable "defaults" {
  description = "Settings that every class inherits. Maps merge, lists replace, and a class's `null` removes a default."
  type        = any
  default     = {}
}

variable "pins" {
  description = "Always `var.pins`, which the `nodeclass` commands write. A class without a pin takes each new release. A pin without a class stops the plan, so modules that share the variable each need their own part of it."
  type        = any
}

variable "require_pins" {
  description = "Make a class without a pin an error. Set it in production, where a forgotten pins file would replace nodes."
  type        = bool
  default     = false
}

variable "manifest_dir" {
  description = "Write each manifest to `NAME.yaml` in this folder, for Argo CD or Flux. The files hold user data in plain text."
  type        = string
  default     = null
}

variable "apply_to_cluster" {
  description = "Apply each manifest with `kubernetes_manifest`, whose plans show user data. Configure the `kubernetes` provider in the root module."
  type        = bool
  default     = false
}

variable "force_conflicts" {
  description = "Take over the fields that kubectl or Helm has set in the live objects. Without it, an apply stops at them."
  type        = bool
  default     = false
}

variable "show_values" {
  description = "Let errors and warnings quote the classes' settings, which may hold secrets."
  type        = bool
  default     = false
}
