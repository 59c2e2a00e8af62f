#!/usr/bin/env bash
# Installs Tekton from its module's config/. up.sh runs this with .cluster/env loaded.
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=hack/cluster/state.sh
source "$here/state.sh"
# shellcheck source=hack/cluster/names.sh
source "$here/names.sh"

# Prints Tekton's manifests as a release has them, with local images.
# The events controller only sends CloudEvents, and the autoscaler would have no metrics.
upstream() {
  local config version file
  config=$(readlink -f "$cache/bin/tekton-config")
  version=${config##*/}
  find "$config" -name '*.yaml' ! -name events.yaml ! -name webhook-hpa.yaml | sort | while read -r file; do
    printf '\n---\n'
    cat "$file"
  done | sed -E \
    -e "s|ko://github.com/tektoncd/pipeline/cmd/([a-z]+)|registry.test/tekton/\1:local|" \
    -e 's|"cgr.dev/chainguard/busybox@[^"]*"|"registry.test/test/script-shell:local"|' \
    -e "s|: \"?devel\"?$|: $version|"
}

# Prints a patch that points the controller at the local registry, whichever registry an image names.
host_aliases() {
  cat <<YAML
- op: add
  path: /spec/template/spec/hostAliases
  value:
  - ip: 10.244.0.1
    hostnames: [registry.test, $(public_images | cut -d ' ' -f 2 | sort -u | paste -sd ,)]
YAML
}

apply() {
  local dir=$state/tekton
  mkdir -p "$dir"
  cp "$here"/tekton/* "$dir"
  cp "$node/registry-ca.crt" "$dir/cert"
  upstream >"$dir/upstream.yaml"
  host_aliases >"$dir/hosts.yaml"
  kubectl apply --server-side --force-conflicts --kustomize "$dir" >/dev/null
}

say "installing Tekton"
tools tekton-config
apply
for namespace in tekton-pipelines tekton-pipelines-resolvers; do
  kubectl --namespace $namespace rollout status deployment --timeout 180s >/dev/null
done
await 60 "Tekton's webhook" refused \
  '{"apiVersion": "tekton.dev/v1", "kind": "Task", "metadata": {"name": "probe"}, "spec": {}}'
