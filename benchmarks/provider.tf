# What recipe.tf does, with our provider: the checked image of each class's parameter.
terraform {
  required_providers {
    nodeclass = { source = "plugins.invalid/pulumi-nodeclass/nodeclass" }
  }
}

provider "nodeclass" {
  kubernetes_version = "1.33"
  read_ahead         = var.read_ahead ? [for number in range(var.classes) : "/fleet/${number}"] : []
}

variable "classes" {
  type = number
}

variable "read_ahead" {
  type    = bool
  default = false
}

data "nodeclass_ami" "class" {
  count         = var.classes
  ssm_parameter = "/fleet/${count.index}"
}

output "ids" {
  value = data.nodeclass_ami.class[*].ids[0]
}
