# A run of the new release joins the concurrency group of a run of the old one.
before:
  objects:
    - apiVersion: weft.dev/v1alpha1
      kind: Graph
      metadata: {name: deploy}
      spec:
        concurrency: {key: production, strategy: skipNew}
        tasks: [{name: roll-out, taskRef: {name: work}}]
    - apiVersion: tekton.dev/v1beta1
      kind: CustomRun
      metadata: {name: first}
      spec: &deploy
        customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: deploy}
after:
  objects:
    - {apiVersion: tekton.dev/v1beta1, kind: CustomRun, metadata: {name: second}, spec: *deploy}
  await: {second: Superseded}
script:
  first/roll-out: {until: upgraded}
children: [first/roll-out]
runs:
  first: {reason: Succeeded}
  second: {reason: Superseded}
