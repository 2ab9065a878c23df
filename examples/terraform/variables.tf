variable "region" {
  type    = string
  default = "us-west-2"
}

variable "cluster_name" {
  description = "The EKS cluster. Its Kubernetes version decides which images fit."
  type        = string
}

variable "pins" {
  description = "By class name, as the nodeclass commands write them. A class without one floats."
  type        = any
  default     = {}
}

variable "require_pins" {
  description = "Make a class without a pin an error."
  type        = bool
  default     = false
}
