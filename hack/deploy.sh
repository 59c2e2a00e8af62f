#!/usr/bin/env bash
# Builds Weft, applies it to the target cluster, and waits until its webhook answers.
#   hack/deploy.sh [--core]
# --core leaves out the folders under config/.
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=hack/cluster/target.sh
source "$here/cluster/target.sh"

cyclic_graph='
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata:
  generateName: probe-
spec:
  tasks:
    - {name: a, taskRef: {name: a}, runAfter: [b]}
    - {name: b, taskRef: {name: a}, runAfter: [a]}'

case $* in
"") recursive=true ;;
--core) recursive=false ;;
*) die "usage: hack/deploy.sh [--core]" ;;
esac

use_target
tools ko kubectl
cd "$root"
ko apply --recursive=$recursive --filename config/
[[ -n ${WEFT_TARGET_KUBECONFIG:-} ]] || hack/cluster/trust-registry.sh
for deployment in weft-controller weft-webhook; do
  kubectl --namespace weft-system rollout status "deployment/$deployment" --timeout 180s
done
await 90 "the webhook to refuse a Graph with a cycle" refused "$cyclic_graph"
say "Weft is deployed"
