name: platform
description: Staging and the canary, with their class in stack config
runtime: python
