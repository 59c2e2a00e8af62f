# What the operator set under the old release still holds for a run of the new one.
settings: {max-nodes: "500"}
after:
  objects:
    - apiVersion: tekton.dev/v1beta1
      kind: CustomRun
      metadata: {name: too-wide}
      spec:
        customSpec:
          apiVersion: weft.dev/v1alpha1
          kind: Graph
          spec:
            tasks: [{name: shard, forEach: {range: {to: "1000"}}, taskRef: {name: work}}]
runs:
  too-wide: {reason: LimitExceeded}
