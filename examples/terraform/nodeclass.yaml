format: 1
environments:
  staging: {terraform: ., workspace: staging, varFiles: [staging.tfvars], pinsFile: staging.pins.tfvars.json}
  prod: {terraform: ., workspace: prod, varFiles: [prod.tfvars], pinsFile: prod.pins.tfvars.json}
