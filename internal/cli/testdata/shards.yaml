apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata:
  name: shards
spec:
  params:
    - {name: from, value: "1"}
    - {name: to, value: "10000"}
  customSpec:
    apiVersion: custom.tekton.dev/v1alpha1
    kind: PipelineLoop
    spec:
      iterateNumeric: shard
      parallelism: 100
      pipelineSpec:
        params: [{name: shard, type: string}]
        tasks: [{name: load, taskRef: {name: load}}]
