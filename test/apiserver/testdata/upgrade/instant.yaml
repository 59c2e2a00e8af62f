# These kinds start nothing, so no upgrade can catch them running. Their ends must stand.
needs: compat/kfp-tekton
before:
  objects:
    - apiVersion: tekton.dev/v1beta1
      kind: CustomRun
      metadata: {name: condition}
      spec:
        params: [{name: outcome, value: "'heads' == 'heads'"}]
        customRef: {apiVersion: cel.tekton.dev/v1alpha1, kind: CEL}
    - apiVersion: tekton.dev/v1beta1
      kind: CustomRun
      metadata: {name: break}
      spec:
        customRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: BreakTask, name: pipelineloop-break-operation}
  await: {condition: EvaluationSuccess, break: Succeeded}
runs:
  condition: {reason: EvaluationSuccess, results: {outcome: "true"}}
  break: {reason: Succeeded}
fixtures: {cel: condition, breaktask: break}
