#!/usr/bin/env bash
# Gives the test cluster a stand-in for SeaweedFS's public image, which the tests of object storage run.
set -euo pipefail
# shellcheck source=hack/cluster/target.sh
source "$(dirname "${BASH_SOURCE[0]}")/cluster/target.sh"

use_target
# Another cluster pulls the real one.
[[ -z ${WEFT_TARGET_KUBECONFIG:-} ]] || exit 0
tools crane weed
image=$WEFT_REGISTRY/chrislusf/seaweedfs:4.18
if crane digest "$image" >/dev/null 2>&1; then exit 0; fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
install -D "$cache/bin/weed" "$work/files/usr/bin/weed"
# weed needs no shared library, but it does need the dynamic loader.
loader=$(ldd /bin/sh | grep -oE '/\S*/ld-\S+')
install -D "$loader" "$work/files$loader"
tar -C "$work/files" --owner=0 --group=0 -c . | gzip -1 >"$work/layer.tar.gz"
crane mutate "$WEFT_REGISTRY/test/busybox:local" --tag "$image" --append "$work/layer.tar.gz"
