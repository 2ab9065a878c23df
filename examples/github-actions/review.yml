# Keeps one comment on each pull request up to date with what it does to nodes. Copy it to .github/workflows/.
#
# pull_request_target lets it comment on a fork's pull request. That is safe only while nothing from the pull request
# is installed or run: `nodeclass review --base` reads its files as data, and needs no credentials.
name: Review node images

on: pull_request_target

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
      - uses: actions/checkout@v5 # the base branch
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt

      - name: Compare the files
        env:
          NUMBER: ${{ github.event.pull_request.number }}
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          git fetch --quiet origin "refs/pull/$NUMBER/head"
          # In a folder of its own, from which nothing is run.
          git worktree add --quiet --detach "$RUNNER_TEMP/proposed" FETCH_HEAD
          # The merged result also meets the blocks that the base has gained. With a conflict, compare from the fork.
          against=$BASE
          if ! git -C "$RUNNER_TEMP/proposed" -c user.name=review -c user.email=review@invalid merge --quiet --no-edit "$BASE"; then
            git -C "$RUNNER_TEMP/proposed" merge --abort
            against=$(git merge-base "$BASE" FETCH_HEAD)
          fi
          echo '<!-- nodeclass-review -->' > "$RUNNER_TEMP/review.md"
          nodeclass review --cwd "$RUNNER_TEMP/proposed" --base "$against" --format markdown >> "$RUNNER_TEMP/review.md"

      - name: Write the comment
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
