# The holder keeps its slot, and the waiter its place before a run of the new release.
before:
  objects:
    - {apiVersion: weft.dev/v1alpha1, kind: Semaphore, metadata: {name: warehouse}, spec: {limit: 1}}
    - apiVersion: weft.dev/v1alpha1
      kind: Graph
      metadata: {name: load}
      spec:
        tasks: [{name: write, locks: [{name: warehouse}], taskRef: {name: work}}]
    - apiVersion: tekton.dev/v1beta1
      kind: CustomRun
      metadata: {name: holder}
      spec: &load
        customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: load}
  await: {holder: 1 running}
  then:
    objects:
      - {apiVersion: tekton.dev/v1beta1, kind: CustomRun, metadata: {name: waiter}, spec: *load}
    await: {waiter: warehouse}
after:
  objects:
    - {apiVersion: tekton.dev/v1beta1, kind: CustomRun, metadata: {name: newcomer}, spec: *load}
  await: {newcomer: warehouse}
script:
  holder/write: {until: upgraded}
oneAtATime: true
children: [holder/write, waiter/write, newcomer/write]
runs:
  holder: {reason: Succeeded}
  waiter: {reason: Succeeded}
  newcomer: {reason: Succeeded}
fixtures: {graph-locks: waiter}
