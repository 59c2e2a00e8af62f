#!/usr/bin/env bash
# Runs each fuzz target whose name matches $2 for the time $1. An input that fails is kept in its package's testdata/fuzz.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

duration=$1 pattern=${2:-Fuzz}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# On a busy machine, Go's fuzzer may report the end of its own time as a failure, with no input.
ran_out_of_time() { grep -qx ' *context deadline exceeded' "$1" && ! grep -q 'Failing input' "$1"; }

folders=()
while read -r folder; do
  folders+=("./$folder")
done < <(grep -rE --include='*_test.go' '^func Fuzz' internal | grep -E "func [A-Za-z]*($pattern)" | sed 's,/[^/]*:.*,,' | sort -u)
if ((${#folders[@]} == 0)); then
  echo "no fuzz target matches $pattern" >&2
  exit 1
fi

# go test -fuzz would instrument, and so compile again, all of Kubernetes and Tekton.
go test -c -vet=off -gcflags='weft.dev/weft/internal/...=-d=libfuzzer' -ldflags=-w -o "$scratch/" "${folders[@]}"

failed=0
for folder in "${folders[@]}"; do
  binary=$scratch/$(basename "$folder").test
  targets=$("$binary" -test.list '^Fuzz' | grep -E "$pattern")
  for target in $targets; do
    echo "== $folder: $target"
    (cd "$folder" && "$binary" -test.run '^$' -test.fuzz "^$target\$" -test.fuzztime "$duration" \
      -test.fuzzminimizetime 200x -test.parallel 1 -test.fuzzcachedir "${WEFT_CACHE:?}/fuzz/$folder") | tee "$scratch/log" ||
      ran_out_of_time "$scratch/log" || failed=1
  done
done
exit "$failed"
