# This file is maintained automatically by "tofu init".
# Manual edits may be lost in future updates.

provider "plugins.invalid/pulumi-nodeclass/nodeclass" {
  version     = "0.1.0"
  constraints = "~> 0.1.0"
  hashes = [
    "h1:DVA+8FTdH21XKEubVHVlo0qU8sacbF7AcdcSL8rzYAU=",
  ]
}
