# All of it runs on one cluster of the Placement. The Task is in graph.yaml.
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata:
  name: whole
  labels: {weft.dev/remote: "true"}
  annotations: {weft.dev/placement: fleet}
spec:
  managedBy: weft.dev/remote
  pipelineSpec:
    tasks:
      - name: greet
        taskRef: {name: greet}
        params: [{name: who, value: fleet}]
    results:
      - {name: greeting, value: $(tasks.greet.results.greeting)}
