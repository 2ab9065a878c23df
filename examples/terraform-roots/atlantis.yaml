version: 3

projects:
  # A project's name is its environment's name in nodeclass.yaml.
  - name: staging
    dir: envs/staging
    workflow: nodeclass
    terraform_distribution: opentofu
    autoplan: &autoplan
      when_modified: ["*.tf", "*.tfvars.json", ".terraform.lock.hcl", "../../modules/**/*.tf"]
  - name: prod
    dir: envs/prod
    workflow: nodeclass
    terraform_distribution: opentofu
    autoplan: *autoplan

workflows:
  nodeclass:
    plan:
      steps:
        - init
        # The review reads the state of the wave before, so those roots need an init too.
        - run: for root in ../*/; do [ "$root" -ef . ] || tofu -chdir="$root" init -input=false >/dev/null || exit; done
        - plan
        - show
        - run: nodeclass review --plan "$SHOWFILE" --env "$PROJECT_NAME"
    apply:
      steps:
        # The gates are here, as a soak may end between the plan and the apply.
        - run: nodeclass review --plan "$SHOWFILE" --env "$PROJECT_NAME" --fail-on removal,unpromoted
        # A block that was merged after the plan is not in this checkout, so the apply also obeys the base branch's.
        - run: git fetch --quiet origin "$BASE_BRANCH_NAME" && git show FETCH_HEAD:nodeclass.yaml >.terraform/base.yaml
        - env:
            name: NODECLASS_FLEET
            command: echo "$DIR/.terraform/base.yaml"
        - run: nodeclass review --plan "$SHOWFILE" --fail-on blocked
        - apply
