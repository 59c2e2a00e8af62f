#!/usr/bin/env bash
# Measures Weft beside its peers on the test cluster, and writes the figures to bench.json.
#   hack/bench.sh [--quick] [STAGE...]
# Without --quick, a stage or a round starts on an empty cluster, which ends the one that is up.
# With no STAGE, all but large and scale run, which take a quarter of an hour or more each, and the
# file starts empty. BENCH_FLAGS go to the benchmarks, and ROUNDS lists the rounds of the shapes, of which any
# but 0 adds to the samples in the file.
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=hack/cluster/state.sh
source "$here/cluster/state.sh"

[[ -z ${WEFT_TARGET_KUBECONFIG:-}${WEFT_TARGET_REPO:-} ]] ||
  die "make bench stops controllers and reads their processes, so it runs only on the test cluster; leave KUBECONFIG and KO_DOCKER_REPO out"
read -ra flags <<<"${BENCH_FLAGS:-}"
quick=false report=$root/bench.json rounds=${ROUNDS:-0} round=0
if [[ ${1:-} == --quick ]]; then
  shift
  quick=true report=$root/bench-quick.json rounds=0
fi
for stage; do
  [[ $stage =~ ^(pods|engine|replicas|shapes|large|scale)$ ]] || die "'$stage' is not a stage; they are pods, engine, replicas, shapes, large and scale"
done
if (($# == 0)); then
  rm -f "$report"
  if $quick; then set -- pods shapes scale; else set -- pods engine replicas shapes; fi
fi

# measure BENCHMARK [GO-TEST-FLAG...]
measure() {
  (cd "$root/test/bench" && go test -run '^$' -bench "^Benchmark$1\$" -benchtime 1x -timeout 3h "${@:2}" -report "$report" -quick=$quick -round "$round" "${flags[@]}")
}

push_argo_executor() (
  # shellcheck source=/dev/null
  source "$root/.cluster/env"
  tar -c -C "$(dirname "$WEFT_ARGO")" --transform 's|^|usr/local/bin/|' argoexec >"$state/argoexec.tar"
  quietly crane append --base "$WEFT_REGISTRY/test/busybox:local" --new_layer "$state/argoexec.tar" --new_tag "$WEFT_REGISTRY/test/argoexec:local"
)

# The clients join the cluster's network, so that no side's requests take the slower way through the forwarded port.
measure_in_cluster() {
  $quick || "$here/cluster/down.sh"
  "$here/cluster/up.sh"
  "$here/deploy.sh" >/dev/null
  [[ -z ${WEFT_ARGO:-} ]] || push_argo_executor
  local benchmark join
  join="nsenter --net --target $(<"$state/init.pid")"
  ((EUID == 0)) || join+=" --user --preserve-credentials"
  for benchmark; do
    WEFT_BENCH_CLUSTER=$state WEFT_E2E_KUBECONFIG=$node/kubeconfig measure "$benchmark" -exec "$join"
  done
}

for stage; do
  case $stage in
  pods)
    measure_in_cluster Pods
    $quick || measure GainChart
    ;;
  replicas) measure_in_cluster Idle Split ;;
  engine) measure EngineAlone ;;
  shapes) for round in $rounds; do measure_in_cluster Shapes; done ;;
  large) measure_in_cluster LargeRun ;;
  scale)
    measure_in_cluster Scale
    $quick || measure Chart
    ;;
  esac
done
say "the figures are in $report, after $((SECONDS / 60)) minutes"
