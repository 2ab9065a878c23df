# Shows on each merge request what it does to nodes. Add this job to .gitlab-ci.yml, or `include:` the file.
#
# It covers every project of the repository, and needs no AWS credentials. The merge request links to the review. With
# the variable NODECLASS_GITLAB_TOKEN, it also gets one comment that is kept up to date. That is a project access token
# with the role Reporter and the scope api, as a job's own token cannot comment.
nodeclass-review:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  variables:
    GIT_DEPTH: "0"
  before_script:
    - pip install -r requirements.txt
  script:
    - |
      git fetch --quiet origin "$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
      base=$(git rev-parse FETCH_HEAD)
      # The merged result also meets the blocks that the target has gained. With a conflict, compare from the fork.
      if ! git -c user.name=review -c user.email=review@invalid merge --quiet --no-edit "$base"; then
        git merge --abort
        base=$(git merge-base "$base" HEAD)
      fi
      # The file is written afterwards, or the review would find it among the changes.
      review=$(nodeclass review --base "$base" --format markdown)
      printf '<!-- nodeclass-review -->\n%s\n' "$review" | tee nodeclass-review.md
    - |
      if [ -n "$NODECLASS_GITLAB_TOKEN" ]; then
        api() { curl --fail --silent --show-error --header "PRIVATE-TOKEN: $NODECLASS_GITLAB_TOKEN" "$@"; }
        notes="$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
        ours=$(api "$notes?sort=asc&per_page=100" | python -c 'import json, sys
      print(next((n["id"] for n in json.load(sys.stdin) if n["body"].startswith("<!-- nodeclass-review -->")), ""))')
        if [ -n "$ours" ]; then
          api --request PUT --data-urlencode body@nodeclass-review.md --output /dev/null "$notes/$ours"
        else
          api --request POST --data-urlencode body@nodeclass-review.md --output /dev/null "$notes"
        fi
      fi
  artifacts:
    expose_as: Node images
    paths: [nodeclass-review.md]
