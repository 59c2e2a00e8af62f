.DEFAULT_GOAL := help

# These are ko's settings too, so every build shares one Go cache.
export CGO_ENABLED := 0
export GOFLAGS := $(filter-out -trimpath,$(shell go env GOFLAGS)) -trimpath

export WEFT_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/weft
BIN := $(WEFT_CACHE)/bin

# Another cluster is used only when the command line names it. An inherited KUBECONFIG never counts.
given = $(if $(filter command,$(origin $1)),$($1))
export WEFT_TARGET_KUBECONFIG := $(call given,KUBECONFIG)
export WEFT_TARGET_REPO := $(call given,KO_DOCKER_REPO)

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: cluster
cluster: ## Start the test cluster, with Tekton, unless it is up
	@hack/cluster/up.sh

.PHONY: cluster-down
cluster-down: ## End the test cluster and remove its state
	@hack/cluster/down.sh

# A target that runs hack/cluster/with.sh depends on this, which starts the test cluster unless another was given.
.PHONY: target-cluster
target-cluster: $(if $(WEFT_TARGET_KUBECONFIG)$(WEFT_TARGET_REPO),,cluster)

.PHONY: deploy
deploy: target-cluster ## Deploy Weft to the test cluster, or to KUBECONFIG=... KO_DOCKER_REPO=...
	@hack/deploy.sh $(DEPLOY_FLAGS)
