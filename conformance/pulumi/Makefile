# Builds the current Pulumi into a folder to put on PATH, and the Kubernetes plugin beside it.
ROOT := $(abspath ../..)
OUT := $(ROOT)/conformance/.build/pulumi
VENV := $(ROOT)/.venv/bin

export CGO_ENABLED := 0
# Nearly 3,000 packages. Without the optimiser they build much sooner, and no test here is timed.
BUILD = go -C $(<D) build '-gcflags=all=-N -l -dwarf=false' -gcflags=std=-dwarf=false
version = $(shell go -C $(<D) list -m -f '{{.Version}}' $(1))

ENGINE := github.com/pulumi/pulumi/pkg/v3
YAML := github.com/pulumi/pulumi-yaml
KUBERNETES := github.com/pulumi/pulumi-kubernetes/provider/v4
# The plugin's module has no tags. This is the last release before the commit that go.mod pins.
KUBERNETES_VERSION := v4.24.0

.PHONY: all test $(OUT)/bin/pulumi-language-python
.DELETE_ON_ERROR:
all: $(OUT)/bin/pulumi $(OUT)/bin/pulumi-language-python $(OUT)/bin/pulumi-language-yaml $(OUT)/plugins/pulumi-resource-kubernetes $(OUT)/tools/nodesdk

# What `make demo` and `make test-all` run on the oldest engine.
test: export PATH := $(OUT)/bin:$(PATH)
test: all
	cd $(ROOT) && $(VENV)/nodeclass-sandbox demo
	cd $(ROOT) && $(VENV)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup --quiet tests/engine tests/commands/stacks

$(OUT)/bin/pulumi: engine/go.mod
	$(BUILD) -o $@ -ldflags '-s -w -X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=$(call version,$(ENGINE))' $(ENGINE)/cmd/pulumi

$(OUT)/tools/nodesdk: engine/go.mod engine/nodesdk/main.go
	$(BUILD) -o $@ ./nodesdk

# Each plugin has a module of its own, as neither compiles against the current engine's packages.
$(OUT)/bin/pulumi-language-yaml: yaml/go.mod
	$(BUILD) -o $@ -ldflags '-s -w -X $(YAML)/pkg/version.Version=$(call version,$(YAML))' $(YAML)/cmd/pulumi-language-yaml

$(OUT)/plugins/pulumi-resource-kubernetes: kubernetes/go.mod kubernetes/main.go
	$(BUILD) -o $@ -ldflags '-s -w -X $(KUBERNETES)/pkg/version.Version=$(KUBERNETES_VERSION)' .

# The Python host is a Go module of its own, which has no releases to pin. This one is conda-forge's.
$(OUT)/bin/pulumi-language-python:
	mkdir -p $(@D)
	host="$$($(VENV)/python -c 'from nodeclass_sandbox.toolchain import install; print(install("pulumi"))')" && \
		ln -sf "$$host"/pulumi-*-python* $(OUT)/bin/
