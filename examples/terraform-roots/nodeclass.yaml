# yaml-language-server: $schema=../../docs/fleet.schema.json
format: 1

# Each one's pins are in nodeclass.auto.tfvars.json in its folder.
environments:
  staging: {terraform: envs/staging, context: staging}
  prod: {terraform: envs/prod, context: prod}

waves:
  - {environments: [staging], soak: 2d}
  - {environments: [prod]}
