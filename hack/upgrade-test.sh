#!/usr/bin/env bash
# Starts runs under the controller of another commit, and finishes them under that of this checkout.
#   hack/upgrade-test.sh [--record] COMMIT
# --record has that commit finish them instead, and stores each journal whose fixture is missing.
set -euo pipefail
# shellcheck source=hack/cluster/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/cluster/lib.sh"
cd "$root"

unset WEFT_RECORD_JOURNALS WEFT_UPGRADE_TO
if [[ ${1:-} == --record ]]; then
  export WEFT_RECORD_JOURNALS=$root/internal/run/runner/testdata/format-1
  shift
fi
(($# == 1)) || die "name the commit to start from, as in 'make upgrade-test FROM=HEAD~10'"
commit=$(git rev-parse --quiet --verify --short "$1^{commit}") || die "'$1' is not a commit of this repository"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tools etcd kube-apiserver

say "Building the controller of $commit"
export WEFT_UPGRADE_FROM=$work/$commit
mkdir "$WEFT_UPGRADE_FROM"
git archive "$commit" | tar -x -C "$WEFT_UPGRADE_FROM"
go build -C "$WEFT_UPGRADE_FROM" -buildvcs=false -o controller ./cmd/controller

if [[ -z ${WEFT_RECORD_JOURNALS:-} ]]; then
  say "Building the controller of this checkout"
  export WEFT_UPGRADE_TO=$work/current
  mkdir "$WEFT_UPGRADE_TO"
  ln -s "$root/config" "$WEFT_UPGRADE_TO/config"
  go build -o "$WEFT_UPGRADE_TO/controller" ./cmd/controller
fi

WEFT_BIN=$cache/bin go test -count=1 -timeout 15m -v -run '^TestUpgrade$' ./test/apiserver
