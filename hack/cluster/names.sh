# shellcheck shell=bash
# Reads images.txt. Source lib.sh first.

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
