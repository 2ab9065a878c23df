name: publisher
description: Publishes a team's own image under an SSM parameter, and selects it from there
runtime: python
