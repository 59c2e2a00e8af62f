# A resume that the old release began has a claim of its own, and never asked to take one over.
needs: 300-kfppipeline.yaml
before:
  objects:
    - apiVersion: weft.dev/v1alpha1
      kind: KFPPipeline
      metadata: {name: chain}
      spec:
        pipelineSpec:
          schemaVersion: 2.1.0
          pipelineInfo: {name: chain}
          root:
            dag:
              tasks:
                first: {componentRef: {name: comp-dump}}
                second: {componentRef: {name: comp-dump}, dependentTasks: [first]}
          components:
            comp-dump:
              executorLabel: exec-dump
              outputDefinitions:
                artifacts:
                  data: {artifactType: {schemaTitle: system.Dataset, schemaVersion: 0.0.1}}
          deploymentSpec:
            executors:
              exec-dump:
                container: {image: "busybox:1.37.0", command: [touch], args: ["{{$.outputs.artifacts['data'].path}}"]}
    - apiVersion: tekton.dev/v1beta1
      kind: CustomRun
      metadata: {name: failed}
      spec: &chain
        customRef: {apiVersion: weft.dev/v1alpha1, kind: KFPPipeline, name: chain}
  await: {failed: Failed}
  then:
    objects:
      - {apiVersion: tekton.dev/v1beta1, kind: CustomRun, metadata: {name: resumed, annotations: {weft.dev/resume-from: failed}}, spec: *chain}
script:
  failed/first: {failures: 1}
  resumed/first:
    until: upgraded
    results: {outputs: '{"base": "/kfp-artifacts/first", "artifacts": {"data": [{}]}}'}
  resumed/second:
    results: {outputs: '{"base": "/kfp-artifacts/second", "artifacts": {"data": [{}]}}'}
children: [failed/first, resumed/first, resumed/second]
runs:
  failed: {reason: Failed}
  resumed: {reason: Succeeded}
fixtures: {kfppipeline-resumed: resumed}
