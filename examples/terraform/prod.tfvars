# Production moves only when a pull request changes prod.pins.tfvars.json, which `nodeclass promote` writes.
cluster_name = "prod"
require_pins = true
