#!/usr/bin/env bash
# Builds the any-task image and pushes it as $KO_DOCKER_REPO/any-task, for the target cluster.
set -euo pipefail
# shellcheck source=hack/cluster/target.sh
source "$(dirname "${BASH_SOURCE[0]}")/cluster/target.sh"

use_target
tools ko
cd "$root"
image=$(ko build --base-import-paths ./cmd/any-task)
if [[ -z ${WEFT_TARGET_KUBECONFIG:-} ]]; then
  # The test cluster's registry mirrors every other, so this stands in for quay.io/aipipeline/any-sequencer.
  tools crane
  crane copy "$image" "$WEFT_REGISTRY/aipipeline/any-sequencer:latest"
fi
say "Pushed $image"
