apiVersion: weft.dev/v1alpha1
kind: KFPPipeline
metadata: {name: NAME}
spec:
  pipelineSpec:
    schemaVersion: 2.1.0
    pipelineInfo: {name: train}
    components:
      comp-step: {executorLabel: exec-step}
    deploymentSpec:
      executors:
        exec-step: {container: {image: busybox, command: [echo, work]}}
    root:
      dag:
        tasks:
          prepare:
            componentRef: {name: comp-step}
            retryPolicy: {maxRetryCount: 4}
          train:
            componentRef: {name: comp-step}
            dependentTasks: [prepare]
            retryPolicy: {maxRetryCount: 4}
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
        taskRef: {apiVersion: weft.dev/v1alpha1, kind: KFPPipeline, name: NAME}
