terraform {
  required_providers { nodeclass = { source = "plugins.invalid/pulumi-nodeclass/nodeclass" } }
}
provider "nodeclass" { cluster_name = "prod" }
variable "pins" { default = {} }
module "nodes" {
  source       = "./modules/nodeclass"
  classes      = yamldecode(file("classes.yaml"))
  pins         = var.pins
  manifest_dir = "manifests"
}
