# The PipelineRun is stopped gracefully while the first task runs. That task ends only once the Graph has begun to drain.
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: NAME}
spec:
  tasks:
    - {name: draining, taskRef: {name: work}}
    - {name: never, taskRef: {name: work}, runAfter: [draining]}
  finally:
    - {name: tidy, taskRef: {name: work}}
---
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {name: NAME}
spec:
  taskRunTemplate:
    podTemplate: {nodeSelector: {type: kwok}, tolerations: [{key: kwok, operator: Exists}]}
  pipelineSpec:
    tasks:
      - name: graph
        taskRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: NAME}
