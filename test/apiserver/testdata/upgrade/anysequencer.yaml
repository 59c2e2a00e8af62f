# The PipelineRun and its TaskRun are as Tekton would write them. The TaskRun ends under the new release.
needs: compat/kfp-tekton
before:
  objects:
    - apiVersion: tekton.dev/v1
      kind: PipelineRun
      metadata: {name: mirrors}
      spec:
        pipelineSpec: &pipeline
          tasks:
            - {name: near, taskRef: {name: work}}
            - {name: either, taskRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: AnySequencer}}
      status:
        pipelineSpec: *pipeline
        childReferences:
          - {kind: TaskRun, name: mirrors-near, pipelineTaskName: near}
          - {kind: CustomRun, name: either, pipelineTaskName: either}
    - &near
      apiVersion: tekton.dev/v1
      kind: TaskRun
      metadata:
        name: mirrors-near
        labels: {tekton.dev/pipelineRun: mirrors, tekton.dev/pipelineTask: near}
        ownerReferences: &parent [{apiVersion: tekton.dev/v1, kind: PipelineRun, name: mirrors, controller: true}]
      spec: {taskRef: {name: work}}
    - apiVersion: tekton.dev/v1beta1
      kind: CustomRun
      metadata:
        name: either
        labels: {tekton.dev/pipelineRun: mirrors, tekton.dev/pipelineTask: either}
        ownerReferences: *parent
      spec:
        params: [{name: taskList, value: near}]
        customRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: AnySequencer}
  await: {either: near}
after:
  objects:
    - <<: *near
      status: {podName: pod, conditions: [{type: Succeeded, status: "True", reason: Succeeded}]}
runs:
  either: {reason: Succeeded, results: {status: Completed}}
fixtures: {anysequencer: either}
