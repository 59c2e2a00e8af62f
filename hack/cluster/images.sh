#!/usr/bin/env bash
# Fills the local registry. up.sh runs this with .cluster/env loaded.
set -euo pipefail
shopt -s inherit_errexit
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=hack/cluster/layers.sh
source "$here/layers.sh"
# shellcheck source=hack/cluster/names.sh
source "$here/names.sh"

# extend IMAGE BASE FILLER TOOL [FLAG...] pushes BASE with one more layer. The flags are those of 'crane mutate'.
extend() {
  local image=$WEFT_REGISTRY/$1 base=$WEFT_REGISTRY/$2 file
  file=$(layer "$3" "$4")
  shift 4
  quietly crane mutate "$base" --tag "$image" --append "$file" "$@"
}

push_static() {
  local image=$WEFT_REGISTRY/test/static file
  file=$(layer static busybox-static)
  quietly crane append --oci-empty-base --new_layer "$file" --new_tag "$image"
  quietly crane mutate "$image" --set-platform "$KO_DEFAULTPLATFORMS" --user 65532 \
    --env PATH=/usr/local/bin:/usr/bin:/bin
}

push_stand_ins() {
  local image path
  extend test/busybox:local test/static busybox busybox-static --user 0 --cmd sh
  # Tekton places scripts from this image, as a non-root user.
  quietly crane mutate "$WEFT_REGISTRY/test/busybox:local" --tag "$WEFT_REGISTRY/test/script-shell:local" --user 65532
  quietly crane mutate "$WEFT_REGISTRY/test/busybox:local" --tag "$WEFT_REGISTRY/test/pause" --user 65535 \
    --entrypoint sleep --cmd 2147483647
  extend test/shell test/busybox:local bash bash-static
  quietly crane mutate "$WEFT_REGISTRY/test/shell" --tag "$WEFT_REGISTRY/test/bash" --entrypoint bash-or-exec --cmd bash
  extend test/python test/shell python image-python --cmd python3
  extend test/keptn-deno test/shell keptn_deno image-deno --user 65532 --entrypoint /entrypoint.sh \
    --env DENO_NO_UPDATE_CHECK=1 --env DENO_DIR=/tmp/deno
  extend test/keptn-python test/shell keptn_python image-keptn-python --user 65532 --entrypoint /entrypoint.sh
  public_images | while read -r image _ path; do
    quietly crane copy "$WEFT_REGISTRY/test/$image" "$WEFT_REGISTRY/$path"
  done
}

# A tag other than latest spares each pod a pull.
push_tekton() {
  local name
  for name in controller webhook resolvers entrypoint nop workingdirinit sidecarlogresults; do
    extend "tekton/$name:local" test/static tekton "tekton-$name" --entrypoint "/ko-app/$name"
  done
}

say "pushing images"
push_static
push_stand_ins
push_tekton
