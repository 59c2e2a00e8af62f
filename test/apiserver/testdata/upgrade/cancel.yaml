# The new release cancels a child of the old one, and runs finally.
before:
  objects:
    - apiVersion: tekton.dev/v1beta1
      kind: CustomRun
      metadata: {name: long}
      spec:
        customSpec: &graph
          apiVersion: weft.dev/v1alpha1
          kind: Graph
          spec:
            tasks:
              - {name: train, taskRef: {name: work}}
              - {name: publish, runAfter: [train], taskRef: {name: work}}
            finally:
              - {name: tidy, taskRef: {name: work}}
after:
  objects:
    - apiVersion: tekton.dev/v1beta1
      kind: CustomRun
      metadata: {name: long}
      spec: {customSpec: *graph, status: RunCancelled}
  await: {long: CustomRunCancelled}
script:
  long/train: {until: upgraded}
oneAtATime: true
children: [long/train, long/tidy]
runs:
  long: {reason: CustomRunCancelled}
