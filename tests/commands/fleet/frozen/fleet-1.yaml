# Format 1, with every key. Never edit this file.
format: 1
environments:
  staging: {pulumi: platform, context: staging}
  pay-use1: {pulumi: payments, stack: acme/prod-use1, snapshot: snapshots/pay-use1.json}
  legacy:
    terraform: infra/legacy
    workspace: prod
    pinsFile: infra/legacy/prod.pins.tfvars.json
    varFiles: [infra/legacy/prod.tfvars]
    command: tofu
waves:
  - {environments: [staging], soak: 2d}
  - {environments: ["pay-*", legacy], allow: [no-ready-node], hold: Year-end freeze}
blocked:
  - {release: v20261101, reason: Pods lose DNS}
  - {release: v20261108, variants: [nvidia], reason: The driver does not load}
  - {image: ami-0123456789abcdef0, sameAs: [golden-3], owner: "111122223333", reason: "Wrong\nkernel"}
packageLists: [images/packages]
