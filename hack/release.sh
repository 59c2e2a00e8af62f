#!/usr/bin/env bash
# Builds a release into dist/: the install YAML, an archive of the CLI for each platform, and their checksums.
#   make release KO_DOCKER_REPO=registry.example/weft [VERSION=v0.1.0] [PLATFORMS="linux/amd64 darwin/arm64"]
# An argument names another folder than dist/, which it replaces.
# The images are pushed to KO_DOCKER_REPO, for the Linux platforms among PLATFORMS.
set -euo pipefail
# shellcheck source=hack/cluster/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/cluster/lib.sh"
cd "$root"

# This pushes images, so KO_DOCKER_REPO must be on make's command line. An inherited one is ignored.
[[ -n ${WEFT_TARGET_REPO:-} ]] || die "name the registry to push to: make release KO_DOCKER_REPO=..."
dist=${1:-dist}
version=${VERSION:-$(git describe --tags --always --dirty)}
[[ $version =~ ^[A-Za-z0-9_][A-Za-z0-9_.-]*$ ]] || die "VERSION '$version' cannot be an image tag; use letters, digits, '_', '.' and '-'"

all=({linux,darwin,windows}/{amd64,arm64})
read -ra platforms <<<"${PLATFORMS:-${all[*]}}"
image_platforms=
for platform in "${platforms[@]}"; do
  [[ " ${all[*]} " == *" $platform "* ]] || die "unknown platform '$platform'; PLATFORMS takes any of: ${all[*]}"
  [[ $platform != linux/* ]] || image_platforms+=,$platform
  [[ $platform != windows/* ]] || need zip "Install it, or leave Windows out of PLATFORMS."
done
[[ -n $image_platforms ]] || die "PLATFORMS has no Linux platform to build the images for; add linux/amd64 or linux/arm64"
checksum=(sha256sum)
command -v sha256sum >/dev/null || checksum=(shasum -a 256)
tools ko

# dist/ appears only when it is complete.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/dist"

say "Building the images and weft.yaml"
KO_DOCKER_REPO=$WEFT_TARGET_REPO ko resolve --filename config/ --base-import-paths \
  --platform "${image_platforms#,}" --tags "$version" >"$work/dist/weft.yaml"
for folder in config/compat/*/; do
  KO_DOCKER_REPO=$WEFT_TARGET_REPO ko resolve --filename "$folder" >"$work/dist/weft-$(basename "$folder").yaml"
done

say "Building the any-task image"
KO_DOCKER_REPO=$WEFT_TARGET_REPO ko build ./cmd/any-task --base-import-paths --platform "${image_platforms#,}" --tags "$version"

archive() {
  local os=${1%/*} arch=${1#*/}
  local folder=$work/$os-$arch file=$work/dist/tkn-weft_${version}_${os}_$arch
  mkdir "$folder"
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -ldflags '-s -w' -o "$folder/" ./cmd/tkn-weft
  cp -R LICENSE third_party examples "$folder"
  cd "$folder"
  if [[ $os == windows ]]; then zip -qr "$file.zip" -- *; else tar -czf "$file.tar.gz" -- *; fi
  cd "$root"
}

for platform in "${platforms[@]}"; do
  say "Building tkn-weft for $platform"
  archive "$platform"
done

(cd "$work/dist" && "${checksum[@]}" weft*.yaml tkn-weft_* >checksums.txt)
rm -rf "$dist"
mv "$work/dist" "$dist"
say "Release $version is in $dist/"
