terraform {
  required_providers {
    nodeclass  = { source = "plugins.invalid/pulumi-nodeclass/nodeclass" }
    kubernetes = { source = "hashicorp/kubernetes" }
  }

  backend "s3" {
    bucket = "example-terraform-state"
    key    = "prod/nodes.tfstate"
    region = "us-west-2"
  }
}

provider "nodeclass" {
  region       = "us-west-2"
  cluster_name = "prod"
}

provider "kubernetes" {
  config_context = "prod"
}

variable "pins" {
  type    = any
  default = {}
}

module "nodes" {
  source = "../../modules/nodes"

  cluster_name = "prod"
  pins         = var.pins
}
