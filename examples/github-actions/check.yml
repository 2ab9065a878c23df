# Fails a pull request whose manifests are not what its settings and pins give. Copy it to .github/workflows/.
#
# It runs the project's program with a read-only role. GitHub gives a fork's pull request no credentials, so there it
# fails until a maintainer pushes the change to a branch of this repository.
name: Check node manifests

on: pull_request

permissions:
  contents: read
  id-token: write

defaults:
  run:
    working-directory: . # The folder of the Pulumi project and its requirements.txt.

jobs:
  check:
    runs-on: ubuntu-latest
    env:
      PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # With nodeclass:deployBranch, that branch is read too.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      - uses: pulumi/actions@v6 # with no command, it only installs the CLI
      - name: Prepare the project
        run: pulumi install # Previews run side by side, and each would otherwise create the project's virtualenv.
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.PREVIEW_ROLE_ARN }}
          aws-region: us-west-2

      - name: Check the manifests
        run: nodeclass render --check
