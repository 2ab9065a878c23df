# Shows on each pull request's summary what it does to nodes. Copy it to .github/workflows/.
#
# It asks AWS if the repository has the variables NODECLASS_ROLE (a read-only role that GitHub may assume) and
# AWS_REGION. Without them, and for a fork, it compares the text alone.
name: Check node classes

on: pull_request

permissions:
  contents: read
  id-token: write

env:
  MANIFESTS: karpenter # A folder of manifests, or a Helm chart.
  KUBERNETES_VERSION: "1.33"

jobs:
  check:
    runs-on: ubuntu-latest
    env:
      ASK_AWS: ${{ vars.NODECLASS_ROLE != '' && !github.event.pull_request.head.repo.fork }}
    steps:
      - uses: actions/checkout@v5 # the pull request, merged into its base
        with:
          fetch-depth: 2
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt # which lists pulumi-nodeclass
      - if: env.ASK_AWS == 'true'
        uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.NODECLASS_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}

      - name: Review the classes
        run: |
          set -o pipefail
          flags=(-k "$KUBERNETES_VERSION" --format markdown)
          if [ "$ASK_AWS" = true ]; then flags+=(--fail-on "downgrade,owner-change"); else flags+=(--offline); fi
          if [ -f "$MANIFESTS/Chart.yaml" ]; then
            git worktree add --quiet --detach "$RUNNER_TEMP/base" HEAD^
            helm template "$RUNNER_TEMP/base/$MANIFESTS" > "$RUNNER_TEMP/base.yaml"
            helm template "$MANIFESTS" | nodeclass check - --against "$RUNNER_TEMP/base.yaml" "${flags[@]}"
          else
            nodeclass check "$MANIFESTS" --base HEAD^ "${flags[@]}"
          fi | tee -a "$GITHUB_STEP_SUMMARY"
