.DEFAULT_GOAL := help

# These are ko's settings too, so every build shares one Go cache.
export CGO_ENABLED := 0
export GOFLAGS := $(filter-out -trimpath,$(shell go env GOFLAGS)) -trimpath

# RACE=1 runs test-unit and test-apiserver with the race detector, which needs cgo and a C compiler.
# The tests themselves get CGO_ENABLED=0 back, so that those that run "go build" or "go list" still use the shared cache.
# By default, a program with the race detector would also sleep for a second before it exits.
GO_TEST := go test
ifeq ($(RACE),1)
GO_TEST := CGO_ENABLED=1 go test -race -exec 'env CGO_ENABLED=0 GORACE=atexit_sleep_ms=0'
endif

export WEFT_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/weft
BIN := $(WEFT_CACHE)/bin

# Another cluster is used only when the command line names it. An inherited KUBECONFIG never counts.
given = $(if $(filter command,$(origin $1)),$($1))
export WEFT_TARGET_KUBECONFIG := $(call given,KUBECONFIG)
export WEFT_TARGET_REPO := $(call given,KO_DOCKER_REPO)

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-22s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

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

.PHONY: any-task
any-task: target-cluster ## Push the any-task image for the same cluster as deploy
	@hack/any-task.sh

.PHONY: demo
demo: DEPLOY_FLAGS = --core
demo: deploy ## Run a PipelineRun with a Graph in it, in real pods
	@hack/cluster/with.sh hack/demo.sh

.PHONY: test
test: test-unit test-storage test-apiserver test-e2e test-remote ## Run the unit, storage, API-server, end-to-end and multi-cluster tests

.PHONY: test-unit
test-unit: ## Run the tests that need no server; RACE=1 adds the race detector
	$(GO_TEST) -skip '^Test(Chaos|WorkersInChaos|ExamplesMatch|SampleOfExamples|.*loadIsWholeOrFails)$$' $(TEST_FLAGS) \
		./cmd/... ./internal/... ./pkg/... ./test/bench ./test/chaos ./test/conformance ./test/limits ./test/simulation
	$(GO_TEST) -count=1 ./test/surface
	$(GO_TEST) -run TestEveryTaskRunReason $(TEST_FLAGS) ./test/e2e

.PHONY: soak
soak: ## Simulate faults for SEEDS=100000 seeds, from FIRST=0
	go test -count=1 -timeout 0 -v -run TestSeeds ./test/simulation -seeds $(or $(SEEDS),100000) -first $(or $(FIRST),0)

.PHONY: test-storage
test-storage: ## Move artifacts through a real S3 server, a GCS emulator and a faulty stand-in, on loopback
	@hack/tools.sh weed fake-gcs-server
	WEFT_BIN=$(BIN) go test -count=1 $(TEST_FLAGS) ./internal/agent/transfer/...

.PHONY: test-apiserver
test-apiserver: ## Run the controller against a bare API server, with faults; RACE=1 adds the race detector
	@hack/tools.sh etcd kube-apiserver
	WEFT_BIN=$(BIN) $(GO_TEST) -count=1 -timeout 15m -skip RealPods $(TEST_FLAGS) ./test/apiserver/...

.PHONY: test-oldest-kubernetes
test-oldest-kubernetes: ## Run the API-server tests on the oldest Kubernetes that Weft supports
	@hack/tools.sh oldest-kubernetes
	WEFT_BIN=$(BIN)/oldest-kubernetes $(GO_TEST) -count=1 -timeout 15m -skip RealPods $(TEST_FLAGS) ./test/apiserver/...

.PHONY: test-oldest-tekton
test-oldest-tekton: ## Run the end-to-end tests on a new test cluster, with the oldest Tekton that Weft supports
	$(if $(WEFT_TARGET_KUBECONFIG)$(WEFT_TARGET_REPO),$(error it runs only on the test cluster; leave KUBECONFIG and KO_DOCKER_REPO out))
	@hack/cluster/down.sh
	trap hack/cluster/down.sh EXIT; WEFT_TEKTON=v1.0.0 $(MAKE) test-e2e

.PHONY: test-release
test-release: ## Install a release on a new test cluster, follow the tutorial, and uninstall it
	@hack/release-test.sh

.PHONY: test-large-cache
test-large-cache: ## Run a cached loop of 10,000 items twice, on a bare API server
	@WEFT_SLOW=1 $(MAKE) test-apiserver TEST_FLAGS='-v -run TestACachedLoopOfTenThousand'

