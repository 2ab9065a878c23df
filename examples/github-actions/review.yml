# Shows on each pull request what it does to nodes. Copy it to .github/workflows/.
#
# It covers every project of the repository, and needs no credentials. The review goes to the job's summary, and into
# one comment that is kept up to date. A fork's pull request gets only the summary, as its token cannot write.
name: Review node images

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: nodeclass-review-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5 # The pull request, merged into its base. So it meets the blocks that the base has gained.
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt

      - name: Compare the files
        run: |
          echo '<!-- nodeclass-review -->' > "$RUNNER_TEMP/review.md"
          nodeclass review --base HEAD^ --format markdown >> "$RUNNER_TEMP/review.md"
          cat "$RUNNER_TEMP/review.md" >> "$GITHUB_STEP_SUMMARY"

      - name: Write the comment
        if: github.event.pull_request.head.repo.full_name == github.repository
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          ours='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith("<!-- nodeclass-review -->")))'
          ids=$(gh api --paginate "repos/$GITHUB_REPOSITORY/issues/$NUMBER/comments" --jq "$ours | .id")
          body="body=@$RUNNER_TEMP/review.md"
          if [ -n "$ids" ]; then
            gh api --method PATCH "repos/$GITHUB_REPOSITORY/issues/comments/${ids%%$'\n'*}" --field "$body"
          else
            gh api --method POST "repos/$GITHUB_REPOSITORY/issues/$NUMBER/comments" --field "$body"
          fi
