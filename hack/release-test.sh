#!/usr/bin/env bash
# Builds a release, and tries it from outside the checkout on a new test cluster, which it removes afterwards.
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=hack/cluster/target.sh
source "$here/cluster/target.sh"

[[ -z ${WEFT_TARGET_KUBECONFIG:-}${WEFT_TARGET_REPO:-} ]] ||
  die "make test-release uninstalls Weft, so it runs only on the test cluster; leave KUBECONFIG and KO_DOCKER_REPO out"

work=$(mktemp -d)
trap 'rm -rf "$work"; "$root/hack/cluster/down.sh"' EXIT
"$here/cluster/down.sh"
"$here/cluster/up.sh"
use_target
export WEFT_RELEASE=$work/dist
WEFT_TARGET_REPO=$KO_DOCKER_REPO PLATFORMS=linux/$(go env GOHOSTARCH) "$here/release.sh" "$WEFT_RELEASE"
cd "$root"
go test -count=1 -timeout 20m -v -run '^TestRelease$' ./test/cli
