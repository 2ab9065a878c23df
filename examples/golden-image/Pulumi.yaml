name: golden-image
description: An image that another account builds and shares through SSM
runtime: python
