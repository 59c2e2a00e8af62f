apiVersion: custom.tekton.dev/v1alpha1
kind: PipelineLoop
metadata: {name: NAME}
spec:
  iterateParam: region
  parallelism: 2
  retries: 4
  podTemplate: {nodeSelector: {type: kwok}, tolerations: [{key: kwok, operator: Exists}]}
  pipelineSpec:
    params: [{name: region, type: string}]
    tasks:
      - name: visit
        taskRef: {name: work}
        params: [{name: what, value: $(params.region)}]
---
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {name: NAME}
spec:
  taskRunTemplate:
    podTemplate: {nodeSelector: {type: kwok}, tolerations: [{key: kwok, operator: Exists}]}
  pipelineSpec:
    tasks:
      - name: regions
        taskRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: PipelineLoop, name: NAME}
        params: [{name: region, value: '["north", "south", "east"]'}]
      - {name: report, taskRef: {name: work}, runAfter: [regions], retries: 2}
