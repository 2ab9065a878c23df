# The module that the docs recommend. Beyond the recipe's look-ups, it plans a manifest and a history for each class.
terraform {
  required_providers {
    nodeclass = { source = "plugins.invalid/pulumi-nodeclass/nodeclass" }
  }
}

provider "nodeclass" {
  kubernetes_version = "1.33"
}

variable "classes" {
  type = number
}

variable "pins" {
  default = {}
}

module "nodes" {
  source = "./modules/nodeclass"

  defaults = {
    keyName = "ops"
    spec = {
      amiFamily                  = "AL2023"
      role                       = "nodes"
      subnetSelectorTerms        = [{ tags = { cluster = "bench" } }]
      securityGroupSelectorTerms = [{ tags = { cluster = "bench" } }]
    }
  }
  classes = {
    for number in range(var.classes) : "c${number}" => {
      spec = {
        amiSelectorTerms = [{ ssmParameter = "/fleet/${number}" }]
        userData         = "#!/bin/bash\nset -eu\nmkdir -p /etc/fleet\necho c${number} >/etc/fleet/class\n"
      }
    }
  }
  pins         = var.pins
  manifest_dir = "manifests"
}

output "ids" {
  value = module.nodes.image_ids
}
