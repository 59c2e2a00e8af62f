apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {name: NAME}
spec:
  taskRunTemplate:
    podTemplate: {nodeSelector: {type: kwok}, tolerations: [{key: kwok, operator: Exists}]}
  pipelineSpec:
    tasks:
      - {name: near, taskRef: {name: work}, retries: 2}
      - name: either
        taskRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: AnySequencer}
        params: [{name: taskList, value: near}]
      - name: decide
        taskRef: {apiVersion: cel.tekton.dev/v1alpha1, kind: CEL, name: cel_condition}
        params: [{name: go, value: "'$(tasks.either.results.status)' == 'Completed'"}]
      - name: install
        when: [{input: $(tasks.decide.results.go), operator: in, values: ["true"]}]
        taskRef: {name: work}
        retries: 2
    results:
      - {name: installed, value: $(tasks.decide.results.go)}
