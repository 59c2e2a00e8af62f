#!/usr/bin/env bash
# Regenerates the deep copies, pkg/client and the CRDs from the types in pkg/apis.
#   hack/update-codegen.sh [GROUP...]
# A GROUP is a folder of pkg/apis, and the default is all. Only weft has clients. The CRDs of another go to
# config/compat/GROUP, or to the folder there that a comment "+weft:folder=NAME" in its files names.
set -euo pipefail
cd "$(dirname "$0")/.."
export CGO_ENABLED=0 GOFLAGS="${GOFLAGS:-} -trimpath"

module=weft.dev/weft
apis=$module/pkg/apis/weft/v1alpha1
client=$module/pkg/client
bin=${WEFT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/weft}/codegen

# The generators have a module of their own, so that their needs do not move Weft's dependencies.
GOBIN=$bin go -C hack/tools/codegen install tool ./openfields
export PATH=$bin:$PATH

clients() {
  rm -rf pkg/client
  client-gen --go-header-file /dev/null --clientset-name versioned --input-base "" --input $apis \
    --output-dir pkg/client/clientset --output-pkg $client/clientset
  lister-gen --go-header-file /dev/null --output-dir pkg/client/listers --output-pkg $client/listers $apis
  informer-gen --go-header-file /dev/null --output-dir pkg/client/informers --output-pkg $client/informers \
    --versioned-clientset-package $client/clientset/versioned --listers-package $client/listers $apis
  injection-gen --go-header-file /dev/null --input-dirs $apis --output-dir pkg/client/injection --output-package $client/injection \
    --versioned-clientset-package $client/clientset/versioned --listers-package $client/listers \
    --external-versions-informers-package $client/informers/externalversions
}

(($#)) || set -- pkg/apis/*/
for group; do
  group=$(basename "$group")
  deepcopy-gen --go-header-file /dev/null --output-file zz_generated.deepcopy.go "./pkg/apis/$group/..."
  if [[ $group == weft ]]; then
    clients
    folder=config
  else
    folder=$(find "pkg/apis/$group" -name '*.go' -exec sed -n 's|^// +weft:folder=||p' {} +)
    folder=config/compat/${folder:-$group}
  fi
  mkdir -p "$folder"
  controller-gen crd:allowDangerousTypes=true "paths=./pkg/apis/$group/..." output:crd:stdout | openfields "$folder"
done
