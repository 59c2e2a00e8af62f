# shellcheck shell=bash
# Reads images.txt.
# shellcheck source=hack/cluster/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# public_images prints STAND-IN HOST PATH for each name, expanded as a container runtime expands it.
public_images() {
  local image name
  grep -Ev '^\s*(#|$)' "$root/hack/cluster/images.txt" | while read -r image name; do
    case $name in
    *.*/*) echo "$image ${name%%/*} ${name#*/}" ;;
    */*) echo "$image index.docker.io $name" ;;
    *) echo "$image index.docker.io library/$name" ;;
    esac
  done
}
