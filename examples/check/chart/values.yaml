cluster: staging
classes:
  general:
    alias: al2023@v20260714
    volumeSize: 50Gi
