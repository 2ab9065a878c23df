# Keeps one comment on each pull request up to date with what its pins change. Copy it to .github/workflows/.
#
# pull_request_target lets it comment on a fork's pull request. That is safe only while nothing from the pull request
# is installed or run: `nodeclass review --base` reads the stack files as data, and needs no credentials.
name: Review node images

on:
  pull_request_target:
    paths: ["Pulumi.*.yaml"]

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
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install from the base branch
        run: pip install -r requirements.txt

      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          path: proposed
          fetch-depth: 0
          persist-credentials: false
      - name: Compare the pins
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          fork_point=$(git -C proposed merge-base "$BASE" HEAD)
          echo '<!-- nodeclass-review -->' > review.md
          nodeclass review --cwd proposed --base "$fork_point" --format markdown >> review.md

      - name: Write the comment
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          ours='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith("<!-- nodeclass-review -->")))'
          ids=$(gh api --paginate "repos/$GITHUB_REPOSITORY/issues/$NUMBER/comments" --jq "$ours | .id")
          if [ -n "$ids" ]; then
            gh api --method PATCH "repos/$GITHUB_REPOSITORY/issues/comments/${ids%%$'\n'*}" --field body=@review.md
          else
            gh api --method POST "repos/$GITHUB_REPOSITORY/issues/$NUMBER/comments" --field body=@review.md
          fi
