apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {name: NAME}
spec:
  taskRunTemplate:
    podTemplate: {nodeSelector: {type: kwok}, tolerations: [{key: kwok, operator: Exists}]}
  pipelineSpec:
    tasks:
      - name: root
        taskRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: KFPTask}
        params:
          - {name: type, value: ROOT_DAG}
          - {name: dag-execution-id, value: "0"}
          - {name: runtime-config, value: "{}"}
          - name: component
            value: >-
              {"dag": {"tasks": {
              "prepare": {"taskInfo": {"name": "prepare"}, "componentRef": {"name": "comp-step"}},
              "train": {"taskInfo": {"name": "train"}, "componentRef": {"name": "comp-step"}}}}}
      - name: prepare
        taskRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: KFPTask}
        params:
          - {name: type, value: CONTAINER}
          - {name: dag-execution-id, value: $(tasks.root.results.execution-id)}
          - {name: task, value: '{"taskInfo": {"name": "prepare"}, "componentRef": {"name": "comp-step"}, "retryPolicy": {"maxRetryCount": 4}}'}
          - {name: component, value: '{"executorLabel": "exec-step"}'}
          - {name: container, value: '{"image": "busybox", "command": ["echo", "prepare"]}'}
      - name: train
        taskRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: KFPTask}
        runAfter: [prepare]
        params:
          - {name: type, value: CONTAINER}
          - {name: dag-execution-id, value: $(tasks.root.results.execution-id)}
          - {name: task, value: '{"taskInfo": {"name": "train"}, "componentRef": {"name": "comp-step"}, "retryPolicy": {"maxRetryCount": 4}}'}
          - {name: component, value: '{"executorLabel": "exec-step"}'}
          - {name: container, value: '{"image": "busybox", "command": ["echo", "train"]}'}
