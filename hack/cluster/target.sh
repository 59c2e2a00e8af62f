# shellcheck shell=bash
# Chooses the cluster that deployments and tests act on.
# shellcheck source=hack/cluster/state.sh
source "$(dirname "${BASH_SOURCE[0]}")/state.sh"

# The Makefile sets WEFT_TARGET_* from its command line alone. An inherited KUBECONFIG may be production.
use_target() {
  if [[ -n ${WEFT_TARGET_KUBECONFIG:-}${WEFT_TARGET_REPO:-} ]]; then use_given_cluster; else use_test_cluster; fi
  export WEFT_E2E_KUBECONFIG=$KUBECONFIG
}

use_given_cluster() {
  [[ -n ${WEFT_TARGET_KUBECONFIG:-} && -n ${WEFT_TARGET_REPO:-} ]] ||
    die "to use another cluster, give make both KUBECONFIG and KO_DOCKER_REPO"
  [[ -f $WEFT_TARGET_KUBECONFIG ]] || die "KUBECONFIG must name one file, and '$WEFT_TARGET_KUBECONFIG' is not one"
  export KUBECONFIG=$WEFT_TARGET_KUBECONFIG KO_DOCKER_REPO=$WEFT_TARGET_REPO
  [[ $KUBECONFIG == /* ]] || KUBECONFIG=$PWD/$KUBECONFIG # Go tests run in their own folders
}

use_test_cluster() {
  if [[ ! $root/.cluster/env -nt $state/addresses ]] || ! running init || ! running forward; then
    die "the test cluster is not up for this checkout; run 'make cluster'"
  fi
  # shellcheck source=/dev/null
  source "$root/.cluster/env"
}
