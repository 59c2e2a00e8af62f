#!/usr/bin/env bash
# Regenerates everything in a copy of the checkout, and fails if anything differs.
set -euo pipefail
cd "$(dirname "$0")/.."

copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read --files-from - --create | tar --extract --directory "$copy"
(cd "$copy" && hack/update-codegen.sh && hack/update-licenses.sh && go mod tidy)

stale=0
for path in go.mod go.sum config pkg third_party; do
  diff --recursive --unified "$path" "$copy/$path" || stale=1
done
((!stale)) || { echo "generated files are out of date: run 'make generate' and 'go mod tidy'" >&2 && exit 1; }
