# Checks the node classes before each commit. Add it to .pre-commit-config.yaml, and keep the hook that fits.
# Both need `nodeclass` on PATH, and no credentials.
repos:
  - repo: local
    hooks:
      - id: nodeclass-check
        name: Check the node classes
        language: system
        entry: nodeclass check --offline karpenter
        files: ^karpenter/
        # Given only the changed files, a commit that touches no class would fail for holding none.
        pass_filenames: false
      - id: nodeclass-check-chart
        name: Check the chart's node classes
        language: system
        entry: bash -o pipefail -c 'helm template chart | nodeclass check --offline -'
        files: ^chart/
        pass_filenames: false
