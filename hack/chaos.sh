#!/usr/bin/env bash
# Deploys Weft to the test cluster, and breaks things there while runs are going.
#   hack/chaos.sh [RUNS]
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=hack/cluster/state.sh
source "$here/cluster/state.sh"

[[ -z ${WEFT_TARGET_KUBECONFIG:-}${WEFT_TARGET_REPO:-} ]] ||
  die "make chaos kills processes, so it runs only on the test cluster; leave KUBECONFIG and KO_DOCKER_REPO out"
runs=${1:-200}
[[ $runs =~ ^[1-9][0-9]{0,3}$ ]] || die "RUNS must be a number from 1 to 9999, and '$runs' is not one"

"$here/cluster/up.sh"
[[ -S $node/etcd.sock ]] || die "this cluster was started by an older checkout; run 'make cluster-down' first"
"$here/deploy.sh"
cd "$root"
# The test bounds each of its own waits. Go's time-out would skip the clean-up, and could leave a process frozen.
WEFT_CHAOS_CLUSTER=$state exec go test -count=1 -timeout 0 -v -run '^Test(Chaos|WorkersInChaos)$' ./test/chaos/ -runs "$runs"
