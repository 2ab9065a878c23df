format: 1
environments:
  prod: {terraform: ., pinsFile: prod.pins.tfvars.json}
blocked:
  - {release: v20260201, reason: "Pods lose DNS"}
