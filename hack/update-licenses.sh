#!/usr/bin/env bash
# Regenerates third_party/: the licences of the modules that are linked into the programs in cmd/.
set -euo pipefail
cd "$(dirname "$0")/.."
hack/tools.sh go-licenses
bin=${WEFT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/weft}/bin

# go-licenses knows the standard library by GOROOT. It warns about every assembly file, so its output is shown only if it fails.
log=$(GOROOT=$(go env GOROOT) GOOS=linux "$bin/go-licenses" save ./cmd/... --ignore weft.dev/weft --force --save_path third_party 2>&1) ||
  { echo "$log" >&2 && exit 1; }
# It copies the module cache's read-only modes.
chmod -R u+w third_party
# Of an MPL module it copies the source too, which go.mod already points to.
find third_party -type f ! -iname 'LICEN[CS]E*' ! -iname 'NOTICE*' ! -iname 'COPYING*' -delete
find third_party -type d -empty -delete
