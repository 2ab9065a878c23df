name: payments
description: Production in two regions, with its class in code
runtime: python
