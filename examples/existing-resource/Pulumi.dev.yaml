config:
  aws:region: us-west-2
  nodeclass:kubernetesVersion: "1.33"
