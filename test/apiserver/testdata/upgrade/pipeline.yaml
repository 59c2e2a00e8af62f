before:
  objects:
    - apiVersion: tekton.dev/v1beta1
      kind: CustomRun
      metadata: {name: nested}
      spec: &nested
        retries: 1
        params: [{name: input, value: v1.4}]
        customRef: {apiVersion: tekton.dev/v1, kind: Pipeline, name: release}
after:
  objects:
    - {apiVersion: tekton.dev/v1beta1, kind: CustomRun, metadata: {name: again, annotations: {weft.dev/resume-from: nested}}, spec: *nested}
script:
  nested/: {until: upgraded, failures: 1}
children: [nested/, nested/]
runs:
  nested: {reason: Succeeded, results: {output: v1.4}}
  again: {reason: Succeeded, results: {output: v1.4}}
fixtures: {pipeline: nested}
