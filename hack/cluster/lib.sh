# shellcheck shell=bash
# Paths and small functions shared by the scripts that run on the host.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${WEFT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/weft}
[[ $cache == /* ]] || cache=$root/$cache
[[ $PATH == "$cache/bin":* ]] || PATH=$cache/bin:$PATH

say() { echo "==> $*" >&2; }

die() {
  echo "error: $*" >&2
  exit 1
}

# need PROGRAM REMEDY
need() { command -v "$1" >/dev/null || die "$1 is missing. $2"; }

tools() { "$root/hack/tools.sh" "$@"; }

fingerprint() { cat "$@" | cksum | cut -d ' ' -f 1; }

# await SECONDS WHAT COMMAND... repeats COMMAND until it succeeds, and shows its last output if it never does.
await() {
  local seconds=$1 what=$2 deadline=$((SECONDS + $1)) output
  shift 2
  until output=$("$@" 2>&1); do
    ((SECONDS < deadline)) || die "waited $seconds s for $what${output:+: $output}"
    sleep 0.3
  done
}

# refused MANIFEST succeeds if a webhook denies a dry run of MANIFEST.
# A webhook registers itself some time after it is ready, and until then the API server accepts anything.
refused() {
  local answer
  answer=$(kubectl create --namespace default --dry-run=server --filename - 2>&1 <<<"$1") || true
  echo "$answer"
  [[ $answer == *"admission webhook"*"denied the request"* ]]
}

# quietly shows a command's output only if it fails. crane, for one, reports every blob.
quietly() {
  local output
  output=$("$@" 2>&1) || die "$output"
}
