#!/usr/bin/env bash
# Runs examples/word-count on the cluster that KUBECONFIG names, showing its progress. `make demo` calls it.
set -euo pipefail
example=$(dirname "${BASH_SOURCE[0]}")/../examples/word-count
namespace=weft-demo

k() { kubectl --namespace $namespace "$@"; }

kubectl create namespace $namespace --dry-run=client --output yaml | kubectl apply --filename - >/dev/null
k apply --filename "$example/graph.yaml"
run=$(k create --filename "$example/run.yaml" --output 'jsonpath={.metadata.name}')
echo "PipelineRun $run started"

shown='' outcome=''
deadline=$((SECONDS + 600))
while [[ $outcome != True && $outcome != False ]]; do
  ((SECONDS < deadline)) || { echo "PipelineRun $run did not finish in ten minutes" >&2 && exit 1; }
  sleep 1
  outcome=$(k get pipelinerun "$run" --output 'jsonpath={.status.conditions[0].status}')
  progress=$(k get customrun "$run-graph" --ignore-not-found --output 'jsonpath={.status.conditions[0].message}')
  if [[ $progress != "$shown" ]]; then
    printf '%4ds  graph: %s\n' $SECONDS "$progress"
    shown=$progress
  fi
done

echo
k get taskruns --selector "weft.dev/run=$run-graph" --sort-by .metadata.creationTimestamp --output \
  'custom-columns=NODE:.metadata.annotations.weft\.dev/path,ATTEMPT:.metadata.labels.weft\.dev/attempt,OUTCOME:.status.conditions[0].reason,RESULT:.status.results[0].value'
echo
k get pipelinerun "$run" --output 'jsonpath=PipelineRun {.metadata.name}: {.status.conditions[0].reason}. {.status.conditions[0].message}{"\n"}'
[[ $outcome == True ]]
k logs --selector "tekton.dev/taskRun=$run-total" --container step-add
