apiVersion: tekton.dev/v1
kind: PipelineRun
metadata:
  name: countdown
  annotations:
    pipelines.kubeflow.org/pipeline_spec: '{"name": "countdown"}'
    tekton.dev/resource_templates: |
      [{"apiVersion": "custom.tekton.dev/v1alpha1", "kind": "PipelineLoop", "metadata": {"name": "countdown"},
        "spec": {"iterateParam": "just_one_iteration", "pipelineSpec": {
          "params": [{"name": "just_one_iteration", "type": "string"}, {"name": "left", "type": "string"}],
          "tasks": [
            {"name": "next", "params": [{"name": "left", "value": "$(params.left) - 1"}],
             "taskRef": {"apiVersion": "cel.tekton.dev/v1alpha1", "kind": "CEL", "name": "cel_condition"}},
            {"name": "again", "params": [{"name": "just_one_iteration", "value": ["1"]}, {"name": "left", "value": "$(tasks.next.results.left)"}],
             "when": [{"input": "$(params.left)", "operator": "notin", "values": ["0"]}],
             "taskRef": {"apiVersion": "custom.tekton.dev/v1alpha1", "kind": "PipelineLoop", "name": "countdown"}},
            {"name": "launch", "when": [{"input": "$(params.left)", "operator": "in", "values": ["0"]}],
             "taskSpec": {"steps": [{"name": "main", "image": "busybox", "command": ["echo", "$ORIG_PR_NAME", "$(LABEL)"],
               "env": [{"name": "LABEL", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['custom.tekton.dev/originalPipelineRun']"}}}]}]}}]}}}]
spec:
  pipelineSpec:
    tasks:
      - name: from
        params: [{name: value, value: 1 + 1}]
        taskRef: {apiVersion: cel.tekton.dev/v1alpha1, kind: CEL, name: cel_condition}
      - name: count
        params:
          - {name: just_one_iteration, value: ["1"]}
          - {name: left, value: $(tasks.from.results.value)}
        taskRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: PipelineLoop, name: countdown}
