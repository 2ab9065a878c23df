# The usual way to resolve an image in Terraform: a parameter and an image look-up for each class.
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

variable "classes" {
  type = number
}

data "aws_ssm_parameter" "class" {
  count = var.classes
  name  = "/fleet/${count.index}"
}

data "aws_ami" "class" {
  count  = var.classes
  owners = ["self"]
  filter {
    name   = "image-id"
    values = [data.aws_ssm_parameter.class[count.index].insecure_value]
  }
}

output "ids" {
  value = data.aws_ami.class[*].id
}
