# yaml-language-server: $schema=../../docs/fleet.schema.json
format: 1

# Add `context: NAME` to each, and a wave also needs Ready nodes on the images that it passes on.
environments:
  staging: {pulumi: platform}
  canary: {pulumi: platform}
  pay-use1: {pulumi: payments, stack: prod-use1}
  pay-euw1: {pulumi: payments, stack: prod-euw1}

waves:
  - {environments: [staging], soak: 2d}
  - {environments: [canary], soak: 3d}
  - {environments: ["pay-*"]}
