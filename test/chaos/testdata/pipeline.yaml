apiVersion: tekton.dev/v1
kind: Pipeline
metadata: {name: NAME}
spec:
  tasks:
    - {name: first, taskRef: {name: work}, retries: 4}
    - {name: second, taskRef: {name: work}, runAfter: [first], retries: 4}
  finally:
    - {name: tidy, taskRef: {name: work}, retries: 4}
---
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {name: NAME}
spec:
  taskRunTemplate:
    podTemplate: {nodeSelector: {type: kwok}, tolerations: [{key: kwok, operator: Exists}]}
  pipelineSpec:
    tasks:
      - name: inner
        taskRef: {apiVersion: tekton.dev/v1, kind: Pipeline, name: NAME}
        retries: 4
