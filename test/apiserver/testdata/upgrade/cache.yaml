# The new release finds an entry that the old one stored.
before:
  objects:
    - apiVersion: weft.dev/v1alpha1
      kind: Graph
      metadata: {name: ci}
      spec:
        results: [{name: digest, value: $(tasks.build.results.output)}]
        tasks:
          - {name: build, cache: {key: main}, taskRef: {name: work}, params: [{name: input, value: 4f2a9c1}]}
          - {name: test, runAfter: [build], taskRef: {name: work}}
    - apiVersion: tekton.dev/v1beta1
      kind: CustomRun
      metadata: {name: cold}
      spec: &ci
        customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: ci}
  await: {cold: Succeeded}
after:
  objects:
    - {apiVersion: tekton.dev/v1beta1, kind: CustomRun, metadata: {name: warm}, spec: *ci}
script:
  cold/build: {results: {output: built by cold}}
children: [cold/build, cold/test, warm/test]
runs:
  cold: {reason: Succeeded, results: {digest: built by cold}}
  warm: {reason: Succeeded, results: {digest: built by cold}}
fixtures: {graph-cached: warm}
