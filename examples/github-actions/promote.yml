# Each working day, opens a pull request that moves prod's pins and manifests to what staging has run for three days.
# Copy it to .github/workflows/, and let Actions create pull requests in the repository's settings.
name: Promote node images

on:
  schedule:
    - cron: "17 6 * * 1-5"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write
  id-token: write

concurrency: nodeclass-promote

defaults:
  run:
    working-directory: . # The folder of the Pulumi project and its requirements.txt.

jobs:
  promote:
    runs-on: ubuntu-latest
    env:
      PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # With nodeclass:deployBranch, the history is what tells the soak.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      - uses: pulumi/actions@v6 # with no command, it only installs the CLI
      - name: Prepare the project
        run: pulumi install # Previews run side by side, and each would otherwise create the project's virtualenv.
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.PROD_PREVIEW_ROLE_ARN }}
          aws-region: us-west-2

      - name: Promote what has soaked
        run: nodeclass promote --from staging --to prod --min-soak 3d --only-soaked --render

      - name: Open or update the pull request
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCH: promote-node-images
        run: |
          git add --update
          # A new manifest has a new owner file beside it.
          git ls-files -z --others --exclude-standard ':/*.owner' | xargs -0 -r dirname -z | xargs -0 -r git add --
          number=$(gh pr list --head "$BRANCH" --json number,isCrossRepository \
            --jq 'map(select(.isCrossRepository | not)) | .[0].number // empty')
          if git diff --cached --quiet; then
            echo "Nothing to promote."
            # A block may have overtaken it.
            [ -z "$number" ] || gh pr close "$number" --delete-branch --comment 'This is no longer due.'
            exit 0
          fi
          # A pull request made with this token starts no workflow, so the review goes into its description.
          nodeclass review --stack prod --format markdown > "$RUNNER_TEMP/review.md"
          git switch --create "$BRANCH"
          git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' \
            commit --message 'Promote node images from staging to prod'
          git push --force origin "$BRANCH"
          if [ -n "$number" ]; then
            gh pr edit "$number" --body-file "$RUNNER_TEMP/review.md"
          else
            gh pr create --head "$BRANCH" --title 'Promote node images to prod' --body-file "$RUNNER_TEMP/review.md"
          fi
