#!/usr/bin/env bash
# Fetches pinned programs into the cache and links them into its bin/.
#   hack/tools.sh NAME...
# This file also runs on macOS, so it keeps to bash 3.2 and portable options.
set -euo pipefail
# shellcheck source=hack/cluster/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/cluster/lib.sh"

kubernetes=1.34.3
oldest_kubernetes=1.30.3
tekton=${WEFT_TEKTON:-v1.16.0}

# Says where each program comes from.
provide() {
  case $1 in
  kubectl) from_conda kubernetes-client $kubernetes "$1" ;;
  kube-apiserver | kube-controller-manager | kube-scheduler) from_conda kubernetes-server $kubernetes "$1" ;;
  oldest-kubernetes)
    provide etcd && cached kubernetes-server-$oldest_kubernetes fetch_conda kubernetes-server=$oldest_kubernetes &&
      link "$1" kubernetes-server-$oldest_kubernetes/bin && ln -sfn "$cache/bin/etcd" "$cache/bin/$1/etcd"
    ;;
  kubelet) from_conda kubernetes-node $kubernetes "$1" ;;
  ko) from_conda ko 0.18.1 "$1" ;;
  crane) from_conda crane 0.21.6 "$1" ;;
  golangci-lint) from_conda golangci-lint 2.12.2 "$1" ;;
  go-licenses) from_conda go-licenses 2.0.1 "$1" ;;
  shellcheck) from_conda shellcheck 0.11.0 "$1" ;;
  weed) from_conda seaweedfs 4.18 "$1" ;;
  image-python) cached python-3.11.17 fetch_conda python=3.11.17 && link "$1" python-3.11.17/bin/python3.11 ;;
  image-deno) from_conda deno 2.8.0 deno && link "$1" deno-2.8.0/bin/deno ;;
  image-keptn-python)
    cached keptn-python-3.11.17 fetch_conda python=3.11.17 pyyaml=6 requests=2 curl=8 &&
      link "$1" keptn-python-3.11.17/bin/python3.11
    ;;
  etcd) from_source "$1" tools/etcd build_tool_module ;;
  cluster-helper) from_source "$1" cluster/helper build_helper ;;
  kwok) from_go sigs.k8s.io/kwok/cmd/kwok v0.8.0 "$1" ;;
  fake-gcs-server) from_go github.com/fsouza/fake-gcs-server v1.56.1 "$1" ;;
  tekton-controller | tekton-webhook | tekton-resolvers | tekton-entrypoint | tekton-nop | \
    tekton-workingdirinit | tekton-sidecarlogresults)
    cached "$1-$tekton" build_tekton "${1#tekton-}" && link "$1" "$1-$tekton/${1#tekton-}"
    ;;
  tekton-config) cached "tekton-config-$tekton" fetch_tekton_config && link "$1" "tekton-config-$tekton/$tekton" ;;
  containerd | containerd-shim-runc-v2) from_host containerd "$1" "$1" ;;
  runc) from_host runc "$1" "$1" ;;
  cni-bridge | cni-host-local | cni-loopback) from_host containernetworking-plugins "${1#cni-}" "$1" ;;
  busybox-static) from_host busybox-static busybox "$1" ;;
  bash-static) from_host bash-static bash-static "$1" ;;
  *) die "no tool is called '$1'; see provide() in hack/tools.sh for the names" ;;
  esac
}

# cached ID FETCHER ARG... runs FETCHER DIR ARG... unless it has succeeded before.
cached() {
  local id=$1 fetcher=$2 dir=$cache/tools/$1
  shift 2
  [[ ! -e $dir/.complete ]] || return 0
  mkdir -p "$cache/tools"
  (
    if command -v flock >/dev/null; then flock 8; fi
    [[ ! -e $dir/.complete ]] || exit 0
    say "fetching $id"
    rm -rf "$dir"
    "$fetcher" "$dir" "$@" && touch "$dir/.complete"
  ) 8>"$dir.lock" || die "could not fetch $id"
}