.PHONY: test-remote
test-remote: deploy ## Send work from a bare hub to real pods; WEFT_OCM_AGENT=... adds OCM's own agent
	@hack/tools.sh etcd kube-apiserver
	WEFT_BIN=$(BIN) hack/cluster/with.sh go test -count=1 -timeout 15m -run RealPods $(TEST_FLAGS) ./test/apiserver/...

.PHONY: test-e2e
test-e2e: deploy any-task ## Run the features, and a sample of conformance, with real Tekton and real pods
	@hack/s3-image.sh
	@# One package at a time, since a test in test/e2e kills the controller.
	hack/cluster/with.sh go test -count=1 -timeout 30m -p 1 -parallel 6 -skip 'Corpus|^TestExamplesMatch$$' $(TEST_FLAGS) \
		./test/e2e/... ./test/cli/... ./test/compat/... ./test/conformance/...

.PHONY: chaos
chaos: ## Break the test cluster under RUNS=200 runs of every kind, and check the promises
	@hack/chaos.sh $(RUNS)

.PHONY: upgrade-test
upgrade-test: ## Start runs under the controller of FROM=<commit>, and finish them under this one
	@hack/upgrade-test.sh $(FROM)

.PHONY: record-journals
record-journals: ## Store the journal fixtures that are missing, as HEAD or FROM=<commit> writes them
	@hack/upgrade-test.sh --record $(or $(FROM),HEAD)

.PHONY: record-surface
record-surface: ## Add new fields, reasons, flags and exports to the list of those that must stay
	go test -count=1 -v ./test/surface -record

.PHONY: conformance
conformance: deploy ## Run Tekton's own examples natively and as Graphs, and compare them
	hack/cluster/with.sh go test -count=1 -timeout 60m -parallel 3 -v -skip TestSampleOfExamples $(TEST_FLAGS) ./test/conformance/...

.PHONY: corpus
corpus: $(if $(WEFT_CORPUS),deploy any-task) ## Run other projects' own files, from the folder WEFT_CORPUS=...
	$(if $(WEFT_CORPUS),hack/cluster/with.sh) go test -count=1 -timeout 120m -parallel 4 -v -run Corpus $(TEST_FLAGS) ./test/compat/...

.PHONY: bench
bench: ## Measure Weft beside its peers, on new test clusters; STAGES=... picks some, WEFT_ARGO=... adds Argo
	@hack/bench.sh $(STAGES)

.PHONY: bench-quick
bench-quick: ## Measure once and at smaller sizes, for tuning
	@hack/bench.sh --quick $(STAGES)

.PHONY: bench-sharing
bench-sharing: deploy ## Time a resume of 1,000 nodes, and a lock's hand-off
	hack/cluster/with.sh go test -run '^$$' -bench 'Resume|HandOff' -benchtime 1x -timeout 30m ./test/e2e/

.PHONY: bench-schedules
bench-schedules: deploy ## Time 1,000 RunConfigurations that are due together
	hack/cluster/with.sh go test -run '^$$' -bench Schedules -benchtime 1x -timeout 30m ./test/e2e/

.PHONY: bench-data
bench-data: deploy ## Time files and large values in real pods, on the test cluster; BENCH=... picks some
	hack/cluster/with.sh go test -run '^$$' -bench '$(or $(BENCH),Data)' -benchtime 1x -timeout 60m ./test/e2e/

.PHONY: bench-limits
bench-limits: ## Measure each limit's refusal, in a process of its own with 512 MiB (Linux)
	go test -run '^$$' -bench . -benchtime 1x ./test/limits/

.PHONY: fuzz
fuzz: ## Run each fuzz target for FUZZ_TIME=20s, or only those that match FUZZ=...
	@hack/fuzz.sh $(or $(FUZZ_TIME),20s) '$(FUZZ)'

.PHONY: lint
lint: ## Build, vet and lint all hand-written code
	@hack/tools.sh golangci-lint shellcheck
	go build ./...
	go vet ./...
	$(BIN)/golangci-lint run ./...
	cd hack/tools/codegen && $(BIN)/golangci-lint run ./...
	$(BIN)/shellcheck -x .ci/run $$(find hack -name '*.sh')

.PHONY: generate
generate: ## Regenerate the clients, the CRDs and third_party/
	hack/update-codegen.sh
	hack/update-licenses.sh

.PHONY: verify-generated
verify-generated: ## Fail if generated files or go.mod are out of date
	@hack/verify-generated.sh

.PHONY: release
release: ## Push the images to KO_DOCKER_REPO=..., and build the install YAML and the CLI archives in dist/
	@hack/release.sh
