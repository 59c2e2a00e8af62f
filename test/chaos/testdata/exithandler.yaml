apiVersion: custom.tekton.dev/v1alpha1
kind: ExitHandler
metadata: {name: NAME}
spec:
  podTemplate: {nodeSelector: {type: kwok}, tolerations: [{key: kwok, operator: Exists}]}
  pipelineSpec:
    tasks:
      - {name: second, taskRef: {name: work}, retries: 2}
---
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {name: NAME}
spec:
  taskRunTemplate:
    podTemplate: {nodeSelector: {type: kwok}, tolerations: [{key: kwok, operator: Exists}]}
  pipelineSpec:
    tasks:
      - {name: first, taskRef: {name: work}, retries: 2}
    finally:
      - name: handler
        taskRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: ExitHandler, name: NAME}
