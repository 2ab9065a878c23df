name: existing-resource
description: Reviewed images for an EC2NodeClass that you already manage
runtime: python
