#!/usr/bin/env bash
# Ends the test cluster and removes its state. The cache of programs and image layers stays.
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=hack/cluster/state.sh
source "$here/state.sh"

lock_state
destroy
rm -rf "$root/.cluster"
