apiVersion: custom.tekton.dev/v1alpha1
kind: PipelineLoop
metadata: {name: NAME}
spec:
  iterateParam: mirror
  retries: 4
  podTemplate: {nodeSelector: {type: kwok}, tolerations: [{key: kwok, operator: Exists}]}
  pipelineSpec:
    params: [{name: mirror, type: string}]
    tasks:
      - {name: probe, taskRef: {name: work}}
      - name: pipelineloop-break-operation
        runAfter: [probe]
        when: [{input: $(params.mirror), operator: in, values: [south]}]
        taskRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: BreakTask, name: pipelineloop-break-operation}
---
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: NAME}
spec:
  customRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: PipelineLoop, name: NAME}
  params: [{name: mirror, value: '["north", "south", "east"]'}]
