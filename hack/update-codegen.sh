#!/usr/bin/env bash
# Regenerates the deep copies, pkg/client and the CRDs from the types in pkg/apis.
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

rm -rf pkg/client
deepcopy-gen --go-header-file /dev/null --output-file zz_generated.deepcopy.go $apis
client-gen --go-header-file /dev/null --clientset-name versioned --input-base "" --input $apis \
  --output-dir pkg/client/clientset --output-pkg $client/clientset
lister-gen --go-header-file /dev/null --output-dir pkg/client/listers --output-pkg $client/listers $apis
informer-gen --go-header-file /dev/null --output-dir pkg/client/informers --output-pkg $client/informers \
  --versioned-clientset-package $client/clientset/versioned --listers-package $client/listers $apis
injection-gen --go-header-file /dev/null --input-dirs $apis --output-dir pkg/client/injection --output-package $client/injection \
  --versioned-clientset-package $client/clientset/versioned --listers-package $client/listers \
  --external-versions-informers-package $client/informers/externalversions

controller-gen crd:allowDangerousTypes=true paths=$apis output:crd:stdout | openfields config
