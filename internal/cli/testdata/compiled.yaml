apiVersion: tekton.dev/v1
kind: PipelineRun
metadata:
  name: train
  annotations:
    pipelines.kubeflow.org/pipeline_spec: '{"name": "train"}'
    tekton.dev/resource_templates: |
      [{"apiVersion": "custom.tekton.dev/v1alpha1", "kind": "PipelineLoop", "metadata": {"name": "train-folds"},
        "spec": {"iterateParam": "fold", "pipelineSpec": {"params": [{"name": "fold", "type": "string"}], "tasks": [
          {"name": "fit", "taskSpec": {"steps": [{"name": "main", "image": "busybox", "command": ["echo", "artifacts/$ORIG_PR_NAME"]}]}}]}}},
       {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}]
spec:
  params:
    - {name: tag, value: "[[CurrentTime.2006-01-02]]/[[CurrentTime]]/[[RunUUID]]/[[1]]"}
  pipelineSpec:
    params: [{name: tag}]
    tasks:
      - name: announce
        taskSpec:
          steps: [{name: main, image: busybox, command: [echo, "{{workflow.uid}}", $(context.pipelineRun.uid)]}]
      - name: folds
        params: [{name: fold, value: '["a", "b"]'}]
        taskRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: PipelineLoop, name: train-folds}
