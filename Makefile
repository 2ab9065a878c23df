PYTHON ?= python3
BIN := .venv/bin
# Compiling all of pulumi-aws would double the tests' set-up time, so Python compiles only what it imports.
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --constraint constraints.txt
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup --quiet
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-all lint bench schema conformance conformance-cluster conformance-karpenter vet-karpenter

demo: .venv/sandbox-installed
	@$(BIN)/nodeclass-sandbox demo

test: .venv/dev-installed
	$(PYTEST) -m 'not slow'

test-slow: .venv/dev-installed
	$(PYTEST) -m slow

test-all: .venv/dev-installed
	$(PYTEST)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

conformance: vet-karpenter .venv/dev-installed
	$(BIN)/pytest --quiet conformance/tests
	$(MAKE) -C conformance/pulumi test

conformance-karpenter: vet-karpenter .venv/dev-installed
	$(BIN)/pytest --quiet conformance/tests/karpenter

conformance-cluster: .venv/dev-installed
	$(BIN)/pytest --verbose conformance/tests/cluster

# The newest Karpenter needs a Go that few machines have. The go command fetches the one that go.mod names.
vet-karpenter: export GOTOOLCHAIN = go$(shell sed -n 's/^go //p' conformance/karpenter/go.mod)
vet-karpenter:
	@for module in conformance/protocol conformance/flux conformance/karpenter*; do \
		echo "go vet $$module"; go -C $$module vet ./... || exit; \
	done

bench: .venv/dev-installed
	@$(BIN)/python -m benchmarks --runs 5 --no-replay

# bench-commands, bench-growth, bench-fleet, bench-rollout, bench-gitops and bench-advisories
bench-%: .venv/dev-installed
	@$(BIN)/python -m benchmarks.$*

schema: .venv/dev-installed
	$(BIN)/python -m tools.stack_config_schema > docs/stack-config.schema.json
	$(BIN)/python -m tools.fleet_schema > docs/fleet.schema.json
	$(BIN)/python -m tools.aws_models
	$(BIN)/python -m tools.reference
	$(BIN)/python -m tools.plugin_schema > components/pulumi_nodeclass/_plugin/schema.json

.PRECIOUS: .venv/%-installed
.venv/%-installed: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	@echo "Installing pulumi-nodeclass[$*] into .venv ..."
	@$(INSTALL) --editable '.[$*]'
	@touch $@

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	@$(PYTHON) -m venv .venv
