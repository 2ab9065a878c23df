# Production moves only when a pull request changes prod.pins.tfvars, which docs/terraform.md shows how to make.
cluster_name = "prod"
require_pins = true
