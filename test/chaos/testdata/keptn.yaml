apiVersion: lifecycle.keptn.sh/v1
kind: KeptnTaskDefinition
metadata: {name: NAME}
spec:
  retries: 4
  timeout: 30m
  container: {name: check, image: busybox, command: [echo, work]}
---
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {name: NAME}
spec:
  taskRunTemplate:
    podTemplate: {nodeSelector: {type: kwok}, tolerations: [{key: kwok, operator: Exists}]}
  pipelineSpec:
    tasks:
      - name: flaky
        taskRef: {apiVersion: lifecycle.keptn.sh/v1, kind: KeptnTaskDefinition, name: NAME}
