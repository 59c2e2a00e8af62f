#!/usr/bin/env bash
# Runs a command against the target cluster, which target.sh chooses.
#   hack/cluster/with.sh COMMAND...
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=hack/cluster/target.sh
source "$here/target.sh"

(($#)) || die "usage: hack/cluster/with.sh COMMAND..."
use_target
exec "$@"
