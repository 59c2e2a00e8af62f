#!/usr/bin/env bash
# Starts the test cluster unless it is up, and points this checkout's .cluster/ at it.
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=hack/cluster/state.sh
source "$here/state.sh"

programs=(kubectl kube-apiserver kube-controller-manager kube-scheduler kubelet crane
  containerd containerd-shim-runc-v2 runc cni-bridge cni-host-local cni-loopback cluster-helper etcd kwok)

check_host() {
  need unshare "Install util-linux."
  need nsenter "Install util-linux."
  need openssl "Install openssl."
  need go "Install it from https://go.dev/dl/."
  PATH=$PATH:/usr/sbin:/sbin need ip "Install iproute2."
  ((EUID != 0)) || return 0
  need newuidmap "Install uidmap (shadow-utils on Fedora)."
  if ! subordinate_ids uid >/dev/null || ! subordinate_ids gid >/dev/null; then
    die "$(id -un) needs 65536 IDs in /etc/subuid and /etc/subgid; see 'usermod --add-subuids'"
  fi
}

# The cluster's root may be unable to read the cache and the checkout, so it gets what it needs here.
stage() {
  local program copy
  mkdir -m 711 "$state"
  mkdir -m 700 "$node"
  cp -R "$here/node" "$node/etc"
  if ((EUID == 0)); then chown -R "$unprivileged_id:$unprivileged_id" "$node"; fi
  mkdir -m 755 "$node/bin"
  for program in "${programs[@]}"; do
    copy=$node/bin/${program#cni-}
    ln -L "$cache/bin/$program" "$copy" 2>/dev/null || cp "$cache/bin/$program" "$copy"
  done
  chmod a+rx "$node"/bin/* 2>/dev/null || true # a link to one of the host's programs is not ours to change
}

boot() {
  say "starting the cluster in $state"
  destroy
  stage
  (cd / && as_cluster_root env -i PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    setsid --fork unshare --mount --net --pid --uts --ipc --fork --kill-child \
    bash "$node/etc/init.sh") </dev/null >"$state/init.log" 2>&1 9>&- || die "$(<"$state/init.log")"
  await 10 "the cluster's first process; see $state/init.log" test -s "$node/pid"
  cp "$node/pid" "$state/init.pid"
  await 120 "the control plane; see $node/log" settled
  running init || die "the cluster did not start: $(tail -n 20 "$state/init.log")"
  touch "$state/booted"
}

settled() { [[ -e $node/started ]] || ! running init; }

# Ports are chosen by the kernel, so that two users' clusters never collide.
forward() {
  rm -f "$state/addresses"
  (
    echo $BASHPID >"$state/forward.pid"
    cd / && exec setsid cluster-helper publish "$node/api.sock" "$node/registry.sock"
  ) </dev/null >"$state/addresses" 2>"$state/forward.log" 9>&- &
  await 10 "the forwarded ports; see $state/forward.log" test -s "$state/addresses"
}

write_access() {
  local api registry
  read -r api registry <"$state/addresses"
  mkdir -p "$root/.cluster"
  sed "s|server: .*|server: https://$api|" "$node/kubeconfig" | replace "$root/.cluster/kubeconfig"
  replace "$root/.cluster/env" <<ENV
export KUBECONFIG=$(printf %q "$root/.cluster/kubeconfig")
export WEFT_E2E_KUBECONFIG="\$KUBECONFIG"
export WEFT_REGISTRY=$registry
export KO_DOCKER_REPO=$registry/weft
export KO_DEFAULTBASEIMAGE=$registry/test/static
export KO_DEFAULTPLATFORMS=linux/$(go env GOHOSTARCH)
export PATH=$(printf %q "$cache/bin"):"\$PATH"
ENV
}

# Running tests read these files, so they never see half of one.
replace() { (umask 077 && cat >"$1.new" && mv "$1.new" "$1"); }

# once STEP FILE... runs STEP.sh unless it has succeeded on this cluster with the same FILEs.
once() {
  local step=$1 stamp
  shift
  stamp=$(fingerprint "$here/$step.sh" "$root/hack/tools.sh" "$@")${WEFT_TEKTON:-}
  [[ $(cat "$state/$step.done" 2>/dev/null) != "$stamp" ]] || return 0
  "$here/$step.sh" 9>&-
  echo "$stamp" >"$state/$step.done"
}

umask 022
lock_state
check_host
tools "${programs[@]}" ko
if [[ ! -e $state/booted ]] || ! running init; then boot; fi
running forward || forward
write_access
# shellcheck source=/dev/null
source "$root/.cluster/env"
once images "$here/images.txt" "$here/layers.sh"
once tekton "$here"/tekton/*
say "the cluster is up. To use it: source .cluster/env"
