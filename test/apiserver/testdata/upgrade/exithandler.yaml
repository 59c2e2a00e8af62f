needs: compat/kfp-tekton
before:
  objects:
    - apiVersion: tekton.dev/v1beta1
      kind: CustomRun
      metadata: {name: on-exit}
      spec:
        params: [{name: status, value: Failed}]
        customSpec:
          apiVersion: custom.tekton.dev/v1alpha1
          kind: ExitHandler
          spec:
            pipelineSpec:
              params: [{name: status, type: string}]
              tasks: [{name: notify, taskRef: {name: work}, params: [{name: input, value: $(params.status)}]}]
script:
  on-exit/: {until: upgraded}
children: [on-exit/]
runs:
  on-exit: {reason: Succeeded}
fixtures: {exithandler: on-exit}
