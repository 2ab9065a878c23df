# Keeps one pull request open for each wave that is due, and deploys the environments that a merge has changed.
# Copy it to .github/workflows/, and let Actions create pull requests in the repository's settings.
#
# It runs beside nodeclass.yaml. Each stack reaches its own account with aws:assumeRole, from the roles below. Where
# environments have a `context`, add a step that writes the kubeconfig. For Terraform environments, requirements.txt
# needs pulumi-nodeclass[terraform]. A first wave that floats under nodeclass:deployBranch is moved by refresh.yml.
name: Node images of the fleet

on:
  schedule:
    - cron: "23 * * * *"
  push: # so that merging a block closes the pull requests that it has overtaken
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

env:
  PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
  TERRAFORM: terraform # Or tofu. It is installed only if the repository has .tf files.

jobs:
  waves:
    runs-on: ubuntu-latest
    concurrency: nodeclass-waves
    permissions:
      contents: write
      pull-requests: write
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          ref: main
          fetch-depth: 0 # With nodeclass:deployBranch, the history is what tells the soak.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      - uses: pulumi/actions@v6 # with no command, it only installs the CLI
      - &terraform
        if: env.TERRAFORM == 'terraform' && hashFiles('**/*.tf') != ''
        uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false # The wrapper changes what the program prints.
      - &tofu
        if: env.TERRAFORM == 'tofu' && hashFiles('**/*.tf') != ''
        uses: opentofu/setup-opentofu@v1
        with:
          tofu_wrapper: false
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.PREVIEW_ROLE_ARN }}
          aws-region: us-west-2
      - &prepare
        name: Prepare the projects
        run: |
          folders() {
            python -c 'import sys, yaml
          entries = yaml.safe_load(open("nodeclass.yaml"))["environments"].values()
          print(*{each[sys.argv[1]] + "\n" for each in entries if sys.argv[1] in each}, sep="", end="")' "$1"
          }
          projects=$(folders pulumi)
          modules=$(folders terraform)
          # Previews run side by side, and each would otherwise create its project's virtualenv.
          xargs -r -I{} pulumi install --cwd {} <<< "$projects"
          [ -z "$modules" ] || terraform-provider-nodeclass install
          xargs -r -I{} "$TERRAFORM" -chdir={} init -input=false <<< "$modules"

      - name: Open a pull request for each wave that is due
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          base=$(git rev-parse HEAD)
          failed=0 # One environment's trouble fails the job, but only after the others have had their turn.
          nodeclass promote --waves --dry-run --format json > "$RUNNER_TEMP/waves.json" || failed=1
          for wave in $(jq '.waves[].number' "$RUNNER_TEMP/waves.json"); do
            branch="nodeclass-wave-$wave"
            number=$(gh pr list --head "$branch" --json number,isCrossRepository \
              --jq 'map(select(.isCrossRepository | not)) | .[0].number // empty')
            git switch --quiet --detach "$base"
            : > "$RUNNER_TEMP/wave.json"
            if jq -e ".waves[] | select(.number == $wave and .state == \"due\")" "$RUNNER_TEMP/waves.json"; then
              nodeclass promote --waves --wave "$wave" --render --format json > "$RUNNER_TEMP/wave.json" || failed=1
            fi
            mapfile -t environments < <(jq -r '"--env=" + .environments[]' "$RUNNER_TEMP/wave.json")
            if [ "${#environments[@]}" = 0 ]; then
              [ -z "$number" ] || gh pr close "$number" --delete-branch --comment 'This is no longer due.'
              continue
            fi

            # With the owner file that is beside each manifest.
            jq -r '.files[], (.manifests[] | sub("[^/]*$"; ""))' "$RUNNER_TEMP/wave.json" |
              git --literal-pathspecs add --pathspec-from-file=-
            git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' \
              commit --message "Promote node images to wave $wave"
            # Pushing the same change again would dismiss its approvals every hour.
            if [ -n "$number" ] && [ "$(git diff "$base" HEAD)" = "$(git diff "$base...origin/$branch")" ]; then
              continue
            fi
            # A pull request made with this token starts no workflow, so the review goes into its description.
            review="$RUNNER_TEMP/review-$wave.md"
            nodeclass review "${environments[@]}" --format markdown > "$review" || { failed=1; continue; }
            git push --force origin "HEAD:refs/heads/$branch"
            if [ -n "$number" ]; then
              gh pr edit "$number" --body-file "$review"
            else
              gh pr create --head "$branch" --title "Promote node images to wave $wave" --body-file "$review"
            fi
          done
          exit "$failed"

  # An environment with nodeclass:deployBranch is never listed: its merge has deployed it.
  changed:
    if: github.event_name != 'schedule' && github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
    outputs:
      matrix: ${{ steps.list.outputs.matrix }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      - uses: pulumi/actions@v6
      - *terraform
      - *tofu
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.PREVIEW_ROLE_ARN }}
          aws-region: us-west-2
      - *prepare

      - name: List the environments to deploy
        id: list
        run: |
          failed=0
          nodeclass status --all --format json > "$RUNNER_TEMP/status.json" || failed=1
          echo "matrix=$(jq --compact-output '.matrix | select(length > 0)' "$RUNNER_TEMP/status.json")" >> "$GITHUB_OUTPUT"
          exit "$failed"

  deploy:
    needs: changed
    if: ${{ !cancelled() && needs.changed.outputs.matrix != '' }}
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.changed.outputs.matrix) }}
    environment: ${{ matrix.environment }}
    concurrency: nodeclass-deploy-${{ matrix.environment }}
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          ref: main # as it is now: a block may have been merged while this job waited
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      - uses: pulumi/actions@v6
      - *terraform
      - *tofu
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.DEPLOY_ROLE_ARN }}
          aws-region: us-west-2
      - *prepare

      - name: Deploy
        env:
          COMMAND: ${{ matrix.command }}
          PULUMI_SKIP_CONFIRMATIONS: "true"
          TF_CLI_ARGS_apply: -auto-approve
        run: bash -c "$COMMAND"