# link NAME PATH takes a PATH that is absolute or under the cache's tools/.
link() {
  local target=$2
  [[ $target == /* ]] || target=$cache/tools/$target
  [[ -e $target ]] || die "$1 is missing: there is no $target"
  [[ $cache/bin/$1 -ef $target ]] || ln -sfn "$target" "$cache/bin/$1"
}

from_conda() {
  cached "$1-$2" fetch_conda "$1=$2"
  link "$3" "$1-$2/bin/$3"
}

fetch_conda() {
  need micromamba "It fetches $2 from conda-forge. Install it with 'brew install micromamba', or see
https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
  # Programs built with Go need none of their packages' dependencies, which include a Go toolchain.
  local deps=--no-deps
  case $2 in python=* | shellcheck=* | deno=*) deps= ;; esac
  micromamba create --yes --quiet --root-prefix "$cache/conda" --prefix "$1" \
    --override-channels --channel conda-forge ${deps:+"$deps"} "${@:2}" >&2
}

from_go() {
  cached "$3-$2" fetch_go "$1@$2"
  link "$3" "$3-$2/${1##*/}"
}

fetch_go() {
  need_go
  GOBIN=$1 go install -trimpath -ldflags '-s -w' "$2"
}

need_go() {
  need go "Install it from https://go.dev/dl/."
  export CGO_ENABLED=0 GOWORK=off
}

# from_source NAME DIR BUILDER builds NAME again whenever a file in hack/DIR changes.
from_source() {
  local id
  id=$1-$(fingerprint "$root/hack/$2"/*)
  cached "$id" "$3" "$root/hack/$2" "$1"
  link "$1" "$id/$1"
}

# 'go install' refuses a module that has replace directives, so a module of ours pins it.
build_tool_module() {
  need_go
  go build -C "$2" -trimpath -ldflags '-s -w' -o "$1/$3" tool
}

# A module of its own lets the cluster start while the product's go.mod is being edited.
build_helper() {
  need_go
  mkdir -p "$1/src" && cp "$2"/*.go "$1/src" &&
    (cd "$1/src" && go mod init helper 2>/dev/null && go build -trimpath -o "$1/$3" .)
}

# Prints the folder of Tekton's module.
tekton_source() { (cd / && go mod download "github.com/tektoncd/pipeline@$tekton" && echo "$(go env GOMODCACHE)/github.com/tektoncd/pipeline@$tekton"); }

# 'go install' would refuse v1.0, which has replace directives.
build_tekton() {
  local source
  need_go
  source=$(tekton_source) && go build -C "$source" -mod=readonly -trimpath -ldflags '-s -w' -o "$1/$2" "./cmd/$2"
}

fetch_tekton_config() {
  local source
  need_go
  source=$(tekton_source) && mkdir -p "$1" && cp -R "$source/config" "$1/$tekton" && chmod -R u+w "$1/$tekton"
}

# from_host PACKAGE FILE NAME takes the host's own FILE, or else unpacks Debian's PACKAGE.
from_host() {
  local found
  [[ ! -e $cache/bin/$3 ]] || return 0
  if ! found=$(installed "$2" "$3"); then
    cached "deb-$1" fetch_deb "$1"
    found=$(find "$cache/tools/deb-$1" -type f -name "$2" -perm -u+x | head -n 1)
    [[ -n $found ]] || die "Debian's $1 has no program called $2"
  fi
  link "$3" "$found"
}

installed() {
  local found
  case $2 in
  cni-*) PATH=/opt/cni/bin:/usr/lib/cni:/usr/libexec/cni type -P "$1" ;;
  *-static) found=$(type -P "$1") && ! ldd "$found" >/dev/null 2>&1 && echo "$found" ;;
  *) type -P "$1" ;;
  esac
}

fetch_deb() {
  need apt-get "Install your system's equivalent of Debian's $2 package."
  mkdir -p "$1" && cd "$1" || return
  apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$2" >&2 ||
    die "apt-get cannot download $2. Run 'apt-get update', or install the package."
  dpkg -x ./*.deb . && rm ./*.deb
}

(($#)) || die "usage: hack/tools.sh NAME..."
mkdir -p "$cache/bin"
for name; do provide "$name"; done
