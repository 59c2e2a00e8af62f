# shellcheck shell=bash
# Where the cluster keeps its state, and how to tell whether it is running.
# shellcheck source=hack/cluster/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# Not under the checkout or the home folder: the cluster's root must reach it, and socket paths are short.
# A user has one cluster, which all of their checkouts share.
state=/var/tmp/weft-cluster-$EUID
node=$state/node

# Serialises starting and stopping. Daemons must close descriptor 9, or they would hold the lock.
lock_state() {
  [[ $(uname -s) == Linux ]] ||
    die "the test cluster needs Linux. To use another cluster, give KUBECONFIG and KO_DOCKER_REPO to make."
  need flock "Install util-linux."
  mkdir -p "$cache"
  exec 9>"$cache/cluster.lock"
  flock 9
  [[ ! -L $state && (! -e $state || -O $state) ]] || die "$state is not a folder of yours; remove it"
}

# running NAME checks the command line too, since a stale PID may belong to anything by now.
running() {
  local pid
  pid=$(cat "$state/$1.pid" 2>/dev/null) && grep -qsaF "$node/" "/proc/$pid/cmdline"
}

stop() {
  running "$1" || return 0
  local pid
  pid=$(<"$state/$1.pid")
  kill -KILL "$pid"
  await 60 "the cluster's $1 process to end" reaped "$pid"
}

# A PID namespace's first process becomes a zombie only after all the others have gone.
reaped() { ! grep -qs '^State:[[:space:]]*[^Z[:space:]]' "/proc/$1/status"; }

# destroy ends the cluster's first process, which also ends every other process and removes every mount.
destroy() {
  stop forward
  stop init
  if ((EUID != 0)) && [[ -d $node/containerd ]]; then
    as_cluster_root rm -rf "$node" # pods leave files that belong to subordinate users
  fi
  rm -rf "$state"
}

# as_cluster_root COMMAND... runs COMMAND as the root of a new user namespace.
as_cluster_root() {
  local holder status=0
  unshare --user true || die "user namespaces are turned off for $(id -un); see docs/develop/test-cluster.md"
  unshare --user sleep 60 9>&- &
  holder=$!
  await 10 "a user namespace" test ! "/proc/$holder/ns/user" -ef /proc/self/ns/user
  map_ids uid "$holder" && map_ids gid "$holder" && nsenter --user --target "$holder" "$@" || status=$?
  kill "$holder"
  return $status
}

# Root's cluster runs under IDs far above those given to people, so it cannot change the host.
unprivileged_id=1900000000

# map_ids uid|gid PID
map_ids() {
  if ((EUID == 0)); then
    echo "0 $unprivileged_id 65536" >"/proc/$2/$1_map"
  else
    "new$1map" "$2" 0 "$(id "-${1:0:1}")" 1 1 "$(subordinate_ids "$1")" 65535
  fi
}

# subordinate_ids uid|gid prints the start of the user's range.
subordinate_ids() {
  awk -F : -v name="$(id -un)" -v id="$EUID" \
    '($1 == name || $1 == id) && $3 >= 65535 { print $2; found = 1; exit } END { exit !found }' "/etc/sub$1"
}
