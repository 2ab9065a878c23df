variable "classes" {
  description = "Each class's settings by its name, as under nodeclass:classes in stack config."
  type        = any
}

variable "defaults" {
  description = "Settings that lie under every class."
  type        = any
  default     = {}
}

variable "pins" {
  description = "The root module's variable of this name, which the nodeclass commands write. A class without one floats, and one without a class is an error."
  type        = any
}

variable "require_pins" {
  description = "Make a class without a pin an error."
  type        = bool
  default     = false
}

variable "manifest_dir" {
  description = "Write each manifest to NAME.yaml in this folder. The files hold user data in plain text."
  type        = string
  default     = null
}

variable "apply_to_cluster" {
  description = "Apply each manifest with the kubernetes provider, which shows user data in its plans."
  type        = bool
  default     = false
}

variable "force_conflicts" {
  description = "Take over the fields that kubectl or Helm has set in the live objects."
  type        = bool
  default     = false
}
