needs: compat/kfp-tekton
before:
  objects:
    - apiVersion: custom.tekton.dev/v1alpha1
      kind: PipelineLoop
      metadata: {name: try-mirrors}
      spec:
        iterateParam: mirror
        pipelineSpec:
          params: [{name: mirror, type: string}]
          tasks: [{name: probe, taskRef: {name: work}, params: [{name: input, value: $(params.mirror)}]}]
    - apiVersion: tekton.dev/v1beta1
      kind: CustomRun
      metadata: {name: search}
      spec:
        params: [{name: mirror, value: [north, south, east]}]
        customRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: PipelineLoop, name: try-mirrors}
script:
  search/[south]: {until: upgraded}
oneAtATime: true
children: ["search/[north]", "search/[south]", "search/[east]"]
runs:
  search: {reason: Succeeded, results: {condition: succeeded, last-idx: "3", last-elem: east}}
fixtures: {pipelineloop: search}
